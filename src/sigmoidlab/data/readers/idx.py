"""The IDX format of MNIST's files: two zero bytes, a type, the number of sizes, the sizes, the numbers."""

import gzip
import math
import re
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from sigmoidlab.data.dataset import Description
from sigmoidlab.data.readers.pictures import entries, resumes_format_1
from sigmoidlab.data.splits import TRAIN, Samples, side_named
from sigmoidlab.errors import UserError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_GZIP = b"\x1f\x8b"
_GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)
_EMNIST = re.compile("(?<![a-z])emnist")  # and not tissuemnist


def parse_idx(content: bytes, name: str) -> np.ndarray:
    if len(content) < 8 or content[:2] != b"\0\0" or content[2] not in _TYPES or not content[3]:
        raise UserError(f"{name} is not an IDX file. Check the path.")
    dtype, start = np.dtype(_TYPES[content[2]]), 4 + 4 * content[3]
    shape = [int.from_bytes(content[at : at + 4]) for at in range(4, start, 4)]
    expected = start + math.prod(shape) * dtype.itemsize
    if len(content) != expected:
        raise UserError(
            f"{name} has {len(content):,} bytes where its header promises {expected:,}. Get it again."
        )
    return np.frombuffer(content, dtype, offset=start).reshape(shape)


def read_idx(path: Path, like: Description | None = None) -> Samples:
    """`path` is a file of images, or a folder of them. Those named t10k or test are the test part."""
    images = _image_files(path)
    if not images:
        raise UserError(
            f"{path} is not an IDX file with 'images' in its name, nor a folder with one. Check the path."
        )
    side_of = {name: TRAIN if (side := side_named(name)) is None else side for name in images}
    if len(set(side_of.values())) < len(images):
        raise UserError(
            f"{path} holds more than one dataset: {', '.join(sorted(images)[:6])}. "
            "Name one file, or keep one dataset in a folder."
        )
    values: list[np.ndarray] = []
    labels: list[str] = []
    sides = []
    transposed = False
    for name, file in sorted(images.items()):
        wanted = (
            name.replace("images", "labels")
            .replace("idx3", "idx1")
            .replace("idx2", "idx1")
            .replace("idx4", "idx1")
        )
        if not (partner := _files(file.parent).get(wanted)):
            raise UserError(f"{file} has no labels. Put {wanted} beside it.")
        samples, classes = _read(file), _read(partner)
        if classes.shape != samples.shape[:1] or not samples.size:
            raise UserError(f"{file} and {partner} must hold one label for each sample. Check the pair.")
        if _EMNIST.search(name) and samples.ndim == 3 and not resumes_format_1(like):
            samples, transposed = samples.swapaxes(1, 2), True
        if values and samples.shape[1:] != values[0].shape[1:]:
            raise UserError(
                f"The samples in {file} differ in size from the others. Keep one dataset in a folder."
            )
        side = side_of[name]
        values.append(samples)
        labels += map(str, classes.tolist())
        sides += [side if len(images) > 1 else TRAIN] * len(samples)
    found = Samples(_shaped(np.concatenate(values), path), labels, np.array(sides))
    note = "These are named as EMNIST's files, which store pictures transposed. They were turned upright."
    return replace(found, schema={"transposed": True}, notes=[note]) if transposed else found


def is_idx(path: Path) -> bool:
    return bool(_image_files(path))


def _image_files(path: Path) -> dict[str, Path]:
    """One that is named as IDX counts even if damaged, so that it is reported and not passed over."""
    return {
        name: file
        for name, file in _files(path).items()
        if "images" in name and (re.search(r"(idx\d|ubyte)$", name) or _begins_as_idx(file))
    }


def _files(path: Path) -> dict[str, Path]:
    """By name in lower case. A file and its archive are one."""
    files = [Path(entry.path) for entry in entries(path) if not entry.is_dir()] if path.is_dir() else [path]
    return {file.name.lower().removesuffix(".gz"): file for file in reversed(files)}


def _begins_as_idx(file: Path) -> bool:
    with file.open("rb") as opened:
        start = opened.read(3)
    if start[:2] == _GZIP:
        try:
            with gzip.open(file) as unzipped:
                start = unzipped.read(3)
        except _GZIP_ERRORS:
            return True  # reading it will name the damage
    return start in [bytes([0, 0, code]) for code in _TYPES]


def _read(file: Path) -> np.ndarray:
    content = file.read_bytes()
    try:
        return parse_idx(gzip.decompress(content) if content[:2] == _GZIP else content, str(file))
    except _GZIP_ERRORS:
        raise UserError(f"{file} is not a whole gzip file. Get it again.") from None


def _shaped(values: np.ndarray, path: Path) -> np.ndarray:
    """Bytes in rows and columns, with or without three colours, are pictures. The rest is a table."""
    if values.dtype == np.uint8 and values.ndim == 3:
        return values[:, None]
    if values.dtype == np.uint8 and values.ndim == 4 and values.shape[3] in (1, 3):
        return values.transpose(0, 3, 1, 2)
    if not np.isfinite(values).all():
        raise UserError(f"{path} holds values that are not finite. Remove those samples.")
    return values.reshape(len(values), -1).astype(np.float64)
