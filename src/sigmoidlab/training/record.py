"""Everything that a run writes into its folder, on either engine, in an order that survives a kill.

A save writes the curves, then best.ckpt, then last.ckpt, which is the point of no return: a resumed run cuts
the curves back to what last.ckpt knows and repeats the rest.
"""

import math
import os
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sigmoidlab.data.datamodule import DataModule
from sigmoidlab.data.dataset import check_same_data
from sigmoidlab.models.dense import DenseNetwork
from sigmoidlab.runs.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from sigmoidlab.runs.files import FORMAT, write_csv, write_json
from sigmoidlab.runs.folder import Results, Trial
from sigmoidlab.runs.logs import Logs
from sigmoidlab.runs.provenance import provenance
from sigmoidlab.runs.scores import Scores, merit, summary, tagged
from sigmoidlab.training.build import lightning_keys
from sigmoidlab.training.classifier import Classifier
from sigmoidlab.training.device import choose_device, choose_threads, device_name, usable_cores
from sigmoidlab.training.findings import findings
from sigmoidlab.training.loggers import FurtherLogger

Weights = dict[str, Tensor]


@dataclass
class Progress:
    """How far a run has come. Stored in last.ckpt."""

    epochs: int = 0
    steps: int = 0
    forward_passes: int = 0  # one sample through one set of weights, in training
    seconds: float = 0.0
    best_epoch: int | None = None
    best: dict[str, Any] | None = None  # validation scores
    checks_since_best: int = 0
    forecast: dict[str, Any] | None = None  # made where a search pauses the run
    outcome: str | None = None  # finished or diverged
    log_sizes: list[int] = field(default_factory=list)


class Trained(NamedTuple):
    """An epoch's training, with a row for each batch."""

    steps: Sequence[int]  # taken since the run began
    samples: np.ndarray
    rates: np.ndarray
    tallies: np.ndarray  # [batches, what the task tallies]
    passes: int = 1  # forward, for each sample


class Record:
    def __init__(
        self,
        trial: Trial,
        model: Classifier,
        data: DataModule,
        device: torch.device | None = None,
        cores: int | None = None,
        pause_after: int | None = None,
    ) -> None:
        """Writes nothing until it is opened.

        A sweep gives the `device`, its share of `cores`, and a search's pause.
        """
        self.trial, self.run, self.settings = trial, trial.run, trial.settings
        self.model, self.data, self.pause_after = model, data, pause_after
        self.device = device or choose_device(self.settings.trainer)
        self.logs, self.progress = Logs(self.run.folder), Progress()
        self.resumed: Checkpoint | None = None
        self.best_is_saved = True
        self.test_scores: Scores | None = None

        before, threads = self.run.results, self.settings.trainer.threads
        parameters = sum(parameter.numel() for parameter in model.parameters())
        cores = cores or usable_cores()
        if threads == "auto":  # another count would round differently, so a resumed run keeps its own
            is_dense = isinstance(model.network, DenseNetwork)
            threads = choose_threads(parameters, data.batch_size, is_dense, cores)
            threads = min(before.get("threads", threads), os.cpu_count() or 1)
        self.threads: int = threads
        self.has_spare_core = cores > self.threads
        self.further = FurtherLogger(self.settings, self.run.folder, before.get("logger_run"))
        self.facts: Results = {
            "name": self.settings.name,
            "monitor": self.settings.monitor,
            "engine": "stack" if self.settings.on_stack else "plain",
            "parameters": parameters,
            "samples": _counts(data),
            "device": device_name(self.device),
            "threads": threads,
            "notes": list(data.dataset.notes),
            "data": data.dataset.describe(),
        }

    @property
    def resume_from(self) -> Path | None:
        return self.run.last_checkpoint if self.resumed else None

    @property
    def is_running(self) -> bool:
        return not self.progress.outcome and self.progress.epochs < (self.pause_after or math.inf)

    @property
    def is_to_be_tested(self) -> bool:
        is_done = self.progress.outcome == "finished" and bool(self.progress.best)
        return is_done and self.settings.test and len(self.data.split.test) > 0

    def open(self) -> None:
        """Takes up the run where it left off. The caller holds the folder's lock."""
        if self.run.last_checkpoint.exists() or self.run.results.get("epochs"):
            self.resumed = load_checkpoint(self.run.last_checkpoint)
            check_same_data(self.resumed["data"], self.facts["data"])
            self.progress = Progress(**self.resumed["progress"])
            self.logs.rewind(self.progress.log_sizes)
        task = self.model.task
        columns = ["epoch", "step", "forward_passes", "train/lr", *(f"train/{name}" for name in task.tallied)]
        columns += [f"val/{name}" for name in (*task.scores, *self.model.further_metrics)]
        self.logs.start(self.settings.config, columns, anew=not self.resumed)
        self.logs.flush()
        if len(self.data.dataset.names):
            write_csv(self.run.folder / "split.csv", _parts(self.data))
        self.facts |= self.further.open()
        self._write_results("interrupted")
        self.clock = time.perf_counter()

    def consider(self, val: Scores) -> bool:
        """Tells whether a validation in the epoch under way is the best yet."""
        progress, monitor = self.progress, self.settings.monitor
        progress.checks_since_best += 1
        if val["loss"] is None:
            progress.outcome = "diverged"
        elif progress.best is None or merit(val, monitor) > merit(progress.best, monitor):
            progress.best, progress.best_epoch, progress.checks_since_best = (
                summary(val),
                progress.epochs + 1,
                0,
            )
            self.best_is_saved = False
            return True
        elif progress.checks_since_best == self.settings.early_stopping.patience:
            progress.outcome = "finished"
        return False

    def end_epoch(self, trained: Trained, val: Scores | None, inside: dict[str, float]) -> None:
        """Each point of a training curve is the mean since the one before."""
        progress, tags = self.progress, [f"train/{name}" for name in self.model.task.tallied]
        progress.epochs += 1
        progress.steps = trained.steps[-1]
        progress.forward_passes += int(trained.samples.sum()) * trained.passes
        closing = (
            {"epoch": progress.epochs, "forward_passes": progress.forward_passes}
            | tagged("val", val)
            | inside
        )

        starts = range(0, len(trained.steps), self.settings.trainer.log_every_n_steps)
        means = np.add.reduceat(trained.tallies, starts) / np.add.reduceat(trained.samples, starts)[:, None]
        for end, values in zip([*starts[1:], len(trained.steps)], means.tolist(), strict=True):
            point = dict(zip(tags, values, strict=True)) | {"train/lr": trained.rates[end - 1]}
            point |= closing if end == len(trained.steps) else {}
            self.logs.add_scalars(point, trained.steps[end - 1])
            if self.settings.logger and self.settings.on_stack:  # else the Trainer feeds it
                self.further.log(point, trained.steps[end - 1])
        row = dict(zip(tags, trained.tallies.sum(0) / trained.samples.sum(), strict=True))
        self.logs.add_row(point | row | {"step": progress.steps})
        if not math.isfinite(row["train/loss"]):
            progress.outcome = "diverged"

    def save(self, weights: Weights, best: Weights | None, state: Checkpoint) -> None:
        """`best` is needed unless `best_is_saved`.

        `state` is the optimizer's, and whatever else resuming needs.
        """
        progress, config, data = self.progress, self.settings.config, self.facts["data"]
        progress.seconds += (now := time.perf_counter()) - self.clock
        self.clock = now
        progress.log_sizes = self.logs.flush()
        header = lightning_keys(config, data) | {
            "config": config,
            "data": data,
            "scaling": self.data.scaling.stored(),
        }
        if not self.best_is_saved:
            content = {"epoch": progress.best_epoch, "state_dict": best, "val": progress.best}
            save_checkpoint(self.run.best_checkpoint, header | content)
            self.best_is_saved = True
        content = {"epoch": progress.epochs, "state_dict": weights, "progress": asdict(progress)}
        save_checkpoint(self.run.last_checkpoint, header | content | state)
        self._write_results("interrupted")

    def conclude(self) -> None:
        """Scores best.ckpt in full, and writes the final results."""
        assert self.progress.outcome
        results: Results = {}
        if self.progress.best:
            best = load_checkpoint(self.run.best_checkpoint)
            self.model.network.load_state_dict(best["state_dict"])
            results = {"best_epoch": best["epoch"]}
            results |= findings(self.model, self.data, self.test_scores, self.logs, self.progress.steps)
            self.further.log(tagged("best", results["val"]), self.progress.steps)
            self.logs.flush()
        if self.settings.trainer_options.get("fast_dev_run"):  # it was not meant to learn
            results.pop("problem", None)
        if self.progress.outcome == "diverged":
            results["problem"] = f"The run diverged in epoch {self.progress.epochs}. Lower optimizer.lr."
        self._write_results(self.progress.outcome, results)

    def _write_results(self, status: str, final: Results | None = None) -> None:
        progress = self.progress
        results = {
            "format": FORMAT,
            "status": status,
            "epochs": progress.epochs,
            "steps": progress.steps,
            "forward_passes": progress.forward_passes,
            "best_epoch": progress.best_epoch,
            "seconds": {"fit": progress.seconds},
            "val": progress.best,
        }
        if progress.forecast:
            results["forecast"] = progress.forecast
        write_json(self.run.results_file, results | self.facts | provenance() | (final or {}))


def _counts(data: DataModule) -> dict[str, int]:
    """`stopping` counts the samples that chose the best epoch, where they are not those of `val`."""
    counts = {"train": len(data.split.train), "val": len(data.rows("val")), "test": len(data.split.test)}
    return (
        counts
        if np.array_equal(data.split.val, data.rows("val"))
        else counts | {"stopping": len(data.split.val)}
    )


def _parts(data: DataModule) -> list[Sequence[Any]]:
    """Each of a user's samples, by its line or its file, and the part that it is in."""
    parts = np.empty(len(data.dataset.labels), object)
    parts[data.split.val], parts[data.rows("val")] = "stopping", "val"
    parts[data.split.train], parts[data.split.test] = "train", "test"
    return [("sample", "part"), *zip(data.dataset.names.tolist(), parts, strict=True)]
