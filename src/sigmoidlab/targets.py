"""Building a class that a config names by `_target_`."""

import inspect
from pkgutil import resolve_name
from typing import Any

from sigmoidlab.errors import UserError
from sigmoidlab.settings import Config, Target


def find_class(target: Target, base: type) -> type:
    try:
        kind = resolve_name(target.path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"_target_={target.path} cannot be imported ({error}). "
            "Give module.Class, with the module installed or in the current folder."
        ) from None
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise UserError(f"_target_={target.path} is not a subclass of {base.__name__}. Name one that is.")
    return kind


def instantiate(target: Target, base: type, offered: Config, left_over: Config | None = None) -> Any:
    """The class gets the `offered` arguments that it names, and no `left_over` one that it does not."""
    kind = find_class(target, base)
    named = inspect.signature(kind).parameters
    arguments = {key: value for key, value in offered.items() if key in named}
    for key, value in target.arguments.items():
        if key in named or (key, value) not in (left_over or {}).items():
            arguments[key] = value
    try:
        return kind(**arguments)
    except Exception as error:
        raise UserError(f"{target.path} could not be built from {arguments}: {error}") from None
