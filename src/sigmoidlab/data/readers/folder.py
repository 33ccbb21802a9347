"""A folder of pictures for each class, and the cache that spares decoding them twice."""

import hashlib
import io
import zipfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

from sigmoidlab.data.dataset import Description
from sigmoidlab.data.readers.pictures import (
    UnreadableError,
    entries,
    files_under,
    open_picture,
    prepared,
    resized,
    skipped_note,
)
from sigmoidlab.data.splits import TRAIN, Samples, side_named
from sigmoidlab.errors import UserError
from sigmoidlab.runs.files import write_atomically

_LOOKED_AT_FOR_SIZE = 100
DECODED_AT_LEAST = 512  # a side; the same in training and prediction, so that both see the same pixels
LARGEST_DATASET = 8_000_000_000  # bytes of pixels


class Picture(NamedTuple):
    path: Path
    label: str
    side: int
    content: bytes | None = None  # of a file inside an archive


def list_pictures(root: Path) -> list[Picture]:
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Give one that holds a folder of pictures for each class.")
    folders = [Path(entry.path) for entry in entries(root) if entry.is_dir()]
    parts = {folder: side for folder in folders if (side := side_named(folder.name)) is not None}
    # Vehicles may have a class called train; a part is told from it by the folders inside.
    parts = {folder: side for folder, side in parts.items() if any(e.is_dir() for e in entries(folder))}
    if parts and (stray := [folder.name for folder in folders if folder not in parts]):
        raise UserError(
            f"{root} has {', '.join(stray[:5])} beside {', '.join(folder.name for folder in parts)}. "
            "Keep only train, val and test there, each with a folder for each class, or name one of them."
        )
    pictures = [
        Picture(path, entry.name, side)
        for part, side in (parts or {root: TRAIN}).items()
        for entry in entries(part)
        if entry.is_dir()
        for path in files_under(Path(entry.path))
    ]
    if not pictures:
        raise UserError(f"{root} has no pictures in class folders. Arrange them as {root}/CLASS/picture.png.")
    return pictures


def read_folder(root: Path, longest_side: int, cache: Path, like: Description | None = None) -> Samples:
    """`like` describes the data of a trained network, for which the pictures are then prepared."""
    pictures = list_pictures(root)
    state = [(str(picture.path.relative_to(root)), *fingerprint(picture.path)) for picture in pictures]
    subject = (str(root), (like["form"], like["shape"]) if like else longest_side)
    return cached(cache, subject, state, lambda: decode(pictures, longest_side, like))


def fingerprint(path: Path) -> tuple[int, ...]:
    """The change time also moves when a tool preserves the modification time."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return ()


def cached(cache: Path, subject: object, state: object, read: Callable[[], Samples]) -> Samples:
    """One file for each `subject`, replaced when its `state` changes."""
    name, signature = (hashlib.sha256(ascii(value).encode()).hexdigest()[:32] for value in (subject, state))
    file = cache / f"{name}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(file) as stored:
        if stored["signature"] == signature:
            return Samples(
                stored["values"], stored["labels"].tolist(), stored["sides"], notes=stored["notes"].tolist()
            )
    found = read()
    assert found.sides is not None
    np.savez(
        buffer := io.BytesIO(),
        signature=signature,
        values=found.values,
        labels=found.labels,
        sides=found.sides,
        notes=found.notes,
    )
    with suppress(OSError):  # a cache that cannot be written only costs time
        cache.mkdir(parents=True, exist_ok=True)
        write_atomically(file, buffer.getbuffer())
    return found


def decode(pictures: Sequence[Picture], longest_side: int, like: Description | None = None) -> Samples:
    """At the commonest size, shrunk to `longest_side`; in grey unless some picture has colour."""

    def opened(picture: Picture) -> Image.Image:
        return open_picture(
            picture.path if picture.content is None else io.BytesIO(picture.content), DECODED_AT_LEAST
        )

    sizes: Counter[tuple[int, int]] = Counter()
    for picture in pictures[:: max(1, len(pictures) // _LOOKED_AT_FOR_SIZE)]:
        with suppress(UnreadableError):
            sizes[opened(picture).size] += 1
    if not sizes:
        raise UserError(
            f"{pictures[0].path} and the files beside it are not readable pictures. Check the path."
        )
    size = sizes.most_common(1)[0][0]
    width, height = (max(1, round(side * min(1, longest_side / max(size)))) for side in size)
    if len(pictures) * width * height * 3 > LARGEST_DATASET:
        raise UserError(f"{len(pictures):,} pictures of {width} by {height} pass 8 GB. Lower data.size.")

    kept, pixels, skipped = [], [], []
    for picture in tqdm(pictures, "Reading pictures", delay=2, leave=False):
        try:
            image = opened(picture)
        except UnreadableError as error:
            skipped.append(f"{picture.path}: {error}")
            continue
        values = prepared(image, like) if like else resized(image, (len(image.mode), height, width))
        pixels.append(values[:1] if (values == values[0]).all() else values)
        kept.append(picture)
    shape = like["shape"] if like else (max(map(len, pixels)), height, width)
    values = np.stack([np.broadcast_to(values, shape) for values in pixels])
    sides = np.array([picture.side for picture in kept])
    return Samples(values, [picture.label for picture in kept], sides, notes=skipped_note(skipped))
