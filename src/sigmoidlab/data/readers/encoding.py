"""Applying a schema to a table. Training, predict, evaluate and embed all come through here."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sigmoidlab.data.labels import spelling_key
from sigmoidlab.data.readers.cells import GAPS, is_gap, is_number
from sigmoidlab.data.readers.roles import has_id_name, numbers_the_rows
from sigmoidlab.data.readers.table import Table
from sigmoidlab.data.schema import GAP, OTHER, Column, Schema, listed, used
from sigmoidlab.errors import UserError

MOST_CELLS = 500_000_000


class Places(NamedTuple):
    """Where a table has the schema's columns."""

    inputs: tuple[int, ...]
    label: int | None
    id: int | None


def locate(table: Table, schema: Schema, labelled: bool = False, label: str | int | None = None) -> Places:
    """By name where both have names, else by position."""
    columns = _columns(schema)
    given = None if label is None else table.named(label)
    found = (
        {c["name"]: table.find(str(c["name"])) for c in columns}
        if schema.get("header") and table.names
        else {}
    )
    wanted = [column["name"] for column in used({"columns": columns})]
    if found and (len(schema["shape"]) == 1 or any(found[name] is not None for name in wanted)):
        found |= {name: name for name in found if isinstance(name, int) and name < table.width}  # unnamed
        if missing := [name for name in wanted if found[name] is None]:
            raise UserError(
                f"{table.name} lacks columns that the network needs: {listed(missing)}. Add them."
            )
        others = sorted(set(range(table.width)) - set(found.values()))
        ids = [found[c["name"]] for c in columns if c["role"] == "id" and isinstance(c["name"], str)]
        ids += [k for k in range(table.width) if has_id_name(table, k) and table.title(k) not in wanted]
        rest = [k for k in others if k not in ids]
        labels = [given, found.get(schema.get("label")), *(rest if len(rest) == 1 else ())]
        inputs = tuple(k for name in wanted if (k := found[name]) is not None)
        places = Places(inputs, *(next((k for k in ks if k is not None), None) for ks in (labels, ids)))
    else:
        places = _by_position(table, schema, labelled, given)
    if labelled and places.label is None:
        raise UserError(f"{table.name} has no label column. Add one, or name it with --label.")
    return places


def encode(
    table: Table, schema: Schema, places: Places, rows: np.ndarray | slice = slice(None)
) -> tuple[np.ndarray, list[str]]:
    """[rows, inputs], with NaN for what the scaling is to fill; and notes."""
    columns, count = used({"columns": _columns(schema)}), math.prod(schema["shape"])
    if len(table.lines) * count > MOST_CELLS:
        raise UserError(
            f"{table.name} would make over {MOST_CELLS:,} numbers. Use fewer rows, or data.ignore=."
        )
    inputs: list[np.ndarray] = []
    gaps, unseen = [], []
    for k, column in zip(places.inputs, columns, strict=True):
        if column["role"] == "number":
            inputs.append(values := table.numbers(k)[rows])
            gaps += [f"{table.title(k)} ({n:,})"] if (n := np.count_nonzero(values != values)) else []
        else:
            codes, new = _codes(table, k, column["values"])
            codes = codes[rows]
            inputs += [
                np.where(codes < 0, np.nan, codes == n) if new else codes == n
                for n in range(len(column["values"]))
            ]
            unseen += [f"{word[:20]!r} in {table.title(k)}" for word in new]
    notes = [f"Gaps take the training part's mean: {listed(gaps)}."] if gaps else []
    if unseen:
        notes.append(f"Warning: values that training never saw count as the average: {listed(unseen)}.")
    if len(schema["shape"]) == 1:
        return np.add(np.array(inputs, np.float64).T, 0.0, order="C"), notes  # -0.0 becomes 0.0
    if gaps:
        raise UserError(f"{table.name} has pictures with empty pixels, in {listed(gaps)}. Fill them.")
    if white := schema.get("pixel_white"):
        return (np.array(inputs).T * (255 / white)).round().clip(0, 255).astype(np.uint8), notes
    are_bytes = all(
        values.dtype.kind == "i" and 0 <= values.min() <= values.max() <= 255 for values in inputs
    )
    return np.array(inputs, np.uint8 if are_bytes else np.float64).T.copy(), notes


def read_labels(
    table: Table, column: int, classes: Sequence[str] = ()
) -> tuple[list[str], np.ndarray, list[str]]:
    """The labels, the rows that have one, and a note on the rest. One of the `classes` is never a gap."""
    cells = table.text(column)
    # numpy's savetxt writes 1 as 1.000000000000000000e+00.
    plain = {w: f"{float(w):g}" for w in set(cells) - set(classes) if re.fullmatch(r"-?\d\.\d+e[+-]\d\d", w)}
    cells = [plain.get(cell, cell) for cell in cells] if plain else cells
    spellings = set(cells)
    words = {word for word in spellings if not is_gap(word)}
    gaps = (
        spellings - words
        if words and all(map(is_number, words))
        else {w for w in spellings if w.casefold() in GAPS}
    )
    are_codes = (
        all(word.isupper() and len(word) > 1 for word in words) and min(map(len, words), default=0) == 2
    )
    if len(words) > 1 and not are_codes and cells.count("NA") < len(cells) / 5:
        gaps.add("NA")  # R's gap, unless it is common, or stands beside codes such as EU
    gaps -= set(classes)
    rows = np.flatnonzero([cell not in gaps for cell in cells])
    if not len(rows):
        raise UserError(
            f"{table.name} has nothing in its label column, {table.title(column)!r}. Name another."
        )
    left_out = len(cells) - len(rows)
    notes = [f"Left out {left_out:,} rows without a label, in {table.name}."] * bool(left_out)
    return [cell for cell in cells if cell not in gaps], rows, notes


def _codes(table: Table, k: int, values: list[str]) -> tuple[np.ndarray, list[str]]:
    """Each cell's index among a category's `values`, or -1; and the spellings that got -1."""
    index = {spelling_key("" if value == GAP else value): n for n, value in enumerate(values)}
    for word in ("none", "na"):  # pandas makes gaps of them, so a DataFrame has lost them
        if word in index:
            index.setdefault("", index[word])
    codes, spellings = table.words(k)
    known = [index.get(spelling_key(word), index.get(OTHER, -1)) for word in spellings]
    return np.array(known)[codes], [word for word, n in zip(spellings, known, strict=True) if n < 0]


def _columns(schema: Schema) -> list[Column]:
    """A network that was not trained on a table takes a column for each input."""
    return schema.get("columns") or [{"name": k, "role": "number"} for k in range(math.prod(schema["shape"]))]


def _by_position(table: Table, schema: Schema, labelled: bool, given: int | None) -> Places:
    """The table may lack its label or the columns that were left out, and may have an id in front."""
    whole = [column["role"] for column in _columns(schema)]
    bare = [role for role in whole if role in ("number", "category", "label")]
    orders = [whole, bare] if "label" in whole else [["label", *whole], [*whole, "label"]]
    unlabelled = [[role for role in order if role != "label"] for order in orders]
    orders = unlabelled if given is not None else orders if labelled else orders + unlabelled
    orders += [["id", *order] for order in orders if "id" not in order]
    present = [k for k in range(table.width) if k != given]
    filled = [k for k in present if not table.is_empty(k)]

    readings: dict[tuple[int, ...], Places] = {}
    for order in orders:
        for columns in (columns for columns in (present, filled) if len(columns) == len(order)):
            at = dict(zip(reversed(order), reversed(columns), strict=True))
            inputs = tuple(
                k for k, role in zip(columns, order, strict=True) if role in ("number", "category")
            )
            readings.setdefault(inputs, Places(inputs, at.get("label", given), at.get("id")))
    count = len(bare) - ("label" in bare)
    if not readings:
        raise UserError(
            f"{table.name} has {table.width} columns, and the network takes {count}. Check the file."
        )
    merits = {places: _merit(table, schema, places) for places in readings.values()}
    best = [places for places, merit in merits.items() if merit == max(merits.values())]
    if len(merits) > 1 and (max(merits.values()) <= 0 or (len(best) > 1 and len(schema["shape"]) == 1)):
        raise UserError(
            f"It is not clear which {count} of the {table.width} columns in {table.name} are the features. "
            "Give it the header of the training table, or only those columns."
        )
    return best[0]


def _merit(table: Table, schema: Schema, places: Places) -> float:
    """The evidence for a reading: an id column of ids, and a label column of the network's classes."""
    merit = 0.0
    if places.id is not None:
        values, words = table.parsed(places.id)
        is_distinct = len(table.words(places.id)[1]) == len(values)
        if has_id_name(table, places.id) or (is_distinct if len(words) else numbers_the_rows(values, True)):
            merit += 1
        else:
            merit += 0.1 if is_distinct and not (values % 1).any() else -2
    if places.label is not None:
        classes = set(map(spelling_key, schema.get("classes", ())))
        spellings = set(map(spelling_key, table.words(places.label)[1])) - {""}
        is_corner_pixel = spellings == {"0"} and len(schema["shape"]) > 1
        merit += 0.5 if is_corner_pixel else 1 if spellings <= classes else 0.2 if spellings & classes else -2
    return merit
