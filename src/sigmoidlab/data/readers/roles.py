"""Deciding, once, what each of a table's columns is. Where two readings are plausible, it stops."""

import math
import re
from collections import Counter

import numpy as np

from sigmoidlab.config import settings
from sigmoidlab.data.labels import spelling_key
from sigmoidlab.data.readers.cells import is_number
from sigmoidlab.data.readers.leaks import check_label_is_hidden, check_none_counts_sorted_rows
from sigmoidlab.data.readers.table import Table
from sigmoidlab.data.schema import GAP, OTHER, Column, Schema, listed, setting, used
from sigmoidlab.errors import UserError

_LABEL_NAMES = ("label", "labels", "class", "target")
_OUTCOME_NAME = re.compile(
    r"y|outcome|result|survived|diagnosis|churn|status|grade|severity|quality", re.IGNORECASE
)
# These two are matched with a name's words in lower case, as in "customer no".
_ID_NAME = re.compile(
    r"#|index|unnamed 0|row( ?(number|names?))?|no|uuid|subject|patient|participant|(.* )?id|id .*"
    r"|(user|patient|customer|client|subject|sample|record|order|item|row)id"
)
_SERIAL_NAME = re.compile(r"sample|record|case|.* (no|nr|num|number|code|key)")
_TIME_NAME = re.compile(r"\b(time(stamp)?s?|date(time)?|epoch|unix|ts)\b| at$")
_TIME = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?:\d\d"
    r"|\d\d?[ -][A-Za-z]{3,9}[ -]\d\d+|[A-Za-z]{3,9} \d\d?, \d{4})([ T:].*)?"
)
_MOST_VALUES = 100  # of a category; the rest are OTHER
_FEW_VALUES = 12
_WILD = 50  # times the width of the bulk of a column's values
_NINES = 10.0 ** np.arange(3, 10) - 1  # which often stand for a gap
_SMALLEST_PICTURE = 64  # pixels


def decide_schema(table: Table, data: settings.Data) -> tuple[Schema, list[str]]:
    """The schema, and notes on it."""
    given = {
        key: table.all_named(getattr(data, key)) for key in ("ignore", "categorical", "features", "group")
    }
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
    if data.label is None:
        notes.append(f"The label is column {table.title(label)!r}. data.label= names another.")
    schema: Schema = {"header": bool(table.names), "decimal": table.decimal, "columns": columns}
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
    guessed = [k for k in inputs if k not in given["features"]]
    check_label_is_hidden(table, label, guessed, data)
    numbers = [k for k in guessed if columns[k]["role"] == "number"]
    if len(inputs) > 1:
        check_none_counts_sorted_rows(table, label, numbers, data)
    wild = [cell for k in numbers for cell in _tame(table, k, columns[k])]
    if wild:
        notes.append(f"Far out of range, and so cut back to the others' range: {listed(wild, 5)}.")
    if wild or any(column["role"] in ("id", "time", "text") for column in columns):
        notes.append("data.features= keeps a column as it is.")
    for column in (column for column in columns if column.pop("repeats", False)):
        notes.append(
            f"{column['name']} repeats. To keep each on one side: {setting('group', column['name'])}"
        )
    return schema | {"shape": [sum(len(column.get("values", "1")) for column in used(schema))]}, notes


def has_id_name(table: Table, column: int) -> bool:
    return bool(table.names) and bool(
        _ID_NAME.fullmatch(name := _in_words(table, column)) or not (column or name)
    )


def numbers_the_rows(values: np.ndarray, is_first: bool) -> bool:
    """Whole numbers that count down the first column, or that repeat far less than chance would have them."""
    values = values[values == values]
    span = float(values.max()) - float(values.min()) + 1 if len(values) > 2 else 0
    if span < 0.9 * len(values) or not span or (values % 1).any():
        return False
    steps = np.diff(values.astype(np.float64))
    if is_first and (steps > 0).all() and span <= len(values) * (2 if len(values) >= 10 else 1):
        return True
    expected_repeats = len(values) + span * math.expm1(-len(values) / span)
    return expected_repeats > 10 and len(values) - len(np.unique(values)) < expected_repeats / 10


def _in_words(table: Table, column: int) -> str:
    name = re.sub("(?<=[a-z])(?=[A-Z])", " ", table.names[column] if table.names else "")
    return " ".join(re.findall(r"[^\W_]+|#", name.lower()))


def _named_label(table: Table, label: str | int | None) -> int | None:
    if label is None:
        found = next((k for k in map(table.find, _LABEL_NAMES) if k is not None), None)
        # A passenger's class is no label.
        is_rivalled = found not in (None, table.width - 1) and any(
            map(_OUTCOME_NAME.fullmatch, table.names or ())
        )
        return None if is_rivalled and found == table.find("class") else found
    return table.named(label)


def _role(table: Table, k: int, is_wanted: bool, is_categorical: bool) -> Column:
    if is_categorical:
        return _category(table, k)[0]
    values, words = table.parsed(k)
    filled = int((values == values).sum())
    if not filled:  # words such as NA and None are gaps only among numbers
        category = _category(table, k)[0]
        return category if len(set(category["values"]) - {GAP, OTHER}) > 1 else {"role": "empty"}
    name = _in_words(table, k)
    is_named = has_id_name(table, k) or _SERIAL_NAME.fullmatch(name)
    if is_named and not is_wanted and (len(words) or not (values[values == values] % 1).any()):
        distinct = len(table.words(k)[1])
        if distinct > 0.9 * filled or (distinct > _FEW_VALUES and has_id_name(table, k)):
            return {"role": "id", "repeats": distinct < filled / 2}
    if not len(words):
        # Unix times in seconds or finer, and dates like 20240131.
        is_time = _TIME_NAME.search(name) and np.nanmin(values) > 1.9e7
        role = "time" if is_time else "id" if numbers_the_rows(values, k == 0) else "number"
        return {"role": "number" if is_wanted else role}

    category, share = _category(table, k)
    spellings = Counter(str(cell).strip() for cell in table.columns[k][words[:10_000]])
    # Like 0, 1, 2+
    is_graded = len(category["values"]) <= _FEW_VALUES and share > 0.9 and min(spellings.values()) > 1
    if not is_graded and (len(words) < filled / 10 or (len(words) < filled / 2 and len(spellings) <= 3)):
        title = table.title(k)
        table.numbers(
            k,
            f"Mend the cell or remove its row. For a column of words, "
            f"give {setting('categorical', [title])} or {setting('ignore', [title])}.",
        )
    if is_wanted or is_graded:
        return category
    if sum(count for word, count in spellings.items() if _TIME.fullmatch(word)) > 0.9 * spellings.total():
        return {"role": "time"}
    if share > 0.5:
        return category
    if all(map(is_number, spellings)):  # with the other decimal mark
        table.numbers(k)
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
        words += [
            k for k, count in ends.items() if count <= (2 if words == kept[:1] else _FEW_VALUES) or not words
        ]
    words += [
        k
        for k in kept
        if k not in words
        and _OUTCOME_NAME.fullmatch(str(table.title(k)))
        and len(table.words(k)[1]) <= _FEW_VALUES
    ]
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


def _tame(table: Table, k: int, column: Column) -> list[str]:
    """Names a few wild cells, such as 999999 for a gap, and gives their column the others' `range`."""
    values = table.numbers(k).astype(np.float64)
    distinct = np.unique(values[values == values])  # so that neither a sentinel nor many zeros count as bulk
    if len(distinct) < 3:
        return []
    outer = math.ceil(0.1 * (len(distinct) - 1))
    low, high = distinct[outer], distinct[-1 - outer]
    distance = np.maximum(low - distinct, distinct - high) / max(high - low, np.diff(distinct).min())
    is_wild = distance > np.where(np.isin(np.abs(distinct), _NINES), _WILD / 10, _WILD)
    tame = distinct[~is_wild]
    rows = np.flatnonzero((values < tame[0]) | (values > tame[-1]))
    # Many different large values are a heavy tail, and may be the very signal.
    if not 0 < is_wild.sum() <= 3 + len(values) / 500 or len(rows) > len(values) / 4:
        return []
    column["range"] = [float(tame[0]), float(tame[-1])]
    return [f"{values[row]:g} in row {table.lines[row]} of {table.title(k)!r}" for row in rows.tolist()]
