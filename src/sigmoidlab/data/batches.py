"""Batches from a dataset that lies on the device. Both engines take theirs from here.

A `DataLoader` spends far longer on each sample than a small network does, so a batch is one lookup of row
numbers, and is distorted and scaled as a whole.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from sigmoidlab.config import settings
from sigmoidlab.data.augment import FIELDS, Distortion
from sigmoidlab.data.dataset import Dataset
from sigmoidlab.data.scaling import PIXELS, Scaling
from sigmoidlab.data.upstrokes import with_variants

Batch = tuple[Tensor, Tensor]


class Resident:
    """Pixels stay bytes until they are in a batch: a quarter of the memory, and a faster lookup."""

    def __init__(
        self,
        dataset: Dataset,
        scaling: Scaling,
        device: torch.device,
        dtype: torch.dtype,
        upstrokes: bool = False,
    ) -> None:
        self.samples, self.labels = _on_device(dataset, device, upstrokes)
        self.dtype = dtype
        # A table's values may be too large for float32 until their mean is taken off.
        self.scaling = scaling.as_tensors(
            device=device, dtype=dtype if dataset.is_pictures else torch.float64
        )
        self.distort = (
            Distortion(dataset.shape, device, dtype, scaling is PIXELS) if dataset.is_pictures else None
        )

    def look_up(self, rows: Tensor, draws: Tensor | None = None) -> Batch:
        """The inputs [..., features] and labels [...] of `rows`. Without `draws`, nothing is distorted."""
        values, labels = self.raw(rows)
        if self.distort and draws is not None:
            values = self.distort(values, draws.to(rows.device, non_blocking=True))
        return self.scaling.apply_(values.to(self.scaling.scale.dtype)).to(self.dtype), labels

    def raw(self, rows: Tensor) -> Batch:
        return self.samples.index_select(0, rows.flatten()).view(*rows.shape, -1), self.labels.take(rows)


class Epoch:
    """An epoch's order and distortions. They depend on the seed and its number alone, and so resume."""

    def __init__(self, dataset: Dataset, data: settings.Data, seed: int, number: int, done: float) -> None:
        """`done` is the share of the run that lies before it."""
        generator = torch.Generator().manual_seed(derived_seed(seed, number))
        rows = dataset.split(data.fold, data.folds).train
        rows = rows[torch.randperm(len(rows), generator=generator).numpy()]
        if data.upstrokes:
            chosen = torch.rand(len(rows), generator=generator).numpy() < data.upstrokes
            rows = np.where(chosen, with_variants(dataset)[2][rows], rows)
        self.rows = torch.from_numpy(rows)
        # Distortions fade to half, so that the run ends near the data that it will meet.
        self.strength, self.fade = data.augment, 1 - done**2 / 2
        self.generator = torch.Generator().manual_seed(derived_seed(seed, number, 1))

    def draws(self, samples: int) -> Tensor:
        """The random numbers for distorting the next `samples`."""
        return (
            torch.empty(samples, 2, FIELDS).uniform_(-self.fade, self.fade, generator=self.generator)
            * self.strength
        )


class Batches:
    """What Lightning needs of a loader: a length, and a fresh pass over the batches for each epoch."""

    def __init__(self, count: int, one_pass: Callable[[], Iterator[Batch]]) -> None:
        self.count, self.one_pass = count, one_pass

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Batch]:
        return self.one_pass()


def derived_seed(seed: int, number: int, purpose: int = 0) -> int:
    """A seed of its own for each epoch or trial."""
    return int(np.random.SeedSequence([seed, number, purpose]).generate_state(1)[0])


@lru_cache(maxsize=1)
def _on_device(dataset: Dataset, device: torch.device, upstrokes: bool) -> Batch:
    """One copy serves all the trials of a sweep."""
    samples, labels = with_variants(dataset)[:2] if upstrokes else (dataset.samples, dataset.labels)
    return torch.from_numpy(samples).to(device), torch.from_numpy(labels).to(device)
