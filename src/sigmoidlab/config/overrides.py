"""Python's values, spelled as the overrides that Hydra reads back unchanged."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from sigmoidlab.config.arguments import for_hydra
from sigmoidlab.config.keys import flatten
from sigmoidlab.errors import UserError

# A nested dict cannot hold both data: csv and data: {path: ...}, so there the name makes the choice.
_CHOICES = {f"{group}.name": group for group in ("data", "model", "optimizer", "schedule")}
_NOT_TEXT = ("null", "true", "false", "inf", "nan")


def as_overrides(settings: Mapping[str, Any]) -> list[str]:
    return [f"{_CHOICES.get(key, key)}={_spelled(key, value)}" for key, value in flatten(settings)]


def as_sweep(grid: Mapping[str, Any]) -> list[str]:
    words = ["-m"]
    for key, values in flatten(grid):
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        if not (spellings := [_spelled(key, value) for value in values] if is_list else []):
            raise UserError(f"sweep= has {values!r} for {key}. Give a list of the values to try.")
        word = f"{_CHOICES.get(key, key)}={','.join(spellings)}"
        # Paths and columns' names would be quoted a second time, unless their key has ++.
        words.append(word if for_hydra([word]) == [word] else "++" + word.lstrip("+"))
    return words


def _spelled(key: str, value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's numbers and arrays
    if value is None:
        return "null"
    if isinstance(value, bool | int | float):
        return str(value).lower()
    if isinstance(value, list | tuple | range):
        return f"[{','.join(_spelled(key, item) for item in value)}]"
    if not isinstance(value, str | os.PathLike):
        raise UserError(f"{key} cannot be {value!r}. Give a number, text, a path, a bool, None or a list.")
    text = os.fspath(value)
    if re.fullmatch(r"[A-Za-z][\w./-]*", text, re.ASCII) and text.lower() not in _NOT_TEXT:
        return text  # which reads better on a leaderboard
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)  # or it would be interpolated
    return QuotedString(text, Quote.double).with_quotes()
