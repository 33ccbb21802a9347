"""Two ways to choose weights without a gradient. Both score their candidates together, as a stack."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from sigmoidlab.config import settings
from sigmoidlab.models.losses import Loss
from sigmoidlab.stack.kernels import cost
from sigmoidlab.stack.network import StackedNetwork


class GradientFree(ABC):
    """Serves a stack of one trial."""

    own_passes = 0  # that `propose` makes

    def __init__(self, network: StackedNetwork, chosen: settings.Optimizer) -> None:
        self.network, self.scale = network, chosen.scale
        # Place 0 holds the weights kept so far, which must face the same minibatch as their rivals.
        rows = network.parameters.repeat(1 + chosen.candidates, 1)
        self.candidates = StackedNetwork(rows, network.sizes, network.activation)
        self.passes = len(rows) + self.own_passes  # for each sample
        self.generator = torch.Generator(rows.device)

    def step(self, x: Tensor, y: Tensor, loss: Loss, factor: float) -> Tensor:
        """Gives the logits from before the step, as gradient descent does."""
        self.candidates.parameters.copy_(self.network.parameters)
        self.propose(x, factor)
        _, logits = self.candidates.feed_forward(x)
        best = cost(loss, logits, y).mean(1).argmin(0, keepdim=True)  # a tie goes to place 0
        torch.index_select(self.candidates.parameters, 0, best, out=self.network.parameters)
        return logits[:1]

    @abstractmethod
    def propose(self, x: Tensor, factor: float) -> None:
        """Changes the candidates from place 1 on."""

    def noise(self, *shape: int) -> Tensor:
        return self.network.parameters.new_empty(shape).normal_(generator=self.generator)


class RandomSearch(GradientFree):
    def propose(self, x: Tensor, factor: float) -> None:
        for w, b in zip(self.candidates.weights, self.candidates.biases, strict=True):
            for drawn in (w[1:], b[1:]):
                torch.mul(self.noise(*drawn.shape), self.scale / w.shape[2] ** 0.5, out=drawn)


class HillClimb(GradientFree):
    """Each candidate changes one layer by ΔW = u vᵀ, and takes no hint from the labels.

    Noise on every weight would mostly point where no input ever lies. So v is a random blend of the layer's
    inputs, and u is noise over its units. The bias cancels the change at the mean input.
    """

    own_passes = 1

    def propose(self, x: Tensor, factor: float) -> None:
        inputs = [x, *self.network.feed_forward(x)[0]]
        for layer, (w, b) in enumerate(zip(self.candidates.weights, self.candidates.biases, strict=True)):
            w, b = w[1 + layer :: len(inputs)], b[1 + layer :: len(inputs)]
            mean = inputs[layer][0].mean(0)
            centred = inputs[layer][0] - mean
            v = self.noise(len(w), len(centred)) @ centred
            v /= (v @ centred.T).square().mean(1, keepdim=True).sqrt() + 1e-6  # so that z moves by about u
            u = self.noise(len(w), w.shape[1]) * self.scale * factor
            w.addcmul_(u[:, :, None], v[:, None])
            b.sub_((u * (v @ mean)[:, None])[:, None])


GRADIENT_FREE = {"random_search": RandomSearch, "hill_climb": HillClimb}
