"""Losses. Each decides the output function, sums over outputs, and is computed from the logits Z.

Z and the one-hot targets Y are [trials, outputs, samples].
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from sigmoidlab.nets.kernels import sigmoid_


class Loss(NamedTuple):
    output: Callable[[Tensor], Tensor]  # Z -> A
    cost: Callable[[Tensor, Tensor], Tensor]  # (Z, Y) -> C for each sample, [trials, samples]
    delta: Callable[[Tensor, Tensor], Tensor]  # (A, Y) -> δ = ∂C/∂Z

    @property
    def has_sigmoid(self) -> bool:
        return self.output is _sigmoid


def _sigmoid(z: Tensor) -> Tensor:
    return sigmoid_(z.clone(memory_format=torch.contiguous_format))


LOSSES = {
    # C = −Σ y log a + (1 − y) log(1 − a), rearranged so that a saturated output stays finite.
    "bce": Loss(
        output=_sigmoid,
        cost=lambda z, y: (softplus(z) - y * z).sum(1),
        delta=lambda a, y: a - y,
    ),
    # C = −Σ y log a, on softmax outputs.
    "cross_entropy": Loss(
        output=lambda z: z.softmax(1),
        cost=lambda z, y: -(y * z.log_softmax(1)).sum(1),
        delta=lambda a, y: a - y,
    ),
    # C = Σ (a − y)². Unlike the other two, its δ keeps the factor σ' and so vanishes on saturation.
    "mse": Loss(
        output=_sigmoid,
        cost=lambda z, y: (z.sigmoid() - y).square().sum(1),
        delta=lambda a, y: 2 * (a - y) * a * (1 - a),
    ),
}

# The same squared error on A = Z, for rebuilding a table, whose values do not lie between 0 and 1.
LINEAR_MSE = Loss(
    output=lambda z: z, cost=lambda z, y: (z - y).square().sum(1), delta=lambda a, y: 2 * (a - y)
)
