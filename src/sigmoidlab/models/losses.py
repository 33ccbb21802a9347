"""Losses. Each decides the output function, and is computed from the logits Z and the targets Y.

Both are [..., outputs], and the cost of a sample is a sum over its outputs.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid


class Loss(NamedTuple):
    name: str
    output_function: str  # sigmoid, softmax or linear
    cost: Callable[[Tensor, Tensor], Tensor]  # (Z, Y) -> C for each sample

    def output(self, z: Tensor) -> Tensor:
        """A, from Z."""
        if self.output_function == "sigmoid":
            # torch.sigmoid can round equal logits differently, and so break ties.
            return 1 / (1 + torch.exp(-z))
        return z.softmax(-1) if self.output_function == "softmax" else z

    def log_probabilities(self, z: Tensor) -> Tensor:
        """Each sigmoid judges its class alone, so they are divided by their sum."""
        return (logsigmoid(z) if self.output_function == "sigmoid" else z).log_softmax(-1)

    def log_loss(self, z: Tensor, y: Tensor) -> Tensor:
        """Minus the log of the true class's probability, by which all losses can be compared."""
        return -(y * self.log_probabilities(z)).sum(-1)

    def weighted(self, class_weight: Sequence[float]) -> "Loss":
        return self._replace(cost=lambda z, y: self.cost(z, y) * (y @ y.new_tensor(class_weight)))


def bce(z: Tensor, y: Tensor) -> Tensor:
    """C = −Σ y log a + (1 − y) log(1 − a), with a = σ(z)."""
    return binary_cross_entropy_with_logits(z, y.expand_as(z), reduction="none").sum(-1)


def cross_entropy(z: Tensor, y: Tensor) -> Tensor:
    """C = −Σ y log a, with a = softmax(z)."""
    return -(y * z.log_softmax(-1)).sum(-1)


def mse(z: Tensor, y: Tensor) -> Tensor:
    """C = Σ (a − y)², with a = σ(z).

    Unlike the other two, its gradient vanishes where an output saturates.
    """
    return (z.sigmoid() - y).square().sum(-1)


def linear_mse(z: Tensor, y: Tensor) -> Tensor:
    """C = Σ (z − y)², for rebuilding a table, whose values do not lie between 0 and 1."""
    return (z - y).square().sum(-1)


LOSSES = {
    loss.name: loss
    for loss in (
        Loss("bce", "sigmoid", bce),
        Loss("cross_entropy", "softmax", cross_entropy),
        Loss("mse", "sigmoid", mse),
        Loss("linear_mse", "linear", linear_mse),
    )
}


def choose_loss(loss: str | Callable[[Tensor, Tensor], Tensor]) -> Loss:
    """By name, or from a function of logits and labels, whose outputs are then taken to be a softmax."""
    if not isinstance(loss, str):

        def cost(z: Tensor, y: Tensor) -> Tensor:
            like = next(loss.buffers(), z) if isinstance(loss, torch.nn.Module) else z  # its class weights
            return loss(z.to(like), y.argmax(-1).to(like.device)).to(z)

        return Loss("custom", "softmax", cost)
    if loss == "custom":
        raise ValueError("This checkpoint was trained with a loss of your own. Pass it as loss=.")
    if loss not in LOSSES:
        raise ValueError(f"There is no loss {loss!r}. Give a function, or one of {', '.join(LOSSES)}.")
    return LOSSES[loss]
