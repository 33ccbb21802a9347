"""A table file's cells as numbers and labels, with errors that name the row and the column."""

import gzip
import io
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from sigmoidlab.data.readers.layout import LINES_LOOKED_AT, SPACES, find_decimal_mark, find_layout, is_number
from sigmoidlab.errors import UserError

LARGEST_TABLE = 2_000_000_000  # bytes
_HEAD = 1_000_000  # characters, from which the layout is worked out
_MARKS = {"point": ".", "comma": ","}


class Table:
    """Opening a table looks at its first lines; `read` parses the rest."""

    def __init__(self, path: Path, header: bool | None = None, decimal: str | None = None) -> None:
        self.path, self.name = path, str(path)
        with _opened(path, check_size=True) as file:
            head = "".join(file.readlines(_HEAD) + list(islice(file, LINES_LOOKED_AT)))
            if "\0" in head:
                raise UnicodeError
        self.layout = find_layout(head, self.name, header)
        self.decimal = _MARKS[decimal] if decimal else find_decimal_mark(head, self.layout, self.name)
        self.names, self.width = self.layout.names, self.layout.width

    def find(self, name: str) -> int | None:
        """The column of that name, in any letter case if none has it exactly."""
        names = self.names or []
        matches = [k for k, own in enumerate(names) if own == name]
        matches = matches or [k for k, own in enumerate(names) if own.casefold() == name.strip().casefold()]
        if len(matches) > 1:
            raise UserError(f"{self.name} has {len(matches)} columns named {name!r}. Rename them.")
        return matches[0] if matches else None

    def named(self, name: str | int) -> int:
        """The column that a user means by a name, or by a number from 0."""
        at = self.find(str(name))
        if at is None and str(name).removeprefix("-").isdecimal() and -self.width <= int(name) < self.width:
            at = int(name) % self.width
        if at is None:
            choices = f"one of {', '.join(self.names[:12])}, or " if self.names else ""
            raise UserError(
                f"{self.name} has no column {name!r}. Give {choices}a number from 0 to {self.width - 1}."
            )
        return at

    def is_text(self, column: int) -> bool:
        cells = self.layout.column(column)
        return sum(map(is_number, cells)) < len(cells) / 2

    def title(self, column: int) -> str:
        return repr(self.names[column]) if self.names and self.names[column] else str(column + 1)

    def read(self, as_text: Sequence[int] = ()) -> None:
        separator = r"\s+" if self.layout.separator == SPACES else self.layout.separator
        try:
            with (
                _opened(self.path) as file,
                warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning),
            ):
                file.read(self.layout.start)
                frame = pd.read_csv(
                    file,
                    sep=separator,
                    decimal=self.decimal,
                    header=None,
                    dtype=dict.fromkeys(as_text, object) or None,
                    skipinitialspace=True,
                    skip_blank_lines=False,  # so that the index counts the file's lines
                    keep_default_na=False,  # NA may be a class
                    na_values=[""],
                )
        except pd.errors.ParserError as error:
            raise UserError(f"{self.name}, {self._explain(str(error))}") from None
        frame.index += self.layout.first_line
        if frame[0].isna().any():
            frame = frame.dropna(how="all")
        if len(rows := frame.iloc[:, self.width :].dropna(how="all").index):
            raise UserError(
                f"{self.name}, row {rows[0]}: more than {self.width} cells. Remove the extra ones."
            )
        self.frame = frame.reindex(columns=range(self.width)) if frame.shape[1] != self.width else frame

    def is_empty(self, column: int) -> bool:
        return not self.layout.column(column) and bool(self.frame[column].isna().all())

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """[rows, columns], as bytes if every value is one, else as float64."""
        cells = [self._column(column) for column in columns]
        if all(own.dtype.kind == "i" and own.min() >= 0 and own.max() <= 255 for own in cells):
            return np.array(cells, np.uint8).T.copy()
        values = np.array(cells, np.float64).T.copy()
        if len(bad := np.argwhere(~np.isfinite(values))):
            raise self._bad_cell(int(bad[0, 0]), columns[bad[0, 1]], "a number")
        return np.add(values, 0.0, out=values)  # -0.0 and 0.0 must count as identical

    def labels(self, column: int) -> list[str]:
        cells = self.frame[column].fillna("").astype(str).str.strip()
        if (cells == "").any():
            raise self._bad_cell(int((cells == "").argmax()), column, "a label")
        return cells.tolist()

    def _column(self, column: int) -> np.ndarray:
        cells = self.frame[column]
        if cells.dtype.kind not in "biuf":  # one word leaves some or all of a column as text
            cells = pd.to_numeric(cells.map(self._with_point), errors="coerce")
        return cells.to_numpy()

    def _with_point(self, cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        return cell.translate(str.maketrans(",.", ".,")).strip() if self.decimal == "," else cell.strip()

    def _bad_cell(self, row: int, column: int, wanted: str) -> UserError:
        cell = self.frame[column].iloc[row]
        found = (
            "the cell is empty"
            if pd.isna(cell) or not str(cell).strip()
            else f"{str(cell)[:40]!r} is not {wanted}"
        )
        mark = (
            " with a decimal comma, like the others" if self.decimal == "," and wanted == "a number" else ""
        )
        header = ", or give data.header=true if it is a header" if row == 0 and not self.names else ""
        if self.decimal == "." and "," in str(cell) and is_number(str(cell)):
            mark = " (for decimal commas, give data.decimal=comma)"
        where = f"{self.name}, row {self.frame.index[row]}, column {self.title(column)}"
        return UserError(f"{where}: {found}. Put {wanted} there{mark}, or remove the row or column{header}.")

    def _explain(self, complaint: str) -> str:
        if uneven := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", complaint):
            row = int(uneven[2]) + self.layout.first_line - 1
            return f"row {row}: {uneven[3]} cells, where the first has {uneven[1]}. Make them equal."
        return f"which is not a table as CSV defines it: {complaint.strip()} Check its quotation marks."


@contextmanager
def _opened(path: Path, check_size: bool = False) -> Iterator[IO[str]]:
    is_zipped = path.suffix.lower() == ".gz"
    try:
        with (gzip.open if is_zipped else open)(path, "rb") as raw:
            # Seeking in a gzip file unpacks up to there, and keeps nothing.
            if check_size and raw.seek(LARGEST_TABLE) and raw.read(1):
                raise UserError(f"{path} is larger than {LARGEST_TABLE // 10**9} GB. Use a part of it.")
            raw.seek(0)
            yield io.TextIOWrapper(raw, "utf-8-sig")
    except UnicodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UserError(f"{path} is not a whole gzip file. Get it again.") from None
