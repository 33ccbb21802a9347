"""An LSTM that reads a picture row by row."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


class RowLSTM(nn.Module):
    """One layer for each of `sizes`. The state after the last row decides the class."""

    def __init__(self, shape: Sequence[int], sizes: Sequence[int], outputs: int) -> None:
        super().__init__()
        channels, _, width = shape
        widths = [channels * width, *sizes]
        self.layers = nn.ModuleList(nn.LSTM(*pair) for pair in pairwise(widths))
        self.output = nn.Linear(sizes[-1], outputs)
        for layer, size in zip(self.layers, sizes, strict=True):
            # Forget gates that start open let the first rows reach the end.
            nn.init.ones_(layer.get_parameter("bias_hh_l0")[size : 2 * size])

    def forward(self, pictures: Tensor) -> Tensor:
        states = pictures.permute(2, 0, 1, 3).flatten(2)  # [rows, batch, pixels in a row]
        for layer in self.layers:
            states, _ = layer(states)
        return self.output(states[-1])
