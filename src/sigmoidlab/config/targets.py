"""Building the classes that a config names by `_target_`, with Hydra's `instantiate`."""

import inspect
from functools import partial
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from sigmoidlab.config.keys import Config
from sigmoidlab.config.settings import Target
from sigmoidlab.errors import UserError


def built(values: Config, **options: Any) -> Any:
    """`values`, with an object in place of each group that has a `_target_`."""
    if "${" in repr(values):  # Hydra would resolve it, and the config may be a stranger's
        raise UserError("An argument beside a _target_ holds the text ${. Remove it.")
    try:
        return instantiate(values, _convert_="all", **options)
    except InstantiationException as error:
        what, why = (str(text).partition("\n")[0] for text in (error, error.__cause__))
        raise UserError(
            f"{what.partition(', set env var')[0].rstrip(':')}: {why}\n"
            "Give module.Class and its arguments, with the module installed or in the current folder."
        ) from None


def constructor(target: Target, base: type) -> partial[Any]:
    """The class, with its arguments bound."""
    bound = built({**target.arguments, "_target_": target.path}, _partial_=True)
    if not (isinstance(bound.func, type) and issubclass(bound.func, base)):
        raise UserError(f"_target_={target.path} is not a subclass of {base.__name__}. Name one that is.")
    return partial(bound.func, *bound.args, **bound.keywords)


def construct(bound: partial[Any], *arguments: Any, **offered: Any) -> Any:
    """The class also gets those `offered` arguments that it names and has not been given."""
    named = inspect.signature(bound.func).parameters.keys() - bound.keywords.keys()
    try:
        return bound(*arguments, **{key: value for key, value in offered.items() if key in named})
    except Exception as error:
        raise UserError(f"{bound.func.__name__} could not be built from {bound.keywords}: {error}") from None
