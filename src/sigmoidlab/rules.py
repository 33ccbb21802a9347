"""Rules for a setting's value, and the check that words their refusals."""

import math
from collections.abc import Callable
from dataclasses import field, fields
from difflib import get_close_matches
from typing import Any, NamedTuple, TypeVar

from sigmoidlab.errors import UserError

Section = TypeVar("Section")


class Rule(NamedTuple):
    wanted: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.wanted} or {other.wanted}", lambda v: self.accepts(v) or other.accepts(v))


def one_of(*choices: Any) -> Rule:
    wanted = ", ".join("null" if choice is None else str(choice) for choice in choices)
    return Rule(wanted, lambda v: any(type(v) is type(choice) and v == choice for choice in choices))


def list_of(rule: Rule, wanted: str, length: int | None = None) -> Rule:
    return Rule(wanted, lambda v: type(v) is tuple and length in (None, len(v)) and all(map(rule.accepts, v)))


def number(wanted: str, accepts: Callable[[float], bool]) -> Rule:
    return Rule(wanted, lambda v: type(v) in (int, float) and math.isfinite(v) and accepts(v))


NULL = one_of(None)
FLAG = Rule("true or false", lambda v: type(v) is bool)
TEXT = Rule("text", lambda v: type(v) is str and v != "")
LINE = Rule("one line of text", lambda v: type(v) is str and v.isprintable())
COUNT = Rule("a whole number above 0", lambda v: type(v) is int and v > 0)
INDEX = Rule("a whole number from 0", lambda v: type(v) is int and v >= 0)
POSITIVE = number("a number above 0", lambda v: v > 0)
NOT_NEGATIVE = number("a number from 0", lambda v: v >= 0)
BELOW_ONE = number("a number from 0 to below 1", lambda v: 0 <= v < 1)
SHARE = number("a share of at most 1.0", lambda v: 0 < v <= 1)


def setting(rule: Rule, default: Any = None) -> Any:
    """A checked field. `default` serves a config that lacks the key; users' defaults are in conf/."""
    return field(default=default, metadata={"rule": rule})


def checked(kind: Callable[..., Section], prefix: str, values: dict[str, Any], **parts: Any) -> Section:
    """Builds the dataclass `kind` from `values`, each of which must pass its field's rule."""
    known = {f.name: f for f in fields(kind) if "rule" in f.metadata}  # type: ignore[arg-type]
    for key in values.keys() - known.keys():
        raise unknown_setting(f"{prefix}{key}", [prefix + name for name in known])
    for name, spec in known.items():
        value = values.get(name, spec.default)
        parts[name] = tuple(value) if isinstance(value, list) else value
        if not spec.metadata["rule"].accepts(parts[name]):
            raise UserError(f"{prefix}{name}={value} is not allowed. Give {spec.metadata['rule'].wanted}.")
    return kind(**parts)


def unknown_setting(key: str, known: list[str]) -> UserError:
    close = get_close_matches(key, known, n=1, cutoff=0.8)
    remedy = f"Did you mean {close[0]}?" if close else "--help lists the settings."
    return UserError(f"{key} is not a setting that this run supports. {remedy}")
