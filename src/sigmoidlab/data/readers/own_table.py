"""A user's table as samples to train on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sigmoidlab.config import settings
from sigmoidlab.data.labels import label_key
from sigmoidlab.data.readers.encoding import Places, encode, locate, read_labels
from sigmoidlab.data.readers.roles import decide_schema, has_id_name
from sigmoidlab.data.readers.table import Table
from sigmoidlab.data.readers.table_files import read_table
from sigmoidlab.data.schema import Schema, as_text, listed
from sigmoidlab.data.splits import TEST, TRAIN, Samples
from sigmoidlab.errors import UserError

_SCHEMA_KEYS = ("header", "decimal", "columns", "features", "label", "pixel_white")


def read_own_table(data: settings.Data, like: Schema | None) -> Samples:
    """`like` describes the data of a trained network, whose schema then holds."""
    header = like.get("header") if like and like.get("resumed") else data.header
    table = read_table(Path(str(data.path)), header, data.decimal, like)
    if like:
        schema, notes, places = like, list(table.notes), locate(table, like, True, data.label)
    else:
        schema, notes = decide_schema(table, data)
        roles = [column["role"] for column in schema["columns"]]
        inputs = tuple(k for k, role in enumerate(roles) if role in ("number", "category"))
        places = Places(inputs, roles.index("label"), None)
    stored = (column["name"] for column in schema.get("columns", ()) if column["role"] == "group")
    group = next(stored, None) if data.group is None else data.group
    found = _labelled(table, schema, places, None if group is None else table.named(group))

    first = found.labels[0]
    if header is None and not table.names and found.labels.count(first) == 1 < len(found.labels) / 30:
        raise UserError(
            f"Only the first row of {table.name} has the label {first!r}, so it may be a header. "
            "Give data.header=true or data.header=false"
        )
    if data.test_path:
        found = _with_test_part(
            found, read_table(Path(data.test_path), data.header, data.decimal, schema), schema, group
        )
    return replace(
        found,
        schema={key: schema[key] for key in _SCHEMA_KEYS if key in schema},
        notes=[*([as_text(schema)] if "columns" in schema else []), *notes, *found.notes],
        groups=None if found.groups is None else np.unique(found.groups, return_inverse=True)[1],
    )


def _labelled(table: Table, schema: Schema, places: Places, group: int | None) -> Samples:
    """The rows that have a label."""
    assert places.label is not None
    labels, rows, left_out = read_labels(table, places.label, schema.get("classes", ()))
    values, filled = encode(table, schema, places, rows if left_out else slice(None))
    cells = groups = None
    if len(schema["shape"]) > 1:
        values = values if values.dtype == np.uint8 else values.round().clip(0, 255).astype(np.uint8)
    elif len(schema.get("columns", ())) == table.width:
        # Ignored columns count too, so that leaving out a feature does not move the split.
        telling = [
            k
            for k, column in enumerate(schema["columns"])
            if column["role"] not in ("label", "id", "time") and not has_id_name(table, k)
        ]
        cells = np.column_stack([pd.factorize(table.columns[k])[0] for k in telling or places.inputs])[rows]
    if group is not None:
        codes, spellings = table.words(group)
        names = np.array([spelling.casefold() for spelling in spellings])[codes]
        groups = np.where(names == "", _alone(table), names)[rows]
    shaped = values.reshape(-1, *schema["shape"])
    return Samples(
        shaped, labels, notes=left_out + filled, names=table.lines[rows].tolist(), groups=groups, cells=cells
    )


def _with_test_part(train: Samples, table: Table, schema: Schema, group: str | int | None) -> Samples:
    if table.names and schema.get("label") and table.find(schema["label"]) is None:
        raise UserError(f"{table.name} has no {schema['label']!r} to test on. Give it to sigmoidlab predict.")
    schema = schema | {"classes": sorted(set(train.labels))}
    at = None if group is None else table.find(str(group)) if table.names else table.named(group)
    test = _labelled(table, schema, locate(table, schema, labelled=True), at)
    known = set(map(label_key, schema["classes"]))
    if unknown := sorted(name for name in set(test.labels) if label_key(name) not in known):
        raise UserError(
            f"{table.name} has classes that the training table lacks: {listed(unknown)}. "
            f"Remove those rows, or rename them to {listed(schema['classes'])}"
        )
    groups = _alone(table)[: len(test.labels)] if test.groups is None else test.groups
    return Samples(
        np.concatenate([train.values, test.values]),
        [*train.labels, *test.labels],
        np.repeat((TRAIN, TEST), (len(train.labels), len(test.labels))),
        notes=[*train.notes, *test.notes],
        names=[*train.names, *test.names],
        groups=None if train.groups is None else np.concatenate([train.groups, groups]),
    )


def _alone(table: Table) -> np.ndarray:
    """For each row, a group of its own."""
    return np.char.add(f"{Path(table.name).name[:20]}:", table.lines.astype(str))
