"""Two ways to choose weights without a gradient. Both score their candidates together, as a stack."""

from abc import abstractmethod
from copy import copy

import torch
from torch import Tensor

from sigmoidlab import settings
from sigmoidlab.nets.dense import Dense
from sigmoidlab.nets.losses import Loss


class GradientFree:
    """Serves a network of one trial."""

    own_passes = 0  # that `propose` makes

    def __init__(self, network: Dense, chosen: settings.Optimizer) -> None:
        self.network, self.scale, self.count = network, chosen.rate, chosen.candidates
        # Place 0 holds the weights kept so far, which must face the same minibatch as their rivals.
        self.candidates = copy(network)
        self.candidates.weights = [w.repeat(1 + self.count, 1, 1) for w in network.weights]
        self.candidates.biases = [b.repeat(1 + self.count, 1, 1) for b in network.biases]
        self.passes = 1 + self.count + self.own_passes  # for each sample
        self.generator = torch.Generator(network.weights[0].device)

    def step(self, x: Tensor, y: Tensor, loss: Loss, factor: Tensor) -> Tensor:
        """Gives the logits from before the step, as gradient descent does."""
        pairs = list(
            zip(self.network.stacked_parameters(), self.candidates.stacked_parameters(), strict=True)
        )
        for kept, candidates in pairs:
            candidates.copy_(kept)
        self.propose(x, factor)
        logits = self.candidates(x)
        best = loss.cost(logits, y).mean(1).argmin(0, keepdim=True)  # a tie goes to place 0
        for kept, candidates in pairs:
            torch.index_select(candidates, 0, best, out=kept)
        return logits[:1]

    @abstractmethod
    def propose(self, x: Tensor, factor: Tensor) -> None:
        """Changes the candidates from place 1 on."""


class RandomSearch(GradientFree):
    def propose(self, x: Tensor, factor: Tensor) -> None:
        for w, b in zip(self.candidates.weights, self.candidates.biases, strict=True):
            for drawn in (w[1:], b[1:]):
                drawn.normal_(0, self.scale / w.shape[2] ** 0.5, generator=self.generator)


class HillClimb(GradientFree):
    """Each candidate changes one layer by ΔW = u vᵀ, and takes no hint from the labels.

    Noise on every weight would mostly point where no input ever lies. So v is a random blend of the layer's
    inputs, and u is noise over its units. The bias cancels the change at the mean input.
    """

    own_passes = 1

    def propose(self, x: Tensor, factor: Tensor) -> None:
        inputs, _ = self.network.feed_forward(x)
        for layer, (w, b) in enumerate(zip(self.candidates.weights, self.candidates.biases, strict=True)):
            w, b = w[1 + layer :: len(inputs)], b[1 + layer :: len(inputs)]
            mean = inputs[layer][0].mean(1, keepdim=True)
            centred = inputs[layer][0] - mean
            v = self._noise(x, len(w), 1, centred.shape[1]) @ centred.T
            v /= (v @ centred).square().mean(2, keepdim=True).sqrt() + 1e-6  # so that z moves by about u
            u = self._noise(x, len(w), w.shape[1], 1) * self.scale * factor
            w.addcmul_(u, v)
            b.sub_(u * (v @ mean))

    def _noise(self, like: Tensor, *shape: int) -> Tensor:
        return like.new_empty(shape).normal_(generator=self.generator)


GRADIENT_FREE = {"random_search": RandomSearch, "hill_climb": HillClimb}
