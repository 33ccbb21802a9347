"""What one cell of a table says: a number, a word, or nothing."""

import math
import re

# These mean a gap wherever they stand. The others do so only among numbers: `-` may face `+` as a class.
GAPS = {"", "?", "nan", "null", "n/a", "#n/a", "<na>", "nat"}
_GAPS_AMONG_NUMBERS = GAPS | {"na", "none", "missing", "unknown", "-", "--", ".", "#div/0!", "#value!"}
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d+|\.)?|[.,]\d+)([eE][+-]?\d+)?")
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([, ']\d{3})+(\.\d+)?")
SWAPPED_MARKS = str.maketrans(",.", ".,")
_TIDIED = str.maketrans("−\xa0\u202f", "-  ", "$€£¥%")


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def is_gap(cell: str) -> bool:
    return cell.casefold() in _GAPS_AMONG_NUMBERS


def as_number(cell: object, decimal: str) -> float | None:
    """NaN for a gap, and None for a word. Currency signs, % and marks between thousands are passed over."""
    if isinstance(cell, int | float):
        return float(cell)
    text = str(cell).translate(_TIDIED).strip().casefold()
    marked = text.translate(SWAPPED_MARKS) if decimal == "," else text
    if _PLAIN.fullmatch(marked):
        return float(marked)
    if THOUSANDS.fullmatch(marked):
        return float(re.sub("[, ']", "", marked))
    return math.nan if text in _GAPS_AMONG_NUMBERS else {"true": 1.0, "false": 0.0}.get(text)
