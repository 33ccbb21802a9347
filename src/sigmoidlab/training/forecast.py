"""How well a trial that pauses early is likely to end.

At a high rate the weights jitter about a good point, and score badly until the schedule calms them. Plain
early scores therefore favour small rates. The mean of the recent weights has the jitter taken out already.
"""

from collections.abc import Sequence
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from sigmoidlab.runs.scores import summary
from sigmoidlab.training.module import StackModule
from sigmoidlab.training.record import Record


class Forecast(Callback):
    """Scores the mean of the weights after each block in the second half of the last epoch."""

    def __init__(self, module: StackModule, records: Sequence[Record]) -> None:
        self.module, self.records = module, records
        self.sums: list[Tensor] = []
        self.count = 0

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        is_last_epoch = trainer.current_epoch + 1 == trainer.max_epochs
        if is_last_epoch and 2 * len(self.module.blocks) >= trainer.num_training_batches:
            weights = self.module.network.stacked_parameters()
            self.sums = [
                total + w
                for total, w in zip(self.sums or map(torch.zeros_like, weights), weights, strict=True)
            ]
            self.count += 1

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self.count:
            return
        weights = self.module.network.stacked_parameters()
        own = [w.clone() for w in weights]
        for w, total in zip(weights, self.sums, strict=True):
            w.copy_(total / self.count)
        scores = self.module.eval().score("val")
        self.module.train()
        for w, original in zip(weights, own, strict=True):
            w.copy_(original)
        for record, score in zip(self.records, scores, strict=True):
            if score:
                record.progress.forecast = {"epoch": trainer.max_epochs} | summary(score)
