"""How a table's text is laid out: its separator, its decimal mark, and where its header and data begin."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice, pairwise

from sigmoidlab.data.readers.cells import as_number, is_gap, is_number
from sigmoidlab.errors import UserError

SPACES = " "
_SEPARATORS = ("\t", ";", ",", "|", SPACES)
LINES_LOOKED_AT, _NUMBERS_LOOKED_AT = 60, 5_000

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    names: Row | None  # the header
    rows: list[Row]  # the first few of the data
    first_line: int  # of the data, from 1
    start: int  # where that line begins in the text
    notes: Row

    @property
    def width(self) -> int:
        return len(self.names) if self.names else _commonest_width(self.rows)

    def column(self, index: int) -> Row:
        return [row[index] for row in self.rows if index < len(row) and row[index]]


def find_layout(text: str, name: str, header: bool | None, known: Collection[str] = ()) -> Layout:
    """`known` are the names that the columns had in training, in lower case."""
    filled = (m for m in re.finditer(r"^.+$", text, re.MULTILINE) if m[0].strip(' \t,;|"'))
    lines = list(islice(filled, LINES_LOOKED_AT))
    if not lines:
        raise UserError(f"{name} is empty. Give a table with a row for each sample.")
    separator, rows = _best_reading([line[0] for line in lines])
    width = _commonest_width(rows)

    first = 0
    while first < len(rows) - 1 and _is_title(rows[first], rows[first + 1], width):
        first += 1
    if header is None:
        header = _is_header(rows[first], rows[first + 1 :]) or (
            len({cell.casefold() for cell in rows[first]}.intersection(known)) > max(1, len(known) / 2)
        )
    names, notes = None, []
    if header:
        names, first = [cell.lstrip("# ") or cell for cell in rows[first]], first + 1
        if first < len(rows) - 1 and _is_second_header(rows[first], rows[first + 1 :]):
            lower, first = rows[first], first + 1
            are_names = len(set(lower)) == width and all(cell[:1].isalpha() for cell in lower)
            is_better = are_names and (not all(names) or len("".join(lower)) > len("".join(names)))
            notes.append(f"There are two header rows. The {'lower' if is_better else 'upper'} has the names.")
            names = lower if is_better else names
        if len(names) == width + 1 and names[0] == "#":  # numpy's savetxt marks its header as a comment
            names = names[1:]
        elif len(names) == width - 1:  # R writes no name above its row names
            names = ["", *names]
        if first == len(rows):
            raise UserError(f"{name} has a header and no data. Add a row for each sample.")
        if len(names) < width:
            raise UserError(f"{name} has {len(names)} names above {width} columns. Name each column.")
    start = lines[first].start()
    return Layout(separator, names, rows[first:], text.count("\n", 0, start) + 1, start, notes)


def find_decimal_mark(text: str, layout: Layout, name: str, usual: str | None = None) -> str:
    """Numbers that can be read in only one way decide. Without any, training's `usual` mark does."""
    edge = r"\s" if layout.separator == SPACES else re.escape(layout.separator) + r"\n"
    marked = r"\d*[.,]\d[\d.,]*"
    bare = r"\d*\.\d+" if layout.separator == "," else marked
    before, after = r"[ +$€£-]*", r"(?:[eE][+-]?\d+)?[ %€]*"
    cell = re.compile(
        rf'(?<![^{edge}]) *(?:"{before}({marked}){after}"|{before}({bare}){after}) *(?![^{edge}])'
    )
    votes: Counter[str] = Counter()
    doubtful: dict[str, tuple[str, int]] = {}
    for found in islice(cell.finditer(text, layout.start), _NUMBERS_LOOKED_AT):
        number = found[1] or found[2]
        marks = [mark for mark in ".," if as_number(number, mark) is not None]
        if len(marks) == 1 or (found[2] and layout.separator == ","):
            votes[marks[0] if marks else "."] += 1
        elif marks:
            doubtful.setdefault("," if "," in number else ".", (number, found.start()))
    if votes:
        return votes.most_common(1)[0][0]
    if usual or not doubtful:
        return usual or "."
    # Where semicolons are usual, so are decimal commas, and 1.261 for a thousand and more beside 873.
    if layout.separator == ";" and "," in doubtful:
        return ","
    if "," not in doubtful and not (layout.separator == ";" and _mixes_whole_and_pointed(text, layout)):
        return "."
    number, place = doubtful.get(",") or doubtful["."]
    line = text.count("\n", 0, place) + 1
    raise UserError(
        f"{name}, row {line}: the mark in {number} may be for decimals or thousands. Name the decimal mark: "
        "data.decimal=point or data.decimal=comma (in other commands, --decimal)."
    )


def _mixes_whole_and_pointed(text: str, layout: Layout) -> bool:
    rows = [_cells(line, layout.separator) for line in text[layout.start :].splitlines()]
    columns = (
        [cell.lstrip("+-") for cell in cells if is_number(cell)] for cells in _columns(rows, layout.width)
    )
    return any(0 < sum(map(str.isdecimal, cells)) < len(cells) for cells in columns)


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
    columns = _columns(below, len(row))
    word_above_numbers = any(_is_word_above_numbers(*pair) for pair in zip(row, columns, strict=True))
    # In a column of categories, a name is the one word that never comes again.
    is_new = [
        cell not in cells
        for cell, cells in zip(row, columns, strict=True)
        if len(set(cells)) < len(cells) / 2 and not is_number(cell) and not is_gap(cell)
    ]
    is_name = word_above_numbers or (sum(is_new) > 0.7 * len(is_new))
    if not numbers:
        return is_name or not below or len(row) < _commonest_width(below)
    # Columns may be named by counting, as pandas does by default, or by years or wavelengths.
    values = [float(cell.replace(",", ".")) for cell in numbers]
    steps = {round(b - a, 6) for a, b in pairwise(values)}
    if len(steps) == 1 and 0 not in steps and (len(numbers) > 5 or (is_name and len(numbers) > 3)):
        return True
    never_whole = any(
        cells and not any(map(str.isdecimal, cells))
        for cell, cells in zip(row, columns, strict=True)
        if cell.isdecimal()
    )
    counts = steps == {1} and all(map(str.isdecimal, numbers))
    return counts and (word_above_numbers or (values[0] <= 1 and (len(numbers) > 4 or never_whole)))


def _is_second_header(row: Row, below: list[Row]) -> bool:
    """Further names, or units."""
    pairs = zip(row, _columns(below, len(row)), strict=True)
    return not any(map(is_number, row)) and any(_is_word_above_numbers(*pair) for pair in pairs)


def _is_word_above_numbers(cell: str, cells: Row) -> bool:
    return not is_gap(cell) and not is_number(cell) and sum(map(is_number, cells)) > len(cells) / 2


def _columns(rows: list[Row], width: int) -> list[Row]:
    return [[row[k] for row in rows if k < len(row) and not is_gap(row[k])] for k in range(width)]
