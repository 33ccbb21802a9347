"""What the MLP, the baseline and the autoencoder share: their first weights."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from sigmoidlab.models.activations import ACTIVATIONS


class DenseNetwork(nn.Sequential):
    """Linear layers with an activation between them. Its weights load into a plain `nn.Sequential`."""

    def __init__(
        self, layers: Sequence[nn.Module], activation: str = "identity", first_weights: str = "xavier"
    ) -> None:
        super().__init__(*layers)
        self.activation, self.first_weights = activation, first_weights
        self.linears = [layer for layer in layers if isinstance(layer, nn.Linear)]
        self.sizes = [self.linears[0].in_features, *(layer.out_features for layer in self.linears)]
        self.has_one_output = self.sizes[1:] == [1]  # as logistic regression has for two classes
        self.outputs = self.sizes[-1] + self.has_one_output
        self.arguments: dict[str, Any] = {}  # that a checkpoint needs, beside the sizes, to build it again
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(1))

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        for layer in self.linears:
            is_inner = layer not in (self.linears[0], self.linears[-1])
            nn.init.xavier_uniform_(
                layer.weight, ACTIVATIONS[self.activation].gain if is_inner else 1, generator
            )
            nn.init.zeros_(layer.bias)
        nn.init.constant_(self.linears[-1].bias, self.first_output_bias())
        if self.first_weights == "steep" and len(self.linears) > 1:
            self._steepen(generator)

    @torch.no_grad()
    def _steepen(self, generator: torch.Generator | None) -> None:
        """From Xavier's weights, a sigmoid of a few standardised features is almost a straight line.

        These bend it, each unit at another place. The later biases take off what an input at rest adds.
        """
        first, *later = self.linears
        first.weight.normal_(0, 3 / math.sqrt(first.in_features), generator=generator)
        first.bias.normal_(0, 1.5, generator=generator)
        at_rest = ACTIVATIONS[self.activation].layer()(torch.zeros(()))
        for layer in later:
            layer.bias.sub_(at_rest * layer.weight.sum(1))

    def first_output_bias(self) -> float:
        """σ(b) = 1 / classes.

        From 1/2, the first steps would saturate the hidden units to bring all outputs down.
        """
        return -math.log(max(1, self.sizes[-1] - 1))

    def __getitem__(self, index: Any) -> Any:
        """A slice, such as `mlp[:2]` for the first layer, is a plain `nn.Sequential`."""
        return nn.Sequential(*self)[index]


def dense_layers(sizes: Sequence[int], sigma: Callable[[], nn.Module]) -> list[nn.Module]:
    return [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), sigma())][:-1]
