"""From a dataset's own values to a network's inputs.

Training, prediction and export all come through here.
"""

from typing import Any, NamedTuple

import numpy as np

_INK_OF_A_DIGIT = 100  # the sum of its pixels from 0 to 1, for which the default rate was chosen


class Scaling(NamedTuple):
    """Arrays or tensors, with a number for each feature or one for all."""

    offset: Any
    scale: Any

    def __call__(self, values: Any) -> Any:
        return (values - self.offset) * self.scale

    def apply_(self, values: Any) -> Any:
        """In place, which spares a large batch two trips to the allocator."""
        values -= self.offset
        values *= self.scale
        return values

    def as_tensors(self, **options: Any) -> "Scaling":
        import torch

        return Scaling(*(torch.as_tensor(part, **options) for part in self))

    def stored(self) -> dict[str, Any] | None:
        """As a checkpoint holds it."""
        return None if self is PIXELS else self.as_tensors()._asdict()

    @staticmethod
    def restored(stored: dict[str, Any] | None) -> "Scaling":
        return Scaling(stored["offset"].numpy(), stored["scale"].numpy()) if stored else PIXELS


PIXELS = Scaling(np.zeros(1), np.full(1, 1 / 255))


def standardising(table: np.ndarray, rows: np.ndarray) -> Scaling:
    """Gives each column mean 0 and spread 1 on those rows."""
    train = table[rows]
    varies = train.max(0) > train.min(0)  # a constant's spread may be a rounding error above 0
    return Scaling(train.mean(0), 1 / np.where(varies, train.std(0), np.inf))


def centring(pictures: np.ndarray, rows: np.ndarray) -> Scaling:
    """Takes off the mean picture.

    One scale for all pixels gives a picture of any size as much ink as a digit has.
    """
    some = pictures[rows[:: max(1, len(rows) // 1000)]]
    mean = some.mean(0)
    ink = np.abs(some - mean).sum(1).mean()
    return Scaling(mean, np.full_like(mean, min(_INK_OF_A_DIGIT / max(ink, 1), 4 / 255)))
