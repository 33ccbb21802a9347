"""A stored `_target_` names code to run, and the folder may be a stranger's.

So it is imported only if this user has given it on a command line before, or vouches for it now.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from sigmoidlab.config.keys import Config
from sigmoidlab.config.settings import Target
from sigmoidlab.errors import UserError

_KNOWN_BY_CLASS = ("model", "optimizer", "schedule")
_given_here: set[str] = set()  # in case the markers cannot be written


def remember_targets(config: Config) -> None:
    for _, identity in _targets(config):
        _given_here.add(identity)
        if marker := _marker(identity):
            with suppress(OSError):
                marker.parent.mkdir(parents=True, exist_ok=True)
                marker.touch()


def check_targets(config: Config) -> None:
    vouched = os.environ.get("SIGMOIDLAB_TRUST", "").split(",")
    unknown = [
        path
        for path, identity in _targets(config)
        if not (path in vouched or identity in _given_here or ((file := _marker(identity)) and file.exists()))
    ]
    if unknown:
        raise UserError(
            f"This run would import and call {', '.join(map(repr, dict.fromkeys(unknown)))}, "
            "which you have not "
            "trained with here. If you trust each and its arguments, list them in SIGMOIDLAB_TRUST, "
            "with commas."
        )


def _targets(node: Any, place: str = "") -> Iterator[tuple[str, str]]:
    """Each `_target_` at any depth, and what it is known by.

    Beside most classes the arguments count too, numbers aside: they can say what is read, or where results
    go.
    """
    if isinstance(node, dict):
        if (path := node.get("_target_")) is not None:
            arguments = {k: v for k, v in node.items() if k != "_target_" and type(v) not in (int, float)}
            yield str(path), str(path) if place in _KNOWN_BY_CLASS else repr(Target(str(path), arguments))
        for key, value in node.items():
            yield from _targets(value, f"{place}.{key}" if place else str(key))
    elif isinstance(node, list | tuple):
        for value in node:
            yield from _targets(value, f"{place}[]")


def _marker(identity: str) -> Path | None:
    """None for a user without a home, as in many containers."""
    with suppress(RuntimeError):
        if (folder := user_state_path("sigmoidlab")).is_absolute():
            return folder / "trusted" / hashlib.sha256(identity.encode()).hexdigest()
    return None
