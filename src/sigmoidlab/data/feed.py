"""A dataset resident on the device. A batch is a lookup of row numbers."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sigmoidlab.data.dataset import Dataset


class Stream(NamedTuple):
    """All that decides which inputs a trial sees."""

    seed: int
    fold: int | None
    folds: int


class Feed:
    """Serves a stack. Row numbers are [streams, samples]: one stream if all trials agree, else one each."""

    def __init__(self, dataset: Dataset, streams: Sequence[Stream], device: torch.device, dtype: torch.dtype):
        self.streams = list(streams[:1] if len(set(streams)) == 1 else streams)
        self.device, self.dtype = device, dtype
        self.classes = len(dataset.classes)
        # Pixels stay bytes until they are in a batch: a quarter of the memory, and a faster lookup.
        self.samples, self.labels = _on_device(dataset, device)
        splits = {(s.fold, s.folds): dataset.split(s.fold, s.folds) for s in self.streams}
        self.splits = [splits[s.fold, s.folds] for s in self.streams]

    def rows(self, part: str) -> Tensor:
        parts = [getattr(split, part) for split in self.splits]
        return self._resident(parts[:1] if all(rows is parts[0] for rows in parts) else parts)

    def shuffled(self, epoch: int) -> Tensor:
        """Decided by the seed and the epoch alone, so that a resumed run needs no saved random state."""
        orders = []
        for stream, split in zip(self.streams, self.splits, strict=True):
            generator = torch.Generator().manual_seed(epoch_seed(stream.seed, epoch))
            orders.append(split.train[torch.randperm(len(split.train), generator=generator).numpy()])
        return self._resident(orders)

    def inputs(self, rows: Tensor) -> Tensor:
        """X: [streams, features, samples]."""
        batch = self.samples.index_select(0, rows.flatten()).to(self.dtype).mul_(1 / 255)
        return batch.view(*rows.shape, -1).mT

    def targets(self, rows: Tensor) -> Tensor:
        """One-hot Y: [streams, classes, samples]."""
        streams, samples = rows.shape
        y = torch.zeros(streams, self.classes, samples, dtype=self.dtype, device=self.device)
        return y.scatter_(1, self.labels[rows][:, None], 1)

    def _resident(self, rows: list[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack(rows)).to(self.device)


@lru_cache(maxsize=1)
def _on_device(dataset: Dataset, device: torch.device) -> tuple[Tensor, Tensor]:
    """One copy serves all the stacks of a sweep."""
    return torch.from_numpy(dataset.samples).to(device), torch.from_numpy(dataset.labels).to(device)


def epoch_seed(seed: int, epoch: int) -> int:
    return int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])
