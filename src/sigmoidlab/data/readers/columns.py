"""Which of a table's columns is the label, which are features, and which only number the rows."""

import math
import shlex
from collections import Counter
from typing import Any

import numpy as np

from sigmoidlab.data.readers.table import Table
from sigmoidlab.data.splits import Samples
from sigmoidlab.errors import UserError

_LABEL_NAMES = ("label", "labels", "class", "target")
_INDEX_NAMES = {"", "#", "id", "index", "unnamed: 0"}
_SMALLEST_PICTURE = 64  # pixels


def training_samples(table: Table, label: str | int | None) -> Samples:
    at = _named_label(table, label)
    texts = [k for k in range(table.width) if not _is_named_index(table, k) and table.is_text(k)]
    if at is None and len(texts) > 1:
        listed = ", ".join(f"{table.title(k)} (as in {table.layout.column(k)[-1][:20]!r})" for k in texts[:5])
        raise UserError(
            f"{table.name} has text in columns {listed}. Only the label may be text: "
            "remove the others, or save them as plain numbers."
        )
    if at is None and texts:
        at = texts[0]
    table.read(as_text=[] if at is None else [at])
    columns, notes = _without_index(
        table, [k for k in range(table.width) if k != at], 1 if at is not None else 2
    )
    if at is None:
        at = _numeric_label(table, columns)
        columns.remove(at)
    if not columns:
        raise UserError(f"{table.name} has only one column. Give features and a label, separated by commas.")
    if label is None:
        notes.append(f"The label is column {table.title(at)}. data.label= names another.")

    values = table.numbers(columns)
    side = math.isqrt(len(columns))
    square = side * side == len(columns) >= _SMALLEST_PICTURE
    if (
        square
        and values.min() >= 0
        and 127 < values.max() <= 255
        and (values.dtype == np.uint8 or not (values % 1).any())
    ):
        values = values.astype(np.uint8, copy=False).reshape(-1, 1, side, side)
    else:
        values = values.astype(np.float64, copy=False)
        if square:
            notes.append("Read as a table. To read the rows as pictures, save whole pixels from 0 to 255.")
    described: dict[str, Any] = {"label_at": sum(k < at for k in columns)}
    if table.names:
        described |= {"features": [table.names[k] for k in columns], "label": table.names[at]}
        for name in described["features"]:
            table.find(name)  # predict must be able to tell them apart
    return Samples(values, table.labels(at), schema=described, notes=notes)


def model_inputs(
    table: Table, data: dict[str, Any], labelled: bool, label: str | int | None = None
) -> Samples:
    """The columns that a network was trained on: by name where both sides have names, else by position."""
    at = _named_label(table, label)
    if label is None and table.names and "label" in data and table.find(data["label"]) is not None:
        at = table.find(data["label"])
    table.read(as_text=[] if at is None else [at])

    count = math.prod(data["shape"])
    found = [table.find(name) for name in data.get("features", ())] if table.names else []
    if found and (data["form"] == "table" or any(k is not None for k in found)):
        if missing := [name for name, k in zip(data["features"], found, strict=True) if k is None]:
            raise UserError(
                f"{table.name} lacks columns that the network needs: {', '.join(missing[:10])}. Add them."
            )
        columns = [k for k in found if k is not None]
        others = [k for k in range(table.width) if k not in columns and not _is_named_index(table, k)]
        at = others[0] if at is None and len(others) == 1 else at
    else:
        needed = count + (labelled and at is None)
        columns, _ = _without_index(table, [k for k in range(table.width) if k != at], needed)
        if at is None and len(columns) == count + 1:
            at = columns[data["label_at"]] if "label_at" in data else _numeric_label(table, columns)
            columns.remove(at)
        if len(columns) != count:
            raise UserError(
                f"{table.name} has {len(columns)} features, and the network takes {count}. Check the file."
            )
    if labelled and at is None:
        raise UserError(f"{table.name} has no label column. Name it with --label.")
    return Samples(table.numbers(columns), table.labels(at) if labelled and at is not None else ())


def _named_label(table: Table, label: str | int | None) -> int | None:
    if label is None:
        return next((k for k in map(table.find, _LABEL_NAMES) if k is not None), None)
    return table.named(label)


def _numeric_label(table: Table, columns: list[int]) -> int:
    """The first or the last column, if just one of them holds a few whole numbers."""
    candidates = []
    for column in dict.fromkeys((columns[0], columns[-1])):
        values = table.numbers([column])[:, 0]
        counts = Counter(values.tolist())
        is_corner_pixel = len(columns) > _SMALLEST_PICTURE and counts[0] > 0.9 * len(values)
        if not (values % 1).any() and 1 < len(counts) <= max(2, len(values) / 4) and not is_corner_pixel:
            candidates.append(column)
    if len(candidates) != 1:
        example = shlex.quote(table.names[columns[-1]]) if table.names else -1
        raise UserError(
            f"It is not clear which column of {table.name} is the label. Name it or number it from 0, "
            f"as in data.label={example} (--label {example})."
        )
    return candidates[0]


def _without_index(table: Table, columns: list[int], needed: int) -> tuple[list[int], list[str]]:
    """Row numbers would give away the class in a sorted file."""
    columns = [k for k in columns if not (table.is_empty(k) and not (table.names and table.names[k]))]
    dropped: list[int] = []
    for k in columns:
        if len(columns) - len(dropped) > needed and (_is_named_index(table, k) or _counts_rows(table, k)):
            dropped.append(k)
    notes = [f"Left out column {table.title(k)}, which only identifies the rows." for k in dropped]
    return [k for k in columns if k not in dropped], notes


def _is_named_index(table: Table, column: int) -> bool:
    return bool(table.names) and (table.names or [])[column].casefold() in _INDEX_NAMES - (
        {""} if column else set()
    )


def _counts_rows(table: Table, column: int) -> bool:
    if column > 0 or (cells := table.frame[column]).dtype.kind not in "if" or len(cells) < 3:
        return False
    return cells.iloc[0] in (0, 1) and bool((np.diff(cells) == 1).all())
