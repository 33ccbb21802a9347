"""Any other nn.Module, as a stack of one that trains by autograd."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sigmoidlab.nets.losses import Loss
from sigmoidlab.nets.network import Network, Weights


class Wrapped(Network):
    """`module` takes [samples, *shape] and returns the logits [samples, outputs]."""

    def __init__(self, module: nn.Module, shape: Sequence[int]) -> None:
        super().__init__()
        self.module = module
        self.shape = tuple(shape)

    def forward(self, x: Tensor) -> Tensor:
        return self.module(x[0].t().reshape(-1, *self.shape)).t()[None]

    def backpropagate(self, x: Tensor, y: Tensor, loss: Loss) -> tuple[Tensor, list[Tensor]]:
        logits = self.forward(x)
        cost = loss.cost(logits, y).mean()
        gradients = torch.autograd.grad(cost, self._trainable(), materialize_grads=True)
        # Copies, because autograd may hand one tensor to two parameters, and the optimizer writes in them.
        return logits.detach(), [gradient.reshape(1, 1, -1).clone() for gradient in gradients]

    def stacked_parameters(self) -> list[Tensor]:
        return [parameter.detach().view(1, 1, -1) for parameter in self._trainable()]

    def weights_of(self, trial: int) -> Weights:
        return self.module.state_dict()

    def load_weights(self, trial: int, weights: Weights) -> None:
        self.module.load_state_dict(weights)

    def layers(self) -> list[tuple[str, int]]:
        counts = [
            (f"{name} {type(layer).__name__}".strip(), sum(p.numel() for p in layer.parameters(False)))
            for name, layer in self.module.named_modules()
        ]
        return [(name, count) for name, count in counts if count]

    def _trainable(self) -> list[Tensor]:
        return [parameter for parameter in self.module.parameters() if parameter.requires_grad]
