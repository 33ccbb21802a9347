"""An LSTM that reads a picture row by row."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


class RowLSTM(nn.Module):
    """One layer for each size in `hidden`. The state after the last row decides the class."""

    def __init__(
        self, shape: Sequence[int], hidden: int | Sequence[int] = 128, outputs: int = 10, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.arguments = {"shape": list(shape), "hidden": hidden, "outputs": outputs, "dropout": dropout}
        sizes = [hidden] if isinstance(hidden, int) else hidden
        channels, _, width = shape
        widths = [channels * width, *sizes]
        self.layers = nn.ModuleList(nn.LSTM(*pair) for pair in pairwise(widths))
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(sizes[-1], outputs)
        for layer, size in zip(self.layers, sizes, strict=True):
            # Forget gates that start open let the first rows reach the end.
            nn.init.ones_(layer.get_parameter("bias_hh_l0")[size : 2 * size])

    def forward(self, pictures: Tensor) -> Tensor:
        states = pictures.permute(2, 0, 1, 3).flatten(2)  # [rows, batch, pixels in a row]
        for layer in self.layers:
            states = self.dropout(layer(states)[0])
        return self.output(states[-1])
