"""Within one command, the data that chose the recipe is the data that is trained on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_open: list[dict[Any, Any]] = []


@contextmanager
def reading_once() -> Iterator[None]:
    _open.append({})
    try:
        yield
    finally:
        _open.pop()


def current() -> dict[Any, Any]:
    """Outside a command nothing is kept, since a file may change between two calls."""
    return _open[-1] if _open else {}
