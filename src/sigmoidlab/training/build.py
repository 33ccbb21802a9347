"""From a description in plain values to a network, and back. Needs no Lightning.

A description is the `model` settings, with the `shape` of a sample and the number of `outputs`.
"""

import inspect
import io
import math
import zipfile
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import nn

from sigmoidlab.config.keys import Config
from sigmoidlab.config.settings import Target
from sigmoidlab.config.targets import construct, constructor
from sigmoidlab.data.dataset import Description
from sigmoidlab.errors import UserError
from sigmoidlab.models.autoencoder import Autoencoder
from sigmoidlab.models.dense import DenseNetwork
from sigmoidlab.models.logistic import LogisticRegression
from sigmoidlab.models.losses import Loss, choose_loss
from sigmoidlab.models.lstm import RowLSTM
from sigmoidlab.models.mlp import MLP
from sigmoidlab.runs.checkpoints import Checkpoint, load_checkpoint
from sigmoidlab.runs.trust import check_targets

MODELS = {"mlp": MLP, "logreg": LogisticRegression, "autoencoder": Autoencoder, "lstm": RowLSTM}
MOST_PARAMETERS = 500_000_000
# conf/model/mlp.yaml leaves these beside a `_target_` given on the command line.
_LEFT_BY_MLP = {"hidden": 128, "activation": "sigmoid", "dropout": 0.0, "first_weights": "xavier"}


def hyperparameters(config: Config, data: Description) -> Config:
    """The arguments of a run's `Classifier`."""
    network = {"shape": data["shape"], "outputs": len(data["classes"])} | config["model"]
    loss = config["loss"]
    if config["model"].get("name") == "autoencoder" and data["form"] == "table":
        if loss != "mse":
            raise UserError(f"loss={loss} needs targets from 0 to 1, and a table's are not. Use loss=mse.")
        loss = "linear_mse"
    return {"network": network, "loss": loss, "class_weight": data.get("class_weight")}


def loss_for(network: nn.Module, loss: Any, class_weight: Sequence[float] | None) -> Loss:
    loss = loss or getattr(network, "default_loss", "cross_entropy")
    if getattr(network, "has_one_output", False):
        if loss == "mse":
            raise UserError("loss=mse needs an output for each class. Give the baseline one_output=False.")
        loss = "cross_entropy" if loss == "bce" else loss  # for one output they are the same
    return choose_loss(loss).weighted(class_weight) if class_weight else choose_loss(loss)


def build_network(description: Config) -> nn.Module:
    arguments = dict(description)
    shape, outputs = tuple(arguments.pop("shape")), arguments.pop("outputs")
    name, path = arguments.pop("name", None), arguments.pop("_target_", None)
    offered = {"inputs": math.prod(shape), "outputs": outputs, "shape": shape}
    if path:
        check_targets({"model": description})
        bound = constructor(Target(path, arguments), nn.Module)
        named = inspect.signature(bound.func).parameters
        kept = {k: v for k, v in bound.keywords.items() if k in named or (k, v) not in _LEFT_BY_MLP.items()}
        return _checked(construct(partial(bound.func, *bound.args, **kept), **offered), path, shape, outputs)
    if name == "lstm" and (len(shape) == 1 or not arguments["hidden"]):
        raise UserError("model=lstm reads a picture's rows into a hidden state. Give both, or use model=mlp.")
    build = partial(construct, partial(MODELS[name], **arguments), **offered)
    with torch.device("meta"):  # sizes without memory
        count = sum(parameter.numel() for parameter in build().parameters())
    if count > MOST_PARAMETERS:
        raise UserError(f"The network would have over {MOST_PARAMETERS:,} parameters. Lower model.hidden.")
    return build()


def describe_network(network: nn.Module | Config) -> Config:
    """{"network": its description}.

    Empty for a user's module, which `load_from_checkpoint` must then be given.
    """
    if isinstance(network, dict):
        return {"network": network}
    for name, kind in MODELS.items():
        if type(network) is kind:
            ends = (
                {"shape": network.sizes[:1], "outputs": network.outputs}
                if isinstance(network, DenseNetwork)
                else {}
            )
            return {"network": {"name": name} | ends | network.arguments}  # type: ignore[operator]
    return {}


def layer_counts(network: nn.Module) -> list[tuple[str, int]]:
    """Each layer's description and its number of parameters."""
    if isinstance(network, DenseNetwork):
        return [
            (f"dense {w.in_features} -> {w.out_features}", w.weight.numel() + len(w.bias))
            for w in network.linears
        ]
    counts = [
        (f"{name} {type(layer).__name__}".strip(), sum(p.numel() for p in layer.parameters(False)))
        for name, layer in network.named_modules()
    ]
    return [(name, count) for name, count in counts if count]


def lightning_keys(config: Config, data: Description) -> Checkpoint:
    """What makes a run's checkpoint one of Lightning's too."""
    return {
        "pytorch-lightning_version": version("lightning"),
        "hyper_parameters": hyperparameters(config, data),
    }


def for_lightning(source: Any) -> Any:
    """A run's checkpoint gains `lightning_keys`, which format 1 lacks, in memory.

    Any other is left to Lightning.
    """
    if not (isinstance(source, str | PathLike) and zipfile.is_zipfile(source)):
        return source
    try:
        stored = load_checkpoint(Path(source))
    except UserError:  # not a run's
        return source
    torch.save(lightning_keys(stored["config"], stored["data"]) | stored, buffer := io.BytesIO())
    buffer.seek(0)
    return buffer


def _checked(network: nn.Module, path: str, shape: tuple[int, ...], outputs: int) -> nn.Module:
    contract = f"It must take {['batch', *shape]} and return logits {['batch', outputs]}.".replace("'", "")
    try:
        with torch.no_grad():
            got = network.eval()(torch.zeros(2, *shape)).shape
    except Exception as error:
        raise UserError(f"{path} failed on a batch: {error}\n{contract}") from None
    if got != (2, outputs):
        raise UserError(f"{path} returned {list(got)} for a batch of 2. {contract}")
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise UserError(f"{path} has no parameters to train. Give it a layer that has some.")
    return network.train()
