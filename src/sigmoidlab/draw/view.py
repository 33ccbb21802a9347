"""What the page shows of a network. Every number comes from the code that `predict` runs."""

from dataclasses import dataclass
from string import digits
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from sigmoidlab.errors import UserError
from sigmoidlab.inference.model import TrainedModel
from sigmoidlab.models.dense import DenseNetwork

PAD = (400, 300)  # the drawing's width and height
_MOST_IN_A_LAYER, _MOST_IN_ALL = 256, 1024  # units; more would be too small to see, and slow to paint


@dataclass(frozen=True)
class View:
    model: TrainedModel
    name: str

    def __post_init__(self) -> None:
        if self.model.rebuilds:
            cause = "is an autoencoder, which names no digits"
        elif self.model.data["form"] == "table":
            cause = "was trained on a table, not on digits"
        elif self.model.data["form"] != "digit" or not set(self.model.classes) <= set(digits):
            cause = "was trained on pictures other than MNIST-like digits named 0 to 9"
        else:
            return
        raise UserError(f"{self.name} {cause}. Give a classifier of digits: sigmoidlab train data=mnist")

    def describe(self) -> dict[str, Any]:
        """What no drawing changes. Reading one here also spares the first stroke the wait for imports."""
        one = Image.new("L", PAD, "white")
        ImageDraw.Draw(one).line((200, 50, 200, 250), "black", 18)
        layers = self._hidden(self.model.gather(one).values)
        return {
            "name": self.name,
            "pad": PAD,
            "classes": self.model.classes,
            "dense": isinstance(self.model.network, DenseNetwork),
            "layers": [{"size": len(units), "shown": min(len(units), _most(layers))} for units in layers],
            "weights": self._first_weights(_most(layers)),
        }

    def read(self, drawing: Image.Image) -> dict[str, Any]:
        """The label is the whole number's. The rest is its last digit's."""
        inputs = self.model.gather(drawing)
        outputs = self.model.outputs(inputs.values)
        (prediction,) = self.model.label(inputs, outputs)
        layers = self._hidden(inputs.values[-1:])
        return {
            "label": prediction.label,
            "confidence": prediction.confidence,
            "digits": len(outputs),
            "input": inputs.values[-1].tolist(),
            "layers": [units[: _most(layers)].tolist() for units in layers],
            "outputs": outputs[-1].tolist(),
        }

    def _hidden(self, values: np.ndarray) -> list[np.ndarray]:
        """Each hidden layer's activations, for one sample."""
        network = self.model.network
        if isinstance(network, DenseNetwork):
            x = self.model.scaled(values).flatten(1)
            return [network[: 2 * depth](x)[0].numpy() for depth in range(1, len(network.linears))]
        try:  # of any other network, only what its last linear layer reads is known to be a layer
            units = self.model.code(values)[-1]
        except (UserError, RuntimeError, ValueError):  # it has none, or does not use it to predict
            return []
        return [] if np.array_equal(units, self.model.scaled(values).flatten()) else [units]

    def _first_weights(self, most: int) -> list[list[int]]:
        """[units, pixels], in percent of each unit's largest."""
        network = self.model.network
        if not isinstance(network, DenseNetwork):
            return []
        w = network.linears[0].weight[:most].numpy()
        if network.has_one_output:  # what speaks for the second class speaks against the first
            w = np.concatenate([-w, w])
        return (100 * w / np.abs(w).max(1, keepdims=True).clip(1e-30)).round().astype(int).tolist()


def _most(layers: list[np.ndarray]) -> int:
    """How many of a layer's units are drawn."""
    return min(_MOST_IN_A_LAYER, max(16, _MOST_IN_ALL // max(1, len(layers))))
