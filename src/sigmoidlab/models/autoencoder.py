"""A dense network that learns to rebuild its input from a short code."""

from collections.abc import Sequence

from sigmoidlab.models.activations import activation_layer
from sigmoidlab.models.dense import DenseNetwork, dense_layers


class Autoencoder(DenseNetwork):
    """`hidden` sizes the layers between the input and the code. Those after the code mirror them."""

    default_loss = "mse"
    task = "reconstruction"

    def __init__(
        self,
        inputs: int,
        hidden: int | Sequence[int] = 256,
        code: int = 32,
        activation: str = "sigmoid",
        dropout: float = 0.0,
    ) -> None:
        side = [hidden] if isinstance(hidden, int) else list(hidden)
        sizes = [inputs, *side, code, *reversed(side), inputs]
        super().__init__(dense_layers(sizes, activation_layer(activation, dropout)), activation)
        self.arguments = {"hidden": hidden, "code": code, "activation": activation, "dropout": dropout}

    def first_output_bias(self) -> float:
        return 0.0
