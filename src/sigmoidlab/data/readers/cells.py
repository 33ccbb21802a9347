"""What one cell of a table says: a number, a word, or nothing."""

import math
import re
import unicodedata
from collections.abc import Sequence

# These mean a gap wherever they stand. The others do so only among numbers: `-` may face `+` as a class.
GAPS = {"", "?", "nan", "null", "n/a", "#n/a", "<na>", "nat"}
_GAPS_AMONG_NUMBERS = GAPS | {"na", "none", "missing", "unknown", "-", "--", ".", "#div/0!", "#value!"}
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d+|\.)?|[.,]\d+)([eE][+-]?\d+)?")
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([, ']\d{3})+(\.\d+)?")
_SWAPPED_MARKS = str.maketrans(",.", ".,")
_TIDIED = str.maketrans("−", "-", "$€£¥%")
_WITH_UNIT = re.compile(r"([+-]?[\d.,]+) ?([^\W\d][\w/]*|°[CF]?)")


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def is_gap(cell: str) -> bool:
    return cell.casefold() in _GAPS_AMONG_NUMBERS


def as_numbers(cells: Sequence[object], decimal: str) -> list[float | None]:
    """Of one column's cells. A unit that all its words share, as in 39 mm, is passed over."""
    numbers = [as_number(cell, decimal) for cell in cells]
    words = {k: _WITH_UNIT.fullmatch(str(cells[k]).strip()) for k, n in enumerate(numbers) if n is None}
    if len({found and found[2] for found in words.values()}) == 1 and len(words) > len(cells) / 2:
        for k, found in words.items():
            numbers[k] = as_number(found[1], decimal) if found else None
    return numbers


def as_number(cell: object, decimal: str) -> float | None:
    """NaN for a gap, and None for a word. Currency signs, % and marks between thousands are passed over."""
    if isinstance(cell, int | float):
        return float(cell)
    text = unicodedata.normalize("NFKC", str(cell)).translate(_TIDIED).strip().casefold()
    marked = text.translate(_SWAPPED_MARKS) if decimal == "," else text
    if _PLAIN.fullmatch(marked):
        return float(marked)
    if _THOUSANDS.fullmatch(marked):
        return float(re.sub("[, ']", "", marked))
    return math.nan if text in _GAPS_AMONG_NUMBERS else {"true": 1.0, "false": 0.0}.get(text)
