"""What training needs from a stack of networks."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from sigmoidlab.nets.losses import Loss

Weights = dict[str, Tensor]


class Network(nn.Module, ABC):
    @abstractmethod
    def forward(self, x: Tensor) -> Tensor:
        """The logits [trials, outputs, samples] of the inputs `x` [trials or 1, features, samples]."""

    @abstractmethod
    def backpropagate(self, x: Tensor, y: Tensor, loss: Loss) -> tuple[Tensor, list[Tensor]]:
        """The logits, and the gradient of the mean loss for each of `stacked_parameters`."""

    @abstractmethod
    def stacked_parameters(self) -> list[Tensor]:
        """What the optimizer changes in place, each as [trials, rows, columns]."""

    @abstractmethod
    def weights_of(self, trial: int) -> Weights:
        """One trial's network as an ordinary state dict."""

    @abstractmethod
    def load_weights(self, trial: int, weights: Weights) -> None: ...

    @abstractmethod
    def layers(self) -> list[tuple[str, int]]:
        """Each layer's description and its number of parameters in one trial."""
