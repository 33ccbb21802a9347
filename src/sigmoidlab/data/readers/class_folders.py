"""Which folders are the classes, and which are the parts of a split, in a dataset as it was unpacked."""

import re
import shlex
from collections.abc import Collection, Iterable
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from sigmoidlab.data.labels import label_key
from sigmoidlab.data.readers.pictures import entries, files_under, is_picture
from sigmoidlab.data.splits import TRAIN, side_named
from sigmoidlab.errors import UserError

_FOR_PREDICTION = re.compile(r"pred(s?\b|_|ict)|unlabel", re.IGNORECASE)
_DEEPEST = 8  # levels searched for a picture; links may run in a circle

Parts = dict[Path, int]  # the folders that hold class folders, and the side of each


class Picture(NamedTuple):
    path: Path
    label: str
    side: int
    content: bytes | None = None  # of a file inside an archive


class _Unclear(Exception):
    """Holds a folder, and those in it that may hold the classes instead."""


def named_folder(path: Path) -> Path:
    """pets/* names pets, and says that the folders in it are the classes whatever they hold."""
    return path.parent if path.name == "*" else path


def list_pictures(path: Path, notes: list[str] | None = None, known: Collection[str] = ()) -> list[Picture]:
    """Adds what it decides to `notes`. `known` are the classes of a network that is to be scored."""
    root, notes = named_folder(path), [] if notes is None else notes
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Give one that holds a folder of pictures for each class.")
    try:
        parts = _find_parts(root, _keys(known), notes) if root == path else {root: TRAIN}
    except _Unclear as unclear:
        folder, candidates = unclear.args
        readings = [*candidates[:5], *([] if known else [folder / "*"])]
        lines = [
            f"for {_listed(_folders(named_folder(reading)))}:  "
            + (shlex.quote(str(reading)) if known else _setting(reading))
            for reading in readings
        ]
        raise UserError(
            "\n  ".join([f"It is not clear which folders in {folder} are the classes. Give one of:", *lines])
        ) from None
    for part in parts:
        if loose := sum(map(is_picture, _files(part))):
            notes.append(f"Left out {loose:,} pictures in {part} that are in no class folder.")
    if not (pictures := _pictures(parts)):
        raise _no_classes(root)
    return pictures


def list_as_in_format_1(root: Path) -> list[Picture]:
    """Runs of that format never looked deeper, and have a checksum of what they found."""
    folders = _subfolders(root) if root.is_dir() else []
    parts = {f: side for f in folders if (side := side_named(f.name)) is not None and _subfolders(f)}
    if not folders or not (pictures := _pictures(parts or {root: TRAIN})):
        raise _no_classes(root)
    return pictures


def _pictures(parts: Parts) -> list[Picture]:
    return [
        Picture(path, folder.name, side)
        for part, side in parts.items()
        for folder in _subfolders(part)
        for path in files_under(folder)
    ]


def _find_parts(root: Path, known: set[object], notes: list[str]) -> Parts:
    if (inner := _unwrapped(root, known)) != root:
        notes.append(f"Reading {inner}, since {root} has no other folder of pictures.")
        root = inner
    folders = _folders(root)
    if _keys(folder.name for folder in folders) <= known:
        return {root: TRAIN}
    sides = {folder: side for folder in folders if (side := side_named(folder.name)) is not None}
    # Vehicles may have a class called train; a part is told from it by the folders inside.
    if any(len(_folders(_unwrapped(folder))) > 1 for folder in sides):
        return _split(root, sides, known, notes)
    if len(set(sides.values())) > 1 and all(map(_is_named_as_part, folders)):
        raise _no_classes(next((folder for folder in sides if sides[folder] == TRAIN), folders[0]))

    inside = {folder: _folders(_unwrapped(folder)) for folder in folders}
    if candidates := _like_datasets(inside):
        raise _Unclear(root, candidates)
    if nested := [folder for folder in folders if inside[folder]]:
        notes.append(f"Each is one class, with the pictures of all folders inside it: {_listed(nested)}.")
    if odd := [folder for folder in sides if sides[folder] != TRAIN]:
        notes.append(f"Read as classes, though named like parts of a split: {_listed(odd)}.")
    return {root: TRAIN}


def _split(root: Path, sides: Parts, known: set[object], notes: list[str]) -> Parts:
    """The parts that have class folders. The others are left out."""
    training = [_unwrapped(folder, known) for folder in sides if sides[folder] == TRAIN]
    classes = _keys(f.name for part in training for f in _folders(part) if not _is_named_as_part(f))
    parts, others = {}, []
    for folder in _folders(root):
        inner = _unwrapped(folder, known | classes)
        names = _keys(f.name for f in _folders(inner))
        if folder in sides and (len(names) > 1 or names & (known | classes)):
            parts[inner] = sides[folder]
            if inner != folder:
                notes.append(f"Reading {inner}, since {folder} has no other folder of pictures.")
        else:
            others.append(folder)
            why = (
                "it is not named train, val or test"
                if len(names) > 1
                else "it has no class folders, so it is for `sigmoidlab predict`"
            )
            notes.append(f"Left out {folder}/: {why}.")
    is_split = TRAIN in parts.values() and len(parts) > 1
    if not is_split and not all(map(_is_named_as_part, others)):
        raise _Unclear(root, [*(f for f in others if len(_folders(_unwrapped(f))) > 1), *parts])
    if not known and TRAIN not in parts.values():
        raise _no_classes(training[0] if training else root / "train")
    return _find_parts(next(iter(parts)), known, notes) if len(parts) == 1 else parts


def _like_datasets(inside: dict[Path, list[Path]]) -> list[Path]:
    """The folders that may be a whole dataset, and not a class with sub-folders."""
    # cat/train/ and cat/test/ do not make cat a dataset, unless they have classes in them.
    kinds = {
        folder: {f.name for f in inner if side_named(f.name) is None or _folders(f)}
        for folder, inner in inside.items()
    }
    branching = [folder for folder in inside if len(kinds[folder]) > 1]
    if not branching:
        return []
    # Classes of their own have sub-folders of their own; versions of one dataset have the same.
    if any(kinds[one] <= kinds[other] for one, other in permutations(branching, 2)):
        return branching
    counts = {folder: sum(1 for _ in files_under(folder)) for folder in inside}
    largest = max(branching, key=counts.__getitem__)
    rest = [folder for folder in inside if folder != largest]
    # The only one with sub-folders, or far larger than the rest, as a dataset is beside its examples.
    is_alone = len(kinds[largest]) >= len(rest) and not any(inside[folder] for folder in rest)
    return [largest] if is_alone or counts[largest] > 4 * sum(counts[folder] for folder in rest) else []


def _unwrapped(folder: Path, classes: Collection[object] = ()) -> Path:
    """Goes down through folders that hold just one other, and stops above one of pictures or a class."""
    for _ in range(_DEEPEST):
        inner = _folders(folder)
        if len(inner) != 1 or label_key(inner[0].name) in classes or not _folders(inner[0]):
            break
        folder = inner[0]
    return folder


def _subfolders(folder: Path) -> list[Path]:
    return [Path(entry.path) for entry in entries(folder) if entry.is_dir()]


def _files(folder: Path) -> Iterable[Path]:
    return (Path(entry.path) for entry in entries(folder) if entry.is_file())


def _folders(folder: Path) -> list[Path]:
    """Those with pictures somewhere in them."""
    return [inner for inner in _subfolders(folder) if _has_pictures(inner, _DEEPEST)]


def _has_pictures(folder: Path, depth: int) -> bool:
    return any(map(is_picture, _files(folder))) or (
        depth > 0 and any(_has_pictures(inner, depth - 1) for inner in _subfolders(folder))
    )


def _is_named_as_part(folder: Path) -> bool:
    return side_named(folder.name) is not None or bool(_FOR_PREDICTION.search(folder.name))


def _keys(names: Iterable[str]) -> set[object]:
    return set(map(label_key, names))


def _listed(folders: list[Path]) -> str:
    return ", ".join([folder.name for folder in folders[:5]] + ["..."] * (len(folders) > 5))


def _setting(path: Path) -> str:
    """Ready for a shell. The inner quotes keep Hydra from taking a comma for a sweep."""
    return shlex.quote(f'data.path="{path}"' if "," in str(path) else f"data.path={path}")


def _no_classes(folder: Path) -> UserError:
    return UserError(
        f"{folder} has no pictures in class folders. Arrange them as {folder}/CLASS/picture.png."
    )
