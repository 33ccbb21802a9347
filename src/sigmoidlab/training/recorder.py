"""The callback that hands each trial its share of a stack's epoch."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from sigmoidlab.training.module import StackModule
from sigmoidlab.training.record import Points, Record

# Called with the epochs just trained, summed over trials, and with any fresh validation accuracies.
OnProgress = Callable[[float, list[float]], None]


class Recorder(Callback):
    def __init__(self, module: StackModule, records: Sequence[Record], on_progress: OnProgress) -> None:
        self.module, self.records, self.on_progress = module, records, on_progress
        self.clock = time.perf_counter()

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning skips a last epoch that is off its beat, which could then never be the best.
        if (trainer.current_epoch + 1) * self.module.epoch_steps >= self.module.total_steps:
            trainer.check_val_every_n_epoch = 1

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self.on_progress(len(self.records) / trainer.num_training_batches, [])

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        module = self.module
        sums = torch.stack([block.sums for block in module.blocks]).permute(2, 0, 1).tolist()
        inside = module.look_inside()
        passes = sum(block.samples for block in module.blocks) * (
            module.gradient_free.passes if module.gradient_free else 1
        )
        self.charge_time()
        for trial, record in enumerate(self.records):
            points, row = self._curves(sums[trial], record.settings.optimizer.rate)
            val = module.val_scores[trial] if module.val_scores else None
            record.progress.forward_passes += passes
            record.log_epoch(points, row, val, inside[trial])
            weights = module.weights_of(trial)
            if not math.isfinite(row["train/loss"]) or (module.val_scores and val is None):
                record.progress.outcome = "diverged"
            elif val:
                record.keep_if_best(val, weights)
            if record.progress.steps == module.total_steps:
                record.progress.outcome = record.progress.outcome or "finished"
            record.save(weights | module.optimizer_state_of(trial))
        self.on_progress(0, [val["accuracy"] for val in module.val_scores if val and "accuracy" in val])
        trainer.should_stop = any(record.progress.outcome for record in self.records)

    def charge_time(self) -> None:
        now = time.perf_counter()
        for record in self.records:
            record.progress.seconds += now - self.clock
        self.clock = now

    def _curves(self, sums: list[list[float]], lr: float) -> tuple[Points, dict[str, float]]:
        """One trial's means over each block, and over the epoch."""
        blocks = self.module.blocks

        def means(totals: Iterable[float], samples: int, factor: float) -> dict[str, float]:
            tagged = zip(
                ("train/loss", "train/accuracy"), totals, strict=False
            )  # an autoencoder has only the first
            return {tag: total / samples for tag, total in tagged} | {"train/lr": lr * factor}

        points = [(b.step, means(own, b.samples, b.factor)) for b, own in zip(blocks, sums, strict=True)]
        return points, means(
            map(sum, zip(*sums, strict=True)), sum(b.samples for b in blocks), blocks[-1].factor
        )
