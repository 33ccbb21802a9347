"""From a dataset's own values to a network's inputs.

Training, prediction and export all come through here.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

_INK_OF_A_DIGIT = 100  # the sum of its pixels from 0 to 1, for which the default rate was chosen


class Scaling(NamedTuple):
    """Arrays or tensors, with a number for each feature or one for all."""

    offset: Any
    scale: Any
    low: Any = None  # a table's values are first cut to this range
    high: Any = None

    def __call__(self, values: Any) -> Any:
        return self.apply_(values + 0 * self.offset)

    def apply_(self, values: Any) -> Any:
        """In place, which spares a large batch two trips to the allocator."""
        values = values if self.low is None else values.clip(self.low, self.high)
        values -= self.offset
        values *= self.scale
        if self.low is not None:  # a gap becomes 0, the training part's mean
            return np.nan_to_num(values) if isinstance(values, np.ndarray) else values.nan_to_num_()
        return values

    def undone(self, inputs: np.ndarray) -> np.ndarray:
        """Of pictures, whose scale is never 0."""
        return inputs / self.scale + self.offset

    def as_tensors(self, **options: Any) -> "Scaling":
        import torch

        return Scaling(*(None if part is None else torch.as_tensor(part, **options) for part in self))

    def stored(self) -> dict[str, Any] | None:
        """As a checkpoint holds it."""
        parts = self.as_tensors()._asdict()
        return None if self is PIXELS else {name: part for name, part in parts.items() if part is not None}

    @staticmethod
    def restored(stored: dict[str, Any] | None) -> "Scaling":
        return Scaling(**{name: part.numpy() for name, part in stored.items()}) if stored else PIXELS


PIXELS = Scaling(np.zeros(1), np.full(1, 1 / 255))
INK = Scaling(np.full(1, 255.0), np.full(1, -1 / 255))  # dark on white becomes light on black


def standardising(train: np.ndarray, limits: np.ndarray | None) -> Scaling:
    """Gives each column mean 0 and spread 1. `limits` are the schema's."""
    low, high, least = np.tile([[-np.inf], [np.inf], [0]], train.shape[1]) if limits is None else limits
    train = train.clip(low, high)
    with warnings.catch_warnings(action="ignore"):  # of a column with nothing but gaps
        varies = np.nanmax(train, 0) > np.nanmin(train, 0)  # a constant's spread may be a rounding error
        mean, spread = np.nanmean(train, 0), np.nanstd(train, 0).clip(least)
    return Scaling(np.nan_to_num(mean), 1 / np.where(varies, spread, np.inf), low.copy(), high.copy())


def centring(pictures: np.ndarray, rows: np.ndarray) -> Scaling:
    """Takes off the mean picture.

    One scale for all pixels gives a picture of any size as much ink as a digit has.
    """
    some = pictures[rows[:: max(1, len(rows) // 1000)]]
    mean = some.mean(0)
    ink = np.abs(some - mean).sum(1).mean()
    return Scaling(mean, np.full_like(mean, min(_INK_OF_A_DIGIT / max(ink, 1), 4 / 255)))
