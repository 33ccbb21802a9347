"""Deciding, once, what each of a table's columns is. Where two readings are plausible, it stops."""

import math
import re
from collections import Counter

import numpy as np

from sigmoidlab.config import settings
from sigmoidlab.data.labels import spelling_key
from sigmoidlab.data.readers.table import Table
from sigmoidlab.data.schema import GAP, OTHER, Column, Schema, listed, setting, used
from sigmoidlab.errors import UserError

_LABEL_NAMES = ("label", "labels", "class", "target")
_ID_NAME = re.compile(
    r"(?i:#|id|index|unnamed: 0|row ?(number|names?)?|no\.|uuid|subject|patient|participant"
    r"|.*[ _.-]id|id[ _].*)|.*[a-z]I[dD]"
)
_TIME_NAME = re.compile(r"time|date|epoch|unix|_at$|^ts$", re.IGNORECASE)
_TIME = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?:\d\d"
    r"|\d\d?[ -][A-Za-z]{3,9}[ -]\d\d+|[A-Za-z]{3,9} \d\d?, \d{4})([ T:].*)?"
)
_MOST_VALUES = 100  # of a category; the rest are OTHER
_FEW_VALUES = 12
_WILD = 50  # times the width of the bulk of a column's values
_SMALLEST_PICTURE = 64  # pixels


def decide_schema(table: Table, data: settings.Data) -> tuple[Schema, list[str]]:
    """The schema, and notes on it."""
    given = {key: _named(table, getattr(data, key)) for key in ("ignore", "categorical", "features", "group")}
    fixed = dict.fromkeys(given["ignore"], "ignored") | dict.fromkeys(given["group"], "group")
    label = _named_label(table, data.label)
    fixed |= {} if label is None else {label: "label"}
    columns = [
        {"name": table.title(k)}
        | (
            {"role": fixed[k]}
            if k in fixed
            else _role(table, k, k in given["features"], k in given["categorical"])
        )
        for k in range(table.width)
    ]
    notes = list(table.notes)
    if label is None:
        label = _likely_label(table, columns)
        columns[label] = {"name": table.title(label), "role": "label"}
        notes.append(f"The label is column {table.title(label)!r}. data.label= names another.")
    schema: Schema = {"header": bool(table.names), "columns": columns}
    if not used(schema):
        _keep_the_only_feature(table, columns)
    inputs = [k for k, column in enumerate(columns) if column["role"] in ("number", "category")]
    if table.names:
        schema |= {"features": [table.names[k] for k in inputs], "label": table.names[label]}
        for name in filter(None, schema["features"]):
            table.find(name)  # predict must be able to tell them apart

    if picture := _as_picture(table, columns, inputs, data.form):
        side = math.isqrt(len(inputs))
        return schema | picture, [
            *notes,
            f"Each row is read as a picture of {side} by {side}. See data.form.",
        ]
    _check_label_is_hidden(table, label, [k for k in inputs if k not in given["features"]], data)
    wild = [cell for k in inputs if columns[k]["role"] == "number" for cell in _tame(table, k, columns[k])]
    if wild:
        notes.append(f"Far out of range, and so cut back to the others' range: {listed(wild, 5)}.")
    for column in (column for column in columns if column.pop("repeats", False)):
        notes.append(
            f"{column['name']} repeats. To keep each on one side: {setting('group', column['name'])}"
        )
    return schema | {"shape": [sum(len(column.get("values", "1")) for column in used(schema))]}, notes


def has_id_name(table: Table, column: int) -> bool:
    name = table.names[column] if table.names else None
    return name is not None and bool(_ID_NAME.fullmatch(name) or (column == 0 and not name))


def numbers_the_rows(values: np.ndarray, is_first: bool) -> bool:
    """Whole numbers that repeat far less than chance would have them, or that rise down the first column."""
    values = values[values == values]
    span = float(values.max()) - float(values.min()) + 1 if len(values) > 2 else 0
    if span < 0.9 * len(values) or not span or (values % 1).any():
        return False
    steps = np.diff(values.astype(np.float64))
    if is_first and ((steps == 1).all() or (len(values) >= 10 and (steps > 0).all())):
        return True
    expected_repeats = len(values) + span * math.expm1(-len(values) / span)
    return expected_repeats > 10 and len(values) - len(np.unique(values)) < expected_repeats / 10


def _named(table: Table, names: settings.Columns) -> set[int]:
    return {
        table.named(name) for name in (names if isinstance(names, tuple) else [names]) if name is not None
    }


def _named_label(table: Table, label: str | int | None) -> int | None:
    if label is None:
        return next((k for k in map(table.find, _LABEL_NAMES) if k is not None), None)
    return table.named(label)


def _role(table: Table, k: int, is_wanted: bool, is_categorical: bool) -> Column:
    if is_categorical:
        return _category(table, k)[0]
    values, words = table.parsed(k)
    filled, name = int((values == values).sum()), str(table.title(k))
    if not filled:  # words such as NA and None are gaps only among numbers
        category = _category(table, k)[0]
        return category if len(set(category["values"]) - {GAP, OTHER}) > 1 else {"role": "empty"}
    if has_id_name(table, k) and not is_wanted:
        return {"role": "id", "repeats": len(table.words(k)[1]) < filled / 2}
    if not len(words):
        # Unix times in seconds or finer, and dates like 20240131.
        is_time = _TIME_NAME.search(name) and np.nanmin(values) > 1.9e7
        role = "time" if is_time else "id" if numbers_the_rows(values, k == 0) else "number"
        return {"role": "number" if is_wanted else role}

    category, share = _category(table, k)
    spellings = Counter(str(cell).strip() for cell in table.columns[k][words[:10_000]])
    is_graded = (
        len(category["values"]) <= _FEW_VALUES and share > 0.9 and min(spellings.values()) > 1
    )  # 0, 1, 2+
    if not is_graded and (len(words) < filled / 10 or (len(words) < filled / 2 and len(spellings) <= 3)):
        title = table.title(k)
        table.numbers(
            k, f"Mend the cell, or give {setting('categorical', [title])} or {setting('ignore', [title])}."
        )
    if is_wanted:
        return category
    if sum(count for word, count in spellings.items() if _TIME.fullmatch(word)) > 0.9 * spellings.total():
        return {"role": "time"}
    if share > 0.5:
        return category
    are_names = len(spellings) == spellings.total() and not any(" " in word for word in spellings)
    return {"role": "id" if are_names and (k == 0 or filled == len(values)) else "text"}


def _category(table: Table, k: int) -> tuple[Column, float]:
    """Its commonest values come first. Also gives the share of the filled cells that they cover."""
    codes, spellings = table.words(k)
    counts: Counter[str] = Counter()
    shown: dict[str, str] = {}
    for spelling, count in zip(spellings, np.bincount(codes).tolist(), strict=True):
        counts[shown.setdefault(spelling_key(spelling), spelling.removesuffix(".0") or GAP)] += count
    least = 2 if len(codes) < 200 else 5
    ranked = sorted(counts, key=lambda value: (-counts[value], value))
    values = [value for value in ranked[:_MOST_VALUES] if counts[value] >= least]
    share = sum(counts[value] for value in values if value != GAP) / max(1, len(codes) - counts[GAP])
    return {"role": "category", "values": values + [OTHER] * (len(values) < len(ranked))}, share


def _likely_label(table: Table, columns: list[Column]) -> int:
    """The only column of words, or else the only end of the table that holds a few whole numbers."""
    kept = [k for k, column in enumerate(columns) if column["role"] in ("number", "category")]
    if not kept or table.width < 2:
        raise UserError(f"{table.name} needs features and a label. Check its separator, or give data.label=.")
    words = [k for k in kept if columns[k]["role"] == "category"]
    ends = {}
    for k in (k for k in (kept[0], kept[-1]) if k not in words):
        values = table.numbers(k)
        distinct = np.unique(values[values == values])
        is_corner_pixel = len(kept) > _SMALLEST_PICTURE and (values == 0).mean() > 0.9
        if 1 < len(distinct) <= max(2, len(values) / 4) and not (distinct % 1).any() and not is_corner_pixel:
            ends[k] = len(distinct)
    if words != kept[-1:]:
        words += [k for k, count in ends.items() if count == 2 or not words]
    if len(words) != 1:
        likely = sorted(words or kept[-1:], key=lambda k: (k != kept[-1], k))
        raise UserError(
            f"It is not clear which column of {table.name} is the label. Name it, or count it from 0:\n  "
            + "\n  ".join(setting("label", table.title(k)) for k in likely[:6])
        )
    return words[0]


def _keep_the_only_feature(table: Table, columns: list[Column]) -> None:
    """Hours from 1 to 20 look like an index, but a table has some feature."""
    counters = [k for k, c in enumerate(columns) if c["role"] == "id" and not len(table.parsed(k)[1])]
    if len(counters) != 1 or has_id_name(table, counters[0]):
        left = listed([f"{column['name']} ({column['role']})" for column in columns])
        raise UserError(
            f"{table.name} has no features, only {left}. Add some, or keep one by data.features=."
        )
    columns[counters[0]]["role"] = "number"


def _as_picture(table: Table, columns: list[Column], inputs: list[int], form: str | None) -> Schema | None:
    """A square number of columns of bytes, many of them bright, and each like the one above it."""
    side = math.isqrt(len(inputs))
    is_square = side * side == len(inputs) and all(columns[k]["role"] == "number" for k in inputs)
    if form == "table" or (not form and (not is_square or len(inputs) < _SMALLEST_PICTURE)):
        return None
    cells = [table.numbers(k) for k in inputs] if is_square else []
    if not cells or not all(own.min() >= 0 for own in cells):
        if form:
            raise UserError("data.form=picture needs a square number of columns, without gaps or negatives.")
        return None
    peak = max(float(own.max()) for own in cells)
    if form:
        return {"shape": [1, side, side], "pixel_white": 255 if 127 < peak <= 255 else peak or 1}
    some = np.stack([own[:: max(1, len(own) // 500)] for own in cells]).astype(np.float64)
    centred = some - some.mean(1, keepdims=True)
    is_smooth = (centred[side:] * centred[:-side]).mean() > 0.2 * centred.var()
    are_bytes = peak <= 255 and all(own.dtype.kind == "i" or not (own % 1).any() for own in cells)
    return {"shape": [1, side, side]} if are_bytes and is_smooth and (some > 127).mean() > 0.01 else None


def _check_label_is_hidden(table: Table, label: int, inputs: list[int], data: settings.Data) -> None:
    """Stops at a label that is one of several one-hot columns, or that another column repeats."""
    codes, classes = table.words(label)
    if len(codes) < 30 or len(classes) > len(codes) / 4:
        return
    firsts = np.unique(codes, return_index=True)[1]

    def is_flag(k: int) -> bool:
        return table.columns[k].dtype.kind != "O" and bool(np.isin(table.columns[k], (0, 1)).all())

    def repeats_it(cells: np.ndarray) -> bool:
        is_tied = (cells[:30] == cells[firsts[codes[:30]]]).all() and (cells == cells[firsts[codes]]).all()
        return bool(is_tied) and len(set(cells[firsts].tolist())) == len(classes) > 1

    telling = [k for k in inputs if repeats_it(table.columns[k])]
    if not telling and is_flag(label):
        total = table.columns[label].astype(np.int64)
        for step in (-1, 1):
            k = label + step
            while total.min() < 1 and k in inputs and is_flag(k) and (total + table.columns[k]).max() == 1:
                total, telling, k = total + table.columns[k], [*telling, k], k + step
        telling = sorted(telling) if total.min() == 1 else []
    if names := [table.title(k) for k in telling]:
        ignored = [table.title(k) for k in sorted(_named(table, data.ignore))]
        raise UserError(
            f"In {table.name}, the label {table.title(label)!r} is given away by column {listed(names, 30)}. "
            f"If they are one-hot classes, join them in one column. Or leave them out with\n  "
            f"{setting('ignore', ignored + names)}\ndata.features= keeps them."
        )


def _tame(table: Table, k: int, column: Column) -> list[str]:
    """Names a few wild cells, such as 999999 for a gap, and gives their column the others' `range`."""
    values = table.numbers(k).astype(np.float64)
    distinct = np.unique(values[values == values])  # so that neither a sentinel nor many zeros count as bulk
    if len(distinct) < 3:
        return []
    outer = math.ceil(0.1 * (len(distinct) - 1))
    low, high = distinct[outer], distinct[-1 - outer]
    reach = _WILD * max(high - low, np.diff(distinct).min())
    tame = distinct[(low - reach <= distinct) & (distinct <= high + reach)]
    rows = np.flatnonzero((values < tame[0]) | (values > tame[-1]))
    if not 0 < len(rows) <= max(1, len(values) / 10):
        return []
    column["range"] = [float(tame[0]), float(tame[-1])]
    return [f"{values[row]:g} in row {table.lines[row]} of {table.title(k)!r}" for row in rows.tolist()]
