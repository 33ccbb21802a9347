"""The LightningDataModule."""

import math
import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningDataModule

from sigmoidlab.config import settings
from sigmoidlab.data.batches import Batch, Batches, Epoch, Resident
from sigmoidlab.data.dataset import SCORED_AT_ONCE, Dataset, Split
from sigmoidlab.data.scaling import INK, PIXELS, Scaling
from sigmoidlab.data.sources import load_dataset
from sigmoidlab.errors import UserError


class DataModule(LightningDataModule):
    """`DataModule("mnist")`, or `DataModule("csv", path="iris.csv")`. `options` are the `data.` settings.

    A batch is `(x, labels)`, where x is [batch, *shape] and the labels are indices into `classes`.
    """

    def __init__(
        self,
        name: str = "mnist",
        batch_size: int | str = "auto",
        seed: int | None = None,
        pixels: str = "centred",
        **options: Any,
    ) -> None:
        """`seed` is torch's unless given.

        `pixels` says what becomes of a user's own pictures: `centred` on their mean, `plain` from 0 to 1, or
        `ink`, which also turns dark on white into light on black.
        """
        super().__init__()
        options = {key: os.fspath(v) if isinstance(v, os.PathLike) else v for key, v in options.items()}
        self.settings = settings.checked(
            settings.Data, "data.", {"name": name, "batch_size": batch_size, **options}
        )
        self.seed, self.pixels = torch.initial_seed() if seed is None else seed, pixels
        self.dtype = torch.get_default_dtype()
        self.passes = 0  # outside a Trainer

    @cached_property
    def dataset(self) -> Dataset:
        """Read, or downloaded, on first use."""
        return load_dataset(self.settings)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one sample: (channels, height, width), or (features,)."""
        return self.dataset.shape

    @property
    def classes(self) -> tuple[str, ...]:
        return self.dataset.classes

    @property
    def split(self) -> Split:
        return self.dataset.split(self.settings.fold, self.settings.folds)

    @cached_property
    def batch_size(self) -> int:
        """`auto` gives a small dataset about 32 steps in an epoch, so that ten epochs teach it something."""
        given, samples = self.settings.batch_size, len(self.split.train)
        if isinstance(given, int):
            return given
        return samples if given == "all" else min(128, max(4, samples // 32))

    @cached_property
    def scaling(self) -> Scaling:
        # On white paper nearly every pixel is 1, and the first steps would saturate every sigmoid.
        is_own = self.settings.path and self.dataset.form == "picture"
        if not self.dataset.is_pictures or (is_own and self.pixels == "centred"):
            return self.dataset.scaling(self.settings.fold, self.settings.folds)
        may_invert = is_own and self.pixels == "ink" and self.settings.format > 1
        return INK if may_invert and self.dataset.samples[self.split.train[:1000]].mean() > 127 else PIXELS

    def rows(self, part: str) -> np.ndarray:
        return self.dataset.rows(part, self.settings.fold, self.settings.folds)

    def setup(self, stage: str) -> None:
        if not self.dataset.is_pictures and self.settings.augment:
            raise UserError("data.augment distorts pictures, and this data is a table. Remove it.")

    def train_dataloader(self) -> Batches:
        resident = self._resident()

        def one_pass() -> Iterator[Batch]:
            epoch = self.epoch(*self._position())
            for rows in epoch.rows.to(resident.labels.device).split(self.batch_size):
                x, labels = resident.look_up(rows, epoch.draws(len(rows)) if epoch.strength else None)
                yield x.view(-1, *self.shape), labels

        return Batches(math.ceil(len(self.split.train) / self.batch_size), one_pass)

    def val_dataloader(self) -> Batches:
        return self.in_order(self.split.val)

    def test_dataloader(self) -> Batches:
        return self.in_order(self.split.test)

    def predict_dataloader(self) -> Batches:
        return self.in_order(self.split.test)

    def epoch(self, number: int, done: float) -> Epoch:
        return Epoch(self.dataset, self.settings, self.seed, number, done)

    def _position(self) -> tuple[int, float]:
        """The epoch, and the share of the run that is done. Overfitting repeats the first epoch."""
        if self.trainer is None:  # in a loop of the user's own
            self.passes += 1
            return self.passes - 1, 0.0
        if self.trainer.overfit_batches:  # type: ignore[attr-defined]
            return 0, 0.0
        return self.trainer.current_epoch, self.trainer.global_step / self.trainer.estimated_stepping_batches

    def in_order(self, rows: np.ndarray) -> Batches:
        resident = self._resident()
        batches = torch.from_numpy(rows).to(resident.labels.device).split(SCORED_AT_ONCE)

        def one_pass() -> Iterator[Batch]:
            for x, labels in map(resident.look_up, batches):
                yield x.view(-1, *self.shape), labels

        return Batches(len(batches), one_pass)

    def _resident(self) -> Resident:
        """On a CUDA device the data stays there. To any other, Lightning moves each batch."""
        device = self.trainer.strategy.root_device if self.trainer else torch.device("cpu")
        dtype = torch.float64 if self.trainer and self.trainer.precision == "64-true" else self.dtype
        device = device if device.type == "cuda" else torch.device("cpu")
        return Resident(self.dataset, self.scaling, device, dtype, bool(self.settings.upstrokes))
