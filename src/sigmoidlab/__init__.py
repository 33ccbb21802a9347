"""A lab for small neural networks. Each name is imported on first use, since torch takes seconds to load."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sigmoidlab.errors import UserError

if TYPE_CHECKING:
    from sigmoidlab.api import train
    from sigmoidlab.data.datamodule import DataModule
    from sigmoidlab.inference.model import load
    from sigmoidlab.models.autoencoder import Autoencoder
    from sigmoidlab.models.logistic import LogisticRegression
    from sigmoidlab.models.lstm import RowLSTM
    from sigmoidlab.models.mlp import MLP
    from sigmoidlab.training.classifier import Classifier
    from sigmoidlab.unsupervised.ica import ICA
    from sigmoidlab.unsupervised.lle import LLE

_MODULES = {
    "MLP": "models.mlp",
    "LogisticRegression": "models.logistic",
    "Autoencoder": "models.autoencoder",
    "RowLSTM": "models.lstm",
    "Classifier": "training.classifier",
    "DataModule": "data.datamodule",
    "train": "api",
    "load": "inference.model",
    "ICA": "unsupervised.ica",
    "LLE": "unsupervised.lle",
}
__all__ = [
    "ICA",
    "LLE",
    "MLP",
    "Autoencoder",
    "Classifier",
    "DataModule",
    "LogisticRegression",
    "RowLSTM",
    "UserError",
    "load",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sigmoidlab' has no attribute {name!r}")
    return getattr(import_module(f"sigmoidlab.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
