"""A lab for small neural networks. Each name is imported on first use, since torch takes seconds to load."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sigmoidlab.errors import UserError

if TYPE_CHECKING:
    from sigmoidlab.api import train
    from sigmoidlab.inference.model import load
    from sigmoidlab.unsupervised.ica import ICA
    from sigmoidlab.unsupervised.lle import LLE

__all__ = ["ICA", "LLE", "UserError", "load", "train"]

_MODULES = {"ICA": "unsupervised.ica", "LLE": "unsupervised.lle", "load": "inference.model", "train": "api"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sigmoidlab' has no attribute {name!r}")
    return getattr(import_module(f"sigmoidlab.{_MODULES[name]}"), name)
