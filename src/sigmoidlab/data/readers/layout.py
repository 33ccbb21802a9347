"""How a table's text is laid out: its separator, its decimal mark, and where its header and data begin."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, pairwise

from sigmoidlab.errors import UserError

SPACES = " "
_SEPARATORS = ("\t", ";", ",", "|", SPACES)
LINES_LOOKED_AT = 60
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d+|\.)?|[.,]\d+)([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    names: Row | None  # the header
    rows: list[Row]  # the first few of the data
    first_line: int  # of the data, from 1
    start: int  # where that line begins in the text

    @property
    def width(self) -> int:
        return len(self.names) if self.names else _commonest_width(self.rows)

    def column(self, index: int) -> Row:
        return [row[index] for row in self.rows if index < len(row) and row[index]]


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def find_layout(text: str, name: str, header: bool | None) -> Layout:
    filled = (m for m in re.finditer(r"^.+$", text, re.MULTILINE) if m[0].strip(' \t,;|"'))
    lines = list(islice(filled, LINES_LOOKED_AT))
    if not lines:
        raise UserError(f"{name} is empty. Give a table with a row for each sample.")
    separator, rows = _best_reading([line[0] for line in lines])
    width = _commonest_width(rows)

    first = 0
    while first < len(rows) - 1 and _is_title(rows[first], rows[first + 1], width):
        first += 1
    names = None
    if header if header is not None else _is_header(rows[first], rows[first + 1 :]):
        names, first = [cell.lstrip("# ") or cell for cell in rows[first]], first + 1
        if len(names) == width + 1 and names[0] == "#":  # numpy's savetxt marks its header as a comment
            names = names[1:]
        elif len(names) == width - 1:  # R writes no name above its row names
            names = ["", *names]
        if first == len(rows):
            raise UserError(f"{name} has a header and no data. Add a row for each sample.")
        if len(names) < width:
            raise UserError(f"{name} has {len(names)} names above {width} columns. Name each column.")
    start = lines[first].start()
    return Layout(separator, names, rows[first:], text.count("\n", 0, start) + 1, start)


def find_decimal_mark(text: str, layout: Layout, name: str) -> str:
    """A comma inside a number is a decimal mark, unless every such number could be in thousands."""
    if layout.separator == ",":
        pattern, possible = r'"[ +-]*(\d*,\d[\d,.]*)[eE\d+ -]*"', text.find('"', layout.start) >= 0
    else:
        pattern, possible = r"(?<![\w.,])(\d*,\d[\d,.]*)", text.find(",", layout.start) >= 0
    found = None
    for found in re.compile(pattern).finditer(text, layout.start) if possible else ():
        if layout.separator == ";" or not _THOUSANDS.fullmatch(found[1]):
            return ","
    if found:
        line = text.count("\n", 0, found.start()) + 1
        raise UserError(
            f"{name}, row {line}: the comma in {found[1]} may mark decimals or thousands. "
            "Save the numbers without it, or for decimals give data.decimal=comma (--decimal comma)."
        )
    return "."


def _best_reading(lines: list[str]) -> tuple[str, list[Row]]:
    """The separator under which the last lines are most even and most numeric."""

    def merit(reading: tuple[str, list[Row]]) -> tuple[float, bool]:
        rows = reading[1][len(lines) // 3 :]
        width = _commonest_width(rows)
        even = [row for row in rows if len(row) == width]
        if all(re.search("[;\t]", "".join(row)) for row in even):  # the real separator is still in the cells
            return 0, False
        numeric = sum(is_number(cell) for row in even[-8:] for cell in row) / (width * len(even[-8:]))
        return round(len(even) / len(rows) * (numeric + 0.01), 6), width > 1

    readings = [(separator, [_cells(line, separator) for line in lines]) for separator in _SEPARATORS]
    best = max(readings, key=merit)
    # A lone column of decimal commas also reads as two columns, but then has one name above it.
    lone = readings[0][1]
    if (
        best[0] == ","
        and len(best[1][0]) == 1
        and all(len(row) == 1 and is_number(row[0]) for row in lone[1:])
    ):
        return readings[0]
    return best


def _cells(line: str, separator: str) -> Row:
    line = line.strip().replace("\t", " ") if separator == SPACES else line
    try:
        cells = [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error:  # a cell past the reader's size limit: this is not the separator
        return [line]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return cells


def _commonest_width(rows: list[Row]) -> int:
    return max(Counter(map(len, rows)).items(), key=lambda item: (item[1], item[0]))[0]


def _is_title(row: Row, below: Row, width: int) -> bool:
    """Mostly words, and not as wide as the table. A row of data with cells missing is no title."""
    filled = [cell for cell in row if cell]
    if filled and is_number(filled[0]):
        return False
    above_a_header = not any(map(is_number, below))
    if row[0].startswith("#") or len(filled) <= 1 < width - 1:
        return above_a_header or len(row) not in (width, width + 1)
    wordy = sum(map(is_number, filled)) <= len(filled) / 2
    could_name_columns = len(row) >= width - 1 and len(filled) > 1
    return wordy and len(row) != width and (above_a_header or not could_name_columns)


def _is_header(row: Row, below: list[Row]) -> bool:
    numbers = [cell for cell in row if is_number(cell)]
    columns = [[other[k] for other in below if k < len(other) and other[k]] for k in range(len(row))]
    numeric = [sum(map(is_number, cells)) > len(cells) / 2 for cells in columns]
    word_above_numbers = any(cell and not is_number(cell) and n for cell, n in zip(row, numeric, strict=True))
    if not numbers:
        return word_above_numbers or not below or len(row) < _commonest_width(below)
    # Columns may be named by counting, as pandas does by default.
    counts = len(numbers) > 1 and all(map(str.isdecimal, numbers))
    counts = counts and all(int(b) == int(a) + 1 for a, b in pairwise(numbers))
    never_whole = any(
        cells and not any(map(str.isdecimal, cells))
        for c, cells in zip(row, columns, strict=True)
        if c in numbers
    )
    return counts and (word_above_numbers or (numbers[0] in "01" and (len(numbers) > 4 or never_whole)))
