"""Whatever a user hands to a trained network, as rows of numbers in the form of its training data.

`data` is the description of that data that a checkpoint stores.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from sigmoidlab.data.dataset import DIGIT_SHAPE, Description, has_digit_form
from sigmoidlab.data.readers.folder import DECODED_AT_LEAST
from sigmoidlab.data.readers.pictures import (
    UnreadableError,
    files_under,
    open_picture,
    plain_picture,
    prepared,
)
from sigmoidlab.errors import UserError

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".data", ".tab", ".gz"}


@dataclass
class Inputs:
    data: Description
    decimal: str | None = None
    names: list[str] = field(default_factory=list)
    blank: list[bool] = field(default_factory=list)
    parts: list[np.ndarray] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    @property
    def values(self) -> np.ndarray:
        """[samples, features]."""
        if not self.parts:
            lines = ["There is nothing to read. Give pictures, or rows of numbers.", *self.skipped[:5]]
            raise UserError("\n  ".join(lines))
        return np.concatenate(self.parts)

    def complete(self) -> Self:
        """A caller in Python pairs results with inputs by position, so nothing may be skipped silently."""
        if self.skipped:
            raise UserError(f"{self.skipped[0]}. Remove it, or list the other files.")
        return self

    def add(self, source: Any) -> None:
        if isinstance(source, str | PathLike):
            self._add_path(Path(source).expanduser())
        elif isinstance(source, Image.Image):
            self._add_picture(plain_picture(source), str(len(self.names)))
        elif hasattr(source, "to_frame") and set(self.data.get("features", ())) & set(source.index):
            self.add(source.to_frame().T)  # one row of a DataFrame
        elif hasattr(source, "columns") and "features" in self.data:
            if missing := [name for name in self.data["features"] if name not in source.columns]:
                raise UserError(f"The table lacks columns that the network needs: {', '.join(missing[:10])}.")
            self._add_array(source[self.data["features"]], "")
        elif isinstance(source, Iterable) and getattr(source, "ndim", 1) == 1:
            items = source.tolist() if hasattr(source, "tolist") else list(source)
            if items and (
                isinstance(items[0], str | PathLike | Image.Image) or getattr(items[0], "ndim", 0) > 1
            ):
                for item in items:
                    self.add(item)
            else:
                self._add_array(items, "")
        else:
            self._add_array(source, "")

    def add_picture_file(self, path: Path) -> bool:
        try:
            self._add_picture(open_picture(path, DECODED_AT_LEAST), str(path))
        except UnreadableError as error:
            self.skipped.append(f"{path}: {error}")
            return False
        return True

    def add_rows(self, rows: np.ndarray, names: list[str]) -> None:
        if self.data["form"] != "table":
            rows = _pixels(rows)
        if self.data["form"] == "digit" and len(light := np.flatnonzero(rows.mean(1) > 127)):
            rows = rows.copy()
            for row in light:
                if has_digit_form(255 - rows[row].reshape(DIGIT_SHAPE[1:])):
                    rows[row] = 255 - rows[row]
        self.parts.append(rows)
        self.names += names
        self.blank += [False] * len(rows) if self.data["form"] == "table" else (np.ptp(rows, 1) == 0).tolist()

    def _add_path(self, path: Path) -> None:
        if not path.exists():
            raise UserError(f"{path} does not exist. Check the path.")
        if path.is_dir():
            for file in files_under(path):
                self.add_picture_file(file)
        elif path.suffix.lower() == ".npy":
            try:
                self._add_array(np.load(path), f"{path}:")
            except (ValueError, EOFError):
                raise UserError(f"{path} is not an array of numbers. Save one with numpy.save.") from None
        elif path.suffix.lower() in _TABLE_SUFFIXES or (
            self.data["form"] == "table" and not _is_named_as_picture(path)
        ):
            from sigmoidlab.data.readers.columns import model_inputs  # only tables pay for importing pandas
            from sigmoidlab.data.readers.table import Table

            table = Table(path, decimal=self.decimal)
            rows = model_inputs(table, self.data, labelled=False).values
            self.add_rows(rows, [f"{path}:{line}" for line in table.frame.index])
        elif not self.add_picture_file(path):
            raise UserError(f"{self.skipped[-1]}. Save it as PNG or JPEG; a table's name must end in .csv.")

    def _add_picture(self, picture: Image.Image, name: str) -> None:
        if self.data["form"] == "table":
            raise UserError(f"This network was trained on a table, and {name} is a picture. Give it a table.")
        pixels = prepared(picture, self.data)
        self.parts.append(pixels.reshape(1, -1))
        self.names.append(name)
        self.blank.append(bool(pixels.min() == pixels.max()))

    def _add_array(self, source: Any, prefix: str) -> None:
        try:
            array = np.asarray(source.detach().cpu() if hasattr(source, "detach") else source)
            array = array if array.dtype == np.uint8 else array.astype(np.float64)
        except (ValueError, TypeError):
            array = np.array([])
        if not array.size or not np.isfinite(array).all():
            raise UserError(
                "The array must hold finite numbers, in rows of one length. Remove or fill the rest."
            )
        shape, count = tuple(self.data["shape"]), math.prod(self.data["shape"])
        first = 0 if prefix else len(self.names)
        if array.ndim <= 2 and (array.shape[-1:] == (count,) or (count == 1 and array.ndim < 2)):
            rows = array.reshape(-1, count)
            return self.add_rows(rows, [f"{prefix}{first + k}" for k in range(len(rows))])
        if self.data["form"] == "table" or not 2 <= array.ndim <= 4:
            raise UserError(f"The array has shape {array.shape}, and the network takes [samples, {count}].")

        for k, pixels in enumerate(_as_pictures(array, shape)):
            picture = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
            self._add_picture(plain_picture(picture), f"{prefix}{first + k}")


def _as_pictures(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """[count, height, width, channels], from one or many with their channels first, last or absent."""
    is_one_large = array.ndim == 3 and len(array) == 3 and array.shape[1:] != shape[1:] and array.shape[2] > 4
    if array.shape[-3:] == shape or is_one_large or (array.ndim == 4 and array.shape[1] in (1, 3)):
        array = np.moveaxis(array, -3, -1)
    elif array.ndim == 2 or array.shape[-1] not in (1, 3, 4):
        array = array[..., None]
    pictures = array.reshape(-1, *array.shape[-3:])
    if pictures.shape[-1] not in (1, 3, 4):
        raise UserError(f"The array has shape {array.shape}. Give pictures with 1, 3 or 4 channels.")
    return _pixels(pictures).round().astype(np.uint8)


def _is_named_as_picture(path: Path) -> bool:
    return Image.registered_extensions().get(path.suffix.lower()) is not None


def _pixels(values: np.ndarray) -> np.ndarray:
    """From 0 to 255. Values that stay under 2 run from 0 to 1, and have overshot in a resize."""
    white = 1 if values.max() < 2 else 255
    if values.min() < -0.3 * white or values.max() > 1.5 * white:
        raise UserError("Pixels must run from 0 to 255, or from 0 to 1. Undo any other scaling.")
    return values if white == 255 and values.dtype == np.uint8 else (values * (255 / white)).clip(0, 255)


def gather(source: Any, data: Description, decimal: str | None = None) -> Inputs:
    inputs = Inputs(data, decimal)
    inputs.add(source)
    return inputs
