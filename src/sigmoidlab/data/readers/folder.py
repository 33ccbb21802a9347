"""A folder of pictures for each class, and the cache that spares decoding them twice."""

import hashlib
import io
import json
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from sigmoidlab.data.dataset import Description
from sigmoidlab.data.readers.class_folders import Picture, list_as_in_format_1, list_pictures, named_folder
from sigmoidlab.data.readers.pictures import (
    UnreadableError,
    open_picture,
    prepared,
    resized,
    resumes_format_1,
    skipped_note,
    with_white,
)
from sigmoidlab.data.readers.wide import Wide, decide_white
from sigmoidlab.data.splits import Samples
from sigmoidlab.errors import UserError
from sigmoidlab.runs.files import write_atomically

_CACHE_VERSION = 2  # raise it whenever the same files would be read differently
_LOOKED_AT_FOR_SIZE = 100
DECODED_AT_LEAST = 512  # a side; the same in training and prediction, so that both see the same pixels
LARGEST_DATASET = 8_000_000_000  # bytes of pixels


def read_folder(root: Path, longest_side: int, cache: Path, like: Description | None = None) -> Samples:
    """`like` describes the data of a trained network, for which the pictures are then prepared."""
    notes: list[str] = []
    format_1 = resumes_format_1(like)
    pictures = list_as_in_format_1(root) if format_1 else list_pictures(root, notes)
    folder = named_folder(root)
    names = {str(picture.path): str(picture.path.relative_to(folder)) for picture in pictures}

    def read() -> Samples:
        from sigmoidlab.data.readers.copies import copies_note, copy_groups  # predicting needs no SciPy

        found = decode(pictures, longest_side, like)
        found = replace(found, names=[names[path] for path in found.names])
        if format_1:
            return found
        groups = copy_groups(found.values, found.names, found.labels)
        return replace(found, groups=groups, notes=[*found.notes, *copies_note(groups, found.names)])

    subject = (
        str(root),
        (like["form"], like["shape"], like.get("white"), format_1) if like else longest_side,
    )
    state = [(names[str(path)], label, side, *fingerprint(path)) for path, label, side, _ in pictures]
    found = cached(cache, subject, state, read)
    return replace(found, notes=[*notes, *found.notes])


def fingerprint(path: Path) -> tuple[int, ...]:
    """The change time also moves when a tool preserves the modification time."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return ()


def cached(cache: Path, subject: object, state: object, read: Callable[[], Samples]) -> Samples:
    """One file for each `subject`, replaced when its `state` changes."""
    name, signature = (
        hashlib.sha256(ascii(value).encode()).hexdigest()[:32] for value in (subject, (_CACHE_VERSION, state))
    )
    file = cache / f"{name}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(file) as stored:
        if stored["signature"] == signature:
            text = json.loads(stored["text"].item())
            return Samples(stored["values"], sides=stored["sides"], groups=stored.get("groups"), **text)
    found = read()
    text = {key: getattr(found, key) for key in ("labels", "schema", "notes", "names")}
    arrays = {
        key: array for key in ("values", "sides", "groups") if (array := getattr(found, key)) is not None
    }
    np.savez(buffer := io.BytesIO(), signature=signature, text=json.dumps(text).encode(), **arrays)
    with suppress(OSError):  # a cache that cannot be written only costs time
        cache.mkdir(parents=True, exist_ok=True)
        write_atomically(file, buffer.getbuffer())
    return found


def decode(pictures: Sequence[Picture], longest_side: int, like: Description | None = None) -> Samples:
    """At the commonest size, shrunk to `longest_side`; in grey unless some picture has colour."""
    format_1 = resumes_format_1(like)
    network = None if format_1 else like
    width, height = like["shape"][:0:-1] if like else _common_size(pictures, longest_side)
    if len(pictures) * width * height * 3 > LARGEST_DATASET:
        raise UserError(f"{len(pictures):,} pictures of {width} by {height} pass 8 GB. Lower data.size.")

    def shrunk(image: Image.Image, white: float | None = None) -> np.ndarray:
        if network:
            values = prepared(image, {**network, "white": white})
        else:
            values = resized(with_white(image, white), (len(image.mode), height, width))
        return values[:1] if (values == values[0]).all() else values

    pixels: dict[Picture, np.ndarray] = {}
    ranges: dict[Picture, tuple[float, float]] = {}
    skipped: list[str] = []
    for picture, image in _opened(pictures, skipped, format_1):
        if isinstance(wide := image.info.get("wide"), Wide):
            ranges[picture] = float(wide.values.min()), float(wide.values.max())
        else:
            pixels[picture] = shrunk(image)
    # Wide pictures are read twice: their white depends on all of them, and all may not fit in memory.
    white, notes = decide_white({p.path: r for p, r in ranges.items()}, like.get("white") if like else None)
    pixels |= {picture: shrunk(image, white) for picture, image in _opened(list(ranges), skipped)}

    if not (kept := [picture for picture in pictures if picture in pixels]):
        raise _none_readable(pictures)
    shape = like["shape"] if like else (max(map(len, pixels.values())), height, width)
    return Samples(
        np.stack([np.broadcast_to(pixels[picture], shape) for picture in kept]),
        [picture.label for picture in kept],
        np.array([picture.side for picture in kept]),
        schema={"white": white} if white else {},
        notes=[*skipped_note(skipped), *notes],
        names=[str(picture.path) for picture in kept],
    )


def _opened(
    pictures: Iterable[Picture], skipped: list[str], format_1: bool = False
) -> Iterator[tuple[Picture, Image.Image]]:
    for picture in tqdm(pictures, "Reading pictures", delay=2, leave=False):
        source = picture.path if picture.content is None else io.BytesIO(picture.content)
        try:
            yield picture, open_picture(source, DECODED_AT_LEAST, format_1)
        except UnreadableError as error:
            skipped.append(f"{picture.path}: {error}")


def _common_size(pictures: Sequence[Picture], longest_side: int) -> list[int]:
    some = pictures[:: max(1, len(pictures) // _LOOKED_AT_FOR_SIZE)]
    if not (sizes := Counter(image.size for _, image in _opened(some, []))):
        raise _none_readable(pictures)
    size = sizes.most_common(1)[0][0]
    return [max(1, round(side * min(1, longest_side / max(size)))) for side in size]


def _none_readable(pictures: Sequence[Picture]) -> UserError:
    return UserError(f"{pictures[0].path} and the files beside it are not readable pictures. Check the path.")
