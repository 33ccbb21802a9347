"""The textbook's multilayer perceptron."""

from collections.abc import Sequence

from torch import nn

from sigmoidlab.models.activations import activation_layer
from sigmoidlab.models.dense import DenseNetwork, dense_layers


class MLP(DenseNetwork):
    """Three sigmoid layers: two of `hidden` units, and the outputs. A list of sizes gives any other depth."""

    default_loss = "bce"

    def __init__(
        self,
        inputs: int,
        hidden: int | Sequence[int] = 128,
        outputs: int = 10,
        activation: str = "sigmoid",
        dropout: float = 0.0,
        first_weights: str = "xavier",
    ) -> None:
        sigma = activation_layer(activation, dropout)  # nn.Sigmoid, by default
        if isinstance(hidden, int):
            layers = [
                nn.Linear(inputs, hidden), sigma(),  # A₁ = σ(W₁ x + b₁)
                nn.Linear(hidden, hidden), sigma(),  # A₂ = σ(W₂ A₁ + b₂)
                nn.Linear(hidden, outputs),          # A₃ = σ(W₃ A₂ + b₃), whose σ the loss applies
            ]  # fmt: skip
        else:
            layers = dense_layers([inputs, *hidden, outputs], sigma)
        super().__init__(layers, activation, first_weights)
        self.arguments = {"hidden": hidden, "activation": activation, "dropout": dropout}
