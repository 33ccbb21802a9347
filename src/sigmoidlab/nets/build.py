"""From the `model` settings to a network."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn

from sigmoidlab.errors import UserError
from sigmoidlab.nets.dense import Dense
from sigmoidlab.nets.network import Network
from sigmoidlab.nets.wrapped import Wrapped
from sigmoidlab.settings import Model, Target
from sigmoidlab.targets import instantiate

MOST_PARAMETERS = 500_000_000
# conf/model/mlp.yaml leaves these beside a `_target_` given on the command line.
_LEFT_BY_MLP = {"name": "mlp", "hidden": 128, "activation": "sigmoid"}


def build_network(
    model: Model | Target,
    shape: Sequence[int],
    outputs: int,
    seeds: Sequence[int],
    dtype: torch.dtype,
    device: torch.device,
) -> Network:
    inputs = math.prod(shape)
    if isinstance(model, Model):
        sizes = [inputs, *model.hidden_sizes, outputs]
        if (count := sum(a * b + b for a, b in pairwise(sizes))) > MOST_PARAMETERS:
            raise UserError(
                f"The network has {count:,} parameters; {MOST_PARAMETERS:,} are allowed. Lower model.hidden."
            )
        return Dense(sizes, model.activation, seeds, dtype, device)

    (seed,) = seeds
    torch.manual_seed(seed)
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
