"""How a table's columns become a network's inputs. Training decides it, and the run stores it.

`schema["columns"]` has a dict for each column, with its `name` (without a header, its number) and `role`:

    number      one input. With a `range`, the values outside it are cut back to it
    category    an input for each of its `values`, of which the last may be OTHER
    label, group
    id, time, text, empty, ignored      left out
"""

import json
import math
import re
import shlex
from collections.abc import Sequence
from typing import Any

import numpy as np

Column = dict[str, Any]
Schema = dict[str, Any]

GAP, OTHER = "(empty)", "(other)"
_LEAST_SPREAD = 0.25  # of a category's input, so that a rare value does not become a huge number
_LISTED = 8


def used(schema: Schema) -> list[Column]:
    return [column for column in schema["columns"] if column["role"] in ("number", "category")]


def input_names(schema: Schema) -> list[str]:
    if "columns" not in schema:
        return [f"column {k}" for k in range(math.prod(schema["shape"]))]
    names = []
    for column in used(schema):
        name = column["name"] if isinstance(column["name"], str) else f"column {column['name']}"
        names += [f"{name}={value}" for value in column["values"]] if "values" in column else [name]
    return names


def input_limits(schema: Schema) -> np.ndarray:
    """[3, inputs]: the lowest and highest value of each, and the least spread by which it is scaled."""
    limits: list[Sequence[float]] = []
    for column in used(schema):
        bounds = column.get("range", (-np.inf, np.inf))
        limits += [(0, 1, _LEAST_SPREAD)] * len(column["values"]) if "values" in column else [(*bounds, 0)]
    return np.array(limits, np.float64).T


def as_text(schema: Schema) -> str:
    """A line for each role."""
    by_role: dict[str, list[str]] = {}
    for column in schema["columns"]:
        values = f" ({len(column['values'])})" if "values" in column else ""
        by_role.setdefault(column["role"], []).append(f"{column['name']}{values}")
    roles = sorted(by_role, key=lambda role: (role != "label", role not in ("number", "category"), role))
    lines = ["Columns:" if schema["header"] else "Columns, counted from 0, since there is no header:"]
    for role in roles:
        fate = "" if role in ("label", "number", "category") else ", left out"
        lines.append(f"  {role + fate:19}{listed(by_role[role], _LISTED if role == 'number' else 30)}")
    return "\n".join(lines)


def listed(names: Sequence[Any], most: int = _LISTED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def setting(key: str, value: str | int | list[str | int]) -> str:
    """An override, ready to paste into a shell."""

    def spelled(name: str | int) -> str:
        is_plain = isinstance(name, int) or re.fullmatch(r"[A-Za-z][\w.-]*", name, re.ASCII)
        return str(name) if is_plain else json.dumps(name, ensure_ascii=False)

    text = f"[{','.join(map(spelled, value))}]" if isinstance(value, list) else spelled(value)
    return shlex.quote(f"data.{key}={text}")
