"""A table's columns as numbers or words, with errors that name the row and the column."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from sigmoidlab.data.readers.cells import GAPS, as_numbers, is_number
from sigmoidlab.errors import UserError


@dataclass(eq=False)
class Table:
    """Columns are numbered from 0, wherever a user meets them. Rows are known by their line in the file."""

    name: str
    names: list[str] | None  # the header
    columns: list[np.ndarray]
    lines: np.ndarray
    decimal: str = "."
    notes: Sequence[str] = ()
    verbatim: Callable[[int], np.ndarray] | None = None  # a column as it is spelled, where 007 is not 7

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str = "The table") -> Self:
        frame = frame.reset_index() if frame.index.name and frame.index.name not in frame else frame
        names = None if frame.columns.dtype.kind == "i" else [str(column).strip() for column in frame.columns]
        columns = arrays_of(frame)
        for cells in (cells for cells in columns if cells.dtype.kind == "O"):  # a cell may hold a list
            cells[:] = [cell if isinstance(cell, Hashable) else str(cell) for cell in cells]
        return cls(name, names, columns, np.arange(len(frame)))

    @property
    def width(self) -> int:
        return len(self.columns)

    def find(self, name: str) -> int | None:
        """The column of that name, in any letter case if none has it exactly."""
        matches = self._by_name.get(name.strip().casefold(), [])
        matches = [k for k in matches if self.names and self.names[k] == name] or matches
        if len(matches) > 1:
            raise UserError(f"{self.name} has {len(matches)} columns named {name!r}. Rename them.")
        return matches[0] if matches else None

    def named(self, name: str | int) -> int:
        """The column that a user means by a name or a number."""
        at = self.find(str(name))
        if at is None and str(name).removeprefix("-").isdecimal() and -self.width <= int(name) < self.width:
            at = int(name) % self.width
        if at is None:
            likely = get_close_matches(str(name), self.names or []) or (self.names or [])[:12]
            choices = f"one like {', '.join(map(repr, likely))}, or " if likely else ""
            raise UserError(
                f"{self.name} has no column {name!r}. Give {choices}a number from 0 to {self.width - 1}."
            )
        return at

    def all_named(self, names: str | int | Sequence[str | int] | None) -> set[int]:
        return set(map(self.named, [names] if isinstance(names, str | int) else names or ()))

    def title(self, column: int) -> str | int:
        return self.names[column] if self.names and self.names[column] else column

    def is_empty(self, column: int) -> bool:
        cells = self.columns[column]
        return cells.dtype.kind not in "biu" and bool(pd.isna(cells).all())

    def parsed(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's number or NaN, and the rows in which a word stands."""
        cells = self.columns[column]
        if cells.dtype.kind != "O":
            return cells, np.flatnonzero(np.isinf(cells) if cells.dtype.kind == "f" else ())
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        numbers = as_numbers(distinct.tolist(), self.decimal)
        values = np.array([np.inf if number is None else number for number in numbers])[codes]
        return values, np.flatnonzero(np.isinf(values))

    def numbers(self, column: int, remedy: str = "Mend the cell, or empty it.") -> np.ndarray:
        values, words = self.parsed(column)
        if len(words):
            cell = str(self.columns[column][words[0]]).strip()
            if is_number(cell):
                remedy = "Use one decimal mark throughout; data.decimal= says which."
            elif words[0] == 0 and not self.names:
                remedy += " If this row is a header, give data.header=true."
            raise UserError(f"{self.place(words[0], column)}: {cell[:40]!r} is not a number. {remedy}")
        return values

    def words(self, column: int) -> tuple[np.ndarray, list[str]]:
        """Each cell's index among the column's spellings, and those. A gap is spelled ""."""
        codes, distinct = pd.factorize(self.columns[column], use_na_sentinel=False)
        spellings = (str(cell).strip() for cell in distinct.tolist())
        return codes, ["" if word.casefold() in GAPS else word for word in spellings]

    def text(self, column: int) -> list[str]:
        cells = self.verbatim(column) if self.verbatim else self.columns[column]
        return [str(cell).strip() for cell in np.where(pd.isna(cells), "", cells.astype(object)).tolist()]

    def place(self, row: int, column: int) -> str:
        return f"{self.name}, row {self.lines[row]}, column {self.title(column)!r}"

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for k, name in enumerate(self.names or ()):
            found[name.casefold()].append(k)
        return found


def arrays_of(frame: pd.DataFrame) -> list[np.ndarray]:
    """NumPy's own numbers stay as they are. All else becomes objects, with NaN for a gap."""
    return [
        cells.to_numpy()
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf"
        else np.where(cells.isna(), np.nan, cells.to_numpy(object))
        for _, cells in frame.items()
    ]
