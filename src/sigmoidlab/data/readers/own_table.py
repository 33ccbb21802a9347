"""A user's table as samples to train on."""

from pathlib import Path

import numpy as np

from sigmoidlab.config import settings
from sigmoidlab.data.readers.encoding import Places, encode, locate, open_for, read_labels
from sigmoidlab.data.readers.roles import decide_schema
from sigmoidlab.data.readers.table import Table
from sigmoidlab.data.schema import Schema, as_text
from sigmoidlab.data.splits import TEST, TRAIN, Samples
from sigmoidlab.errors import UserError

_SCHEMA_KEYS = ("header", "columns", "features", "label", "pixel_white")


def read_own_table(data: settings.Data, like: Schema | None) -> Samples:
    """`like` describes the data of a trained network, whose schema then holds."""
    header = like.get("header") if like and like.get("resumed") else data.header
    table = open_for(like or {}, Path(str(data.path)), data.decimal, header)
    if like:
        schema, notes, places = like, list(table.notes), locate(table, like, True, data.label)
    else:
        schema, notes = decide_schema(table, data)
        roles = [column["role"] for column in schema["columns"]]
        inputs = tuple(k for k, role in enumerate(roles) if role in ("number", "category"))
        places = Places(inputs, roles.index("label"), None)
    parts = [_labelled(table, schema, places, data, notes)]
    if (
        header is None
        and not table.names
        and parts[0][1].count(first := parts[0][1][0]) == 1 < len(table.lines) / 30
    ):
        raise UserError(
            f"Only the first row of {table.name} has the label {first!r}, so it may be a header. "
            "Give data.header=true or data.header=false"
        )
    if data.test_path:
        known = schema | {"classes": sorted(set(parts[0][1]))}
        test = open_for(schema, Path(data.test_path), data.decimal, data.header)
        if test.names and schema.get("label") and test.find(schema["label"]) is None:
            raise UserError(
                f"{test.name} has no {schema['label']!r} to test on. Give it to sigmoidlab predict."
            )
        parts.append(_labelled(test, known, locate(test, known, labelled=True), data, notes))

    values, labels, lines, groups = zip(*parts, strict=True)
    whole = np.concatenate(values) if data.test_path else values[0]
    if len(schema["shape"]) > 1 and whole.dtype != np.uint8:
        whole = whole.round().clip(0, 255).astype(np.uint8)
    return Samples(
        whole.reshape(-1, *schema["shape"]),
        [label for own in labels for label in own],
        np.repeat((TRAIN, TEST)[: len(parts)], list(map(len, labels))),
        {key: schema[key] for key in _SCHEMA_KEYS if key in schema},
        [as_text(schema), *notes] if "columns" in schema else notes,
        np.concatenate(lines).tolist(),
        None if data.group is None else np.unique(np.concatenate(groups), return_inverse=True)[1],
    )


def _labelled(
    table: Table, schema: Schema, places: Places, data: settings.Data, notes: list[str]
) -> tuple[np.ndarray, list[str], np.ndarray, np.ndarray | None]:
    """The values, labels, lines and groups of the rows that have a label. Adds to `notes`."""
    assert places.label is not None
    labels, rows, left_out = read_labels(table, places.label, schema.get("classes", ()))
    values, filled = encode(table, schema, places)
    notes += left_out + filled
    groups = None
    if data.group is not None:
        codes, spellings = table.words(table.named(data.group))
        own = [f"{table.name}:{line}" for line in table.lines]  # a row without a group is one of its own
        groups = np.where((named := np.array(spellings)[codes]) == "", own, np.char.lower(named))[rows]
    return values if len(rows) == len(values) else values[rows], labels, table.lines[rows], groups
