"""Activation functions σ, each with its derivative written in terms of its output A = σ(Z)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from sigmoidlab.nets.kernels import sigmoid_


class Activation(NamedTuple):
    apply_: Callable[[Tensor], Tensor]  # Z -> A, in place
    times_slope: Callable[[Tensor, Tensor], Tensor]  # (∂C/∂A, A) -> ∂C/∂A ⊙ σ'(Z)
    is_saturated: Callable[[Tensor], Tensor]  # A -> where σ' is under a twelfth of its peak
    gain: float  # widens the first weights of a layer that both reads and feeds this activation


ACTIVATIONS = {
    # σ' = A (1 − A), in one pass. Its peak of 1/4 is what the gain makes up for.
    "sigmoid": Activation(
        sigmoid_, torch.ops.aten.sigmoid_backward.default, lambda a: (a - 0.5).abs() > 0.48, 4.0
    ),
    "tanh": Activation(Tensor.tanh_, lambda error, a: error * (1 - a * a), lambda a: a.abs() > 0.96, 1.0),
    "relu": Activation(Tensor.relu_, lambda error, a: error * a.sign(), lambda a: a == 0, 2**0.5),
    "identity": Activation(lambda z: z, lambda error, a: error, torch.zeros_like, 1.0),
    # The McCulloch-Pitts neuron fires from z = 0 on. It is flat wherever it has a slope at all.
    "step": Activation(lambda z: z.ge_(0), lambda error, a: error * 0, torch.ones_like, 4.0),
}
