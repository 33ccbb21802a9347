"""A dataset resident on the device. A batch is a lookup of row numbers."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sigmoidlab.data.augment import Distortion
from sigmoidlab.data.dataset import Dataset
from sigmoidlab.data.upstrokes import with_upstrokes
from sigmoidlab.errors import UserError


class Stream(NamedTuple):
    """All that decides which inputs a trial sees."""

    seed: int
    fold: int | None
    folds: int
    augment: float = 0.0
    upstrokes: float = 0.0


class Feed:
    """Serves a stack. Row numbers are [streams, samples]: one stream if all trials agree, else one each."""

    def __init__(
        self,
        dataset: Dataset,
        streams: Sequence[Stream],
        device: torch.device,
        dtype: torch.dtype,
        centred: bool = False,
    ) -> None:
        """Tables are always scaled to their training part; pictures are if `centred`."""
        self.streams = list(streams[:1] if len(set(streams)) == 1 else streams)
        self.device, self.dtype = device, dtype
        self.classes = len(dataset.classes)
        # Pixels stay bytes until they are in a batch: a quarter of the memory, and a faster lookup.
        with_variants = any(stream.upstrokes for stream in self.streams)
        self.samples, self.labels, self.variants = _on_device(dataset, device, with_variants)
        splits = {(s.fold, s.folds): dataset.split(s.fold, s.folds) for s in self.streams}
        self.splits = [splits[s.fold, s.folds] for s in self.streams]

        self.scaling: Tensor | None = None  # offsets and scales: [2, streams or 1, 1, features]
        if centred or not dataset.is_pictures:
            fitted = {key: dataset.scaling(split) for key, split in splits.items()}
            each = [fitted[s.fold, s.folds] for s in self.streams] if len(fitted) > 1 else [*fitted.values()]
            self.scaling = self._resident(each).transpose(0, 1)[:, :, None]

        self.distortion = None
        if any(strengths := [stream.augment for stream in self.streams]):
            if not dataset.is_pictures:
                raise UserError("data.augment distorts pictures, and this data is a table. Remove it.")
            self.distortion = Distortion(
                dataset.shape, strengths, torch.empty(0, dtype=dtype, device=device), on_black=not centred
            )
        self.generators: dict[int, torch.Generator] = {}

    def rows(self, part: str) -> Tensor:
        parts = [getattr(split, part) for split in self.splits]
        return self._resident(parts[:1] if all(rows is parts[0] for rows in parts) else parts)

    def shuffled(self, epoch: int) -> Tensor:
        """Decided by the seed and the epoch alone, so that a resumed run needs no saved random state."""
        orders = []
        for stream, split in zip(self.streams, self.splits, strict=True):
            generator = torch.Generator().manual_seed(derived_seed(stream.seed, epoch))
            order = split.train[torch.randperm(len(split.train), generator=generator).numpy()]
            if stream.upstrokes:
                chosen = torch.rand(len(order), generator=generator).numpy() < stream.upstrokes
                order = np.where(chosen, self.variants[order], order)
            orders.append(order)
        return self._resident(orders)

    def restart_draws(self, epoch: int, done: float) -> None:
        """Distortions fade to half as the run is `done`, so that it ends near the data that it will meet."""
        self.fade = 1 - done**2 / 2
        if self.distortion:
            seeds = {stream.seed: derived_seed(stream.seed, epoch, 1) for stream in self.streams}
            self.generators = {
                seed: torch.Generator(self.device).manual_seed(own) for seed, own in seeds.items()
            }

    def draws(self, samples: int) -> Tensor:
        """The random numbers for distorting the next `samples`: [streams, samples, any]."""
        count = self.distortion.draws if self.distortion else 0
        if not count:
            return torch.empty(len(self.streams), samples, 0, device=self.device)
        drawn = {
            seed: torch.empty(samples, count, device=self.device).uniform_(
                -self.fade, self.fade, generator=generator
            )
            for seed, generator in self.generators.items()
        }
        return torch.stack([drawn[stream.seed] for stream in self.streams])

    def inputs(self, rows: Tensor, draws: Tensor | None = None) -> Tensor:
        """X: [streams, features, samples]. Without `draws`, nothing is distorted."""
        batch = self.samples.index_select(0, rows.flatten()).view(*rows.shape, -1)
        batch = batch if batch.is_floating_point() else batch.to(self.dtype)
        if self.scaling is None:
            batch.mul_(1 / 255)
        if self.distortion and draws is not None:
            batch = self.distortion(batch, draws)
        if self.scaling is not None:
            offset, scale = self.scaling.to(batch.dtype)
            batch = batch.sub_(offset).mul_(scale).to(self.dtype)
        return batch.mT

    def scaling_of(self, trial: int) -> dict[str, Tensor] | None:
        if self.scaling is None:
            return None
        offset, scale = self.scaling[:, trial % self.scaling.shape[1], 0].to("cpu", copy=True)
        return {"offset": offset, "scale": scale}

    def targets(self, rows: Tensor) -> Tensor:
        """One-hot Y: [streams, classes, samples]."""
        streams, samples = rows.shape
        y = torch.zeros(streams, self.classes, samples, dtype=self.dtype, device=self.device)
        return y.scatter_(1, self.labels[rows][:, None], 1)

    def _resident(self, rows: Sequence[Any]) -> Tensor:
        return torch.from_numpy(np.stack(rows)).to(self.device)


@lru_cache(maxsize=1)
def _on_device(
    dataset: Dataset, device: torch.device, with_variants: bool
) -> tuple[Tensor, Tensor, np.ndarray]:
    """Samples and labels, in one copy for all the stacks of a sweep, and the row of each row's variant."""
    samples, labels, variants = dataset.samples, dataset.labels, np.arange(len(dataset.labels))
    if with_variants and dataset.form == "digit" and "1" in dataset.classes:
        ones = np.flatnonzero(labels == dataset.classes.index("1"))
        variants[ones] = len(labels) + np.arange(len(ones))
        samples, labels = (
            np.concatenate([samples, with_upstrokes(samples[ones])]),
            np.append(labels, labels[ones]),
        )
    return torch.from_numpy(samples).to(device), torch.from_numpy(labels).to(device), variants


def derived_seed(seed: int, number: int, purpose: int = 0) -> int:
    """A seed of its own for each epoch or trial."""
    return int(np.random.SeedSequence([seed, number, purpose]).generate_state(1)[0])
