"""Whatever a user hands to a trained network, as rows of numbers in the form of its training data.

`data` is the description of that data that a checkpoint stores. No row's values depend on another's.
"""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from PIL import Image

from sigmoidlab.data.dataset import Description
from sigmoidlab.data.readers.folder import DECODED_AT_LEAST
from sigmoidlab.data.readers.pictures import (
    UnreadableError,
    files_under,
    open_picture,
    plain_picture,
    prepared,
    with_white,
)
from sigmoidlab.errors import UserError
from sigmoidlab.inference.arrays import as_numbers, as_pictures, as_pixels

if TYPE_CHECKING:
    from sigmoidlab.data.readers.table import Table

BLANK, UNCLEAR = "(blank)", "(unclear)"
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".data", ".tab", ".gz", ".xlsx", ".xls", ".parquet"}


class Item(NamedTuple):
    """One input. It has one row of values, unless it is a picture of several digits."""

    name: str
    id: str | None = None
    lines: Sequence[int] = (0,)  # of writing, for each of its rows
    verdict: str | None = None  # BLANK or UNCLEAR, in place of a class


@dataclass
class Inputs:
    data: Description
    decimal: str | None = None
    whole_numbers: bool = False  # else a picture is taken for one digit
    items: list[Item] = field(default_factory=list)
    parts: list[np.ndarray] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    id_name: str | None = None
    has_array: bool = False

    @property
    def values(self) -> np.ndarray:
        """[rows, features]."""
        if not self.parts:
            lines = ["There is nothing to read. Give pictures, or rows of numbers.", *self.skipped[:5]]
            raise UserError("\n  ".join(lines))
        return np.concatenate(self.parts)

    def complete(self) -> Self:
        """A caller in Python pairs results with inputs by position, so nothing may be skipped silently."""
        if self.skipped:
            raise UserError(f"{self.skipped[0]}. Remove it, or list the other files.")
        for note in (note for note in self.notes if note.startswith("Warning: ")):
            warnings.warn(note.removeprefix("Warning: "), stacklevel=3)
        return self

    def add(self, source: Any) -> None:
        if isinstance(source, str | PathLike):
            self._add_path(Path(source).expanduser())
        elif isinstance(source, Image.Image):
            self._add_picture(plain_picture(source), str(len(self.items)))
        elif isinstance(source, Mapping):  # one row, or columns
            self._add_frame(source if all(np.ndim(cell) for cell in source.values()) else [source])
        elif hasattr(source, "to_frame") and set(self.data.get("features", ())) & set(source.index):
            self._add_frame([source.to_dict()])  # one row of a DataFrame
        elif hasattr(source, "columns") and "columns" in self.data:
            self._add_frame(source)
        elif isinstance(source, Iterable) and getattr(source, "ndim", 1) == 1:
            self._add_list(source.tolist() if hasattr(source, "tolist") else list(source))
        else:
            self._add_array(source, "")

    def add_picture_file(self, path: Path) -> bool:
        try:
            self._add_picture(open_picture(path, DECODED_AT_LEAST), str(path))
        except UnreadableError as error:
            self.skipped.append(f"{path}: {error}")
            return False
        return True

    def add_rows(self, rows: np.ndarray, names: Sequence[str], ids: Sequence[str | None] = ()) -> None:
        is_table = self.data["form"] == "table"
        self.parts.append(rows := rows if is_table else as_pixels(rows, self.data["form"] == "digit"))
        blank = [False] * len(rows) if is_table else (np.ptp(rows, 1) == 0).tolist()
        self.items += [
            Item(name, id, verdict=BLANK if is_blank else None)
            for name, id, is_blank in zip(names, ids or [None] * len(rows), blank, strict=True)
        ]

    def _add_list(self, items: list[Any]) -> None:
        first = items[0] if items else None
        is_row = "columns" in self.data and self.data["form"] == "table" and isinstance(first, str)
        if isinstance(first, Mapping):
            self._add_frame(items)
        elif is_row and not Path(str(first)).exists() and len(items) > 1:
            self._add_frame([items])
        elif isinstance(first, str | PathLike | Image.Image) or getattr(first, "ndim", 0) > 1:
            for item in items:
                self.add(item)
        else:
            self._add_array(items, "")

    def _add_path(self, path: Path) -> None:
        if not path.exists():
            raise UserError(f"{path} does not exist. Check the path.")
        is_picture = (
            Image.registered_extensions().get(path.suffix.lower()) if self.data["form"] == "table" else True
        )
        if path.is_dir():
            for file in files_under(path):
                self.add_picture_file(file)
        elif path.suffix.lower() == ".npy":
            try:
                self._add_array(np.load(path), f"{path}:")
            except (ValueError, EOFError):
                raise UserError(f"{path} is not an array of numbers. Save one with numpy.save.") from None
        elif path.suffix.lower() in _TABLE_SUFFIXES or not is_picture:
            from sigmoidlab.data.readers.table_files import read_table  # only tables pay for importing pandas

            table = read_table(path, None, self.decimal, self.data)
            self._add_table(table, [f"{path}:{line}" for line in table.lines.tolist()])
        elif not self.add_picture_file(path):
            raise UserError(f"{self.skipped[-1]}. Save it as PNG or JPEG; a table's name must end in .csv.")

    def _add_frame(self, source: Any) -> None:
        from pandas import DataFrame

        from sigmoidlab.data.readers.table import Table

        try:
            frame = DataFrame(source)
        except ValueError as error:
            raise UserError(f"That is not a table: {error}. Give rows of one length.") from None
        self._add_table(Table.of(frame), self._numbered("", len(frame)))

    def _add_table(self, table: "Table", names: list[str]) -> None:
        from sigmoidlab.data.readers.encoding import encode, locate

        if not names:
            raise UserError(f"{table.name} has no rows. Add some.")
        places = locate(table, self.data)
        rows, notes = encode(table, self.data, places)
        self.notes += [*table.notes, *notes]
        if places.id is not None:
            self.id_name = self.id_name or (table.names[places.id] if table.names else "") or "id"
        self.add_rows(rows, names, () if places.id is None else table.text(places.id))

    def _add_picture(self, picture: Image.Image, name: str) -> None:
        if self.data["form"] == "table":
            raise UserError(f"This network was trained on a table, and {name} is a picture. Give it a table.")
        if self.whole_numbers:
            from sigmoidlab.data.readers.numbers import find_digits  # only digits pay for importing SciPy

            marks = find_digits(with_white(picture, self.data.get("white")))
            verdict = BLANK if not marks else None if all(mark.is_clear for mark in marks) else UNCLEAR
            self.parts += [mark.pixels.reshape(1, -1) for mark in marks] or [np.zeros((1, 784), np.uint8)]
            return self.items.append(Item(name, None, [mark.line for mark in marks] or [0], verdict))
        pixels = prepared(picture, self.data)
        self.parts.append(pixels.reshape(1, -1))
        self.items.append(Item(name, verdict=BLANK if pixels.min() == pixels.max() else None))

    def _add_array(self, source: Any, prefix: str) -> None:
        shape, count = tuple(self.data["shape"]), math.prod(self.data["shape"])
        array = as_numbers(source)
        if array is not None and getattr(source, "dtype", None) == np.uint16 and "white" in self.data:
            array = array * (255 / self.data["white"])
        is_rows = (
            array is not None
            and array.ndim <= 2
            and (array.shape[-1:] == (count,) or count == 1 > array.ndim - 1)
        )
        if self.data["form"] == "table" and not is_rows:
            if not any("values" in column for column in self.data.get("columns", ())):
                found = "is not one of numbers" if array is None else f"has shape {array.shape}"
                raise UserError(f"The array {found}, and the network takes [samples, {count}].")
            return self._add_frame(np.atleast_2d(np.array(source, object)))  # with its categories as words
        if (
            array is None
            or not np.isfinite(array[array == array] if self.data["form"] == "table" else array).all()
        ):
            raise UserError(
                "The array must hold finite numbers, in rows of one length. Remove or fill the rest."
            )
        if is_rows:
            rows, self.has_array = array.reshape(-1, count), True
            return self.add_rows(rows, self._numbered(prefix, len(rows)))
        if not 2 <= array.ndim <= 4:
            raise UserError(f"The array has shape {array.shape}, and the network takes [samples, {count}].")
        pictures = as_pictures(array, shape, self.data["form"] == "digit")
        for name, pixels in zip(self._numbered(prefix, len(pictures)), pictures, strict=True):
            self._add_picture(
                plain_picture(Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)), name
            )

    def _numbered(self, prefix: str, count: int) -> list[str]:
        first = 0 if prefix else len(self.items)
        return [f"{prefix}{first + k}" for k in range(count)]
