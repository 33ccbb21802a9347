"""From the `model` settings to a network."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn

from sigmoidlab.errors import UserError
from sigmoidlab.nets.dense import Dense
from sigmoidlab.nets.losses import LINEAR_MSE, LOSSES, Loss
from sigmoidlab.nets.lstm import RowLSTM
from sigmoidlab.nets.network import Network
from sigmoidlab.nets.wrapped import Wrapped
from sigmoidlab.settings import Model, Settings
from sigmoidlab.targets import instantiate

MOST_PARAMETERS = 500_000_000
# conf/model/mlp.yaml leaves these beside a `_target_` given on the command line.
_LEFT_BY_MLP = {"name": "mlp", "hidden": 128, "activation": "sigmoid"}


def choose_loss(settings: Settings, shape: Sequence[int]) -> Loss:
    if not settings.reconstructs or len(shape) > 1:
        return LOSSES[settings.loss]
    if settings.loss != "mse":
        raise UserError(
            f"loss={settings.loss} needs targets from 0 to 1, and a table's are not. Use loss=mse."
        )
    return LINEAR_MSE


def build_network(
    settings: Settings,
    shape: Sequence[int],
    classes: int,
    seeds: Sequence[int],
    dtype: torch.dtype,
    device: torch.device,
) -> Network:
    model, inputs = settings.model, math.prod(shape)
    outputs = inputs if settings.reconstructs else classes
    if isinstance(model, Model):
        sizes = [inputs, *model.hidden_sizes, outputs]
        count = sum(a * b + b if settings.is_dense else 4 * (a + b) * b for a, b in pairwise(sizes))
        if count > MOST_PARAMETERS:
            raise UserError(
                f"The network would have over {MOST_PARAMETERS:,} parameters. Lower model.hidden."
            )
        if settings.is_dense:
            return Dense(sizes, model.activation, seeds, dtype, device, classifies=not settings.reconstructs)
        if len(shape) == 1 or not model.hidden_sizes:
            raise UserError(
                "model=lstm reads a picture's rows into a hidden state. Give both, or use model=mlp."
            )

    (seed,) = seeds
    torch.manual_seed(seed)
    if isinstance(model, Model):
        return Wrapped(RowLSTM(shape, model.hidden_sizes, outputs), shape).to(device, dtype)
    offered = {"inputs": inputs, "outputs": outputs, "shape": tuple(shape)}
    network = Wrapped(instantiate(model, nn.Module, offered, _LEFT_BY_MLP), shape)
    contract = f"It must take {['batch', *shape]} and return logits {['batch', outputs]}.".replace("'", "")
    try:
        with torch.no_grad():
            got = network.eval().module(torch.zeros(2, *shape)).shape
    except Exception as error:
        raise UserError(f"{model.path} failed on a batch: {error}\n{contract}") from None
    if got != (2, outputs):
        raise UserError(f"{model.path} returned {list(got)} for a batch of 2. {contract}")
    if not network.stacked_parameters():
        raise UserError(f"{model.path} has no parameters to train. Give it a layer that has some.")
    return network.train().to(device, dtype)
