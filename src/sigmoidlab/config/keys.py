"""Nested settings, addressed by the dotted keys of Hydra's overrides."""

import re
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from difflib import get_close_matches
from functools import reduce
from typing import Any

from sigmoidlab.errors import UserError

Config = dict[str, Any]


def flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def changed(config: Config, values: Config) -> Config:
    """A copy of `config` with `values` set."""
    config = deepcopy(config)
    for key, value in values.items():
        *sections, name = key.split(".")
        reduce(lambda node, section: node.setdefault(section, {}), sections, config)[name] = value
    return config


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def by_key(overrides: list[str]) -> dict[str, str]:
    """Without the rounding errors that Hydra's range() leaves in decimals."""
    pairs = (word.partition("=")[::2] for word in overrides)
    return {
        key.lstrip("+"): f"{float(v):.12g}" if re.fullmatch(r"\d+\.\d{13,}", v) else v for key, v in pairs
    }


def unknown_setting(key: str, known: Iterable[str]) -> UserError:
    close = get_close_matches(key, list(known), n=1, cutoff=0.8)
    remedy = f"Did you mean {close[0]}?" if close else "--help lists the settings."
    return UserError(f"{key} is not a setting that this run supports. {remedy}")
