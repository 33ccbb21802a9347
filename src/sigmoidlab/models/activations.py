"""Activation functions σ."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Step(nn.Module):
    """The McCulloch-Pitts neuron, which fires from z = 0 on. It is flat wherever it has a slope at all."""

    def forward(self, z: Tensor) -> Tensor:
        return (z >= 0).to(z.dtype)


class Activation(NamedTuple):
    layer: type[nn.Module]
    gain: float  # widens the first weights of a layer that both reads and feeds this activation
    is_saturated: Callable[[Tensor], Tensor]  # A -> where σ' is under a twelfth of its peak


ACTIVATIONS = {
    "sigmoid": Activation(nn.Sigmoid, 4.0, lambda a: (a - 0.5).abs() > 0.48),  # its slope is at most 1/4
    "tanh": Activation(nn.Tanh, 1.0, lambda a: a.abs() > 0.96),
    "relu": Activation(nn.ReLU, 2**0.5, lambda a: a == 0),
    "identity": Activation(nn.Identity, 1.0, torch.zeros_like),
    "step": Activation(Step, 4.0, torch.ones_like),
}


def activation_layer(name: str, dropout: float = 0.0) -> Callable[[], nn.Module]:
    """Dropout joins the activation's layer, so that the weights have the same names with it and without."""
    if name not in ACTIVATIONS:
        raise ValueError(f"There is no activation {name!r}. Give one of {', '.join(ACTIVATIONS)}.")
    layer = ACTIVATIONS[name].layer
    return (lambda: nn.Sequential(layer(), nn.Dropout(dropout))) if dropout else layer
