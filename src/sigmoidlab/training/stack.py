"""Training trials to their end, as one stack. A single run is a stack of one."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from sigmoidlab.data.dataset import Dataset
from sigmoidlab.runs.checkpoints import load_checkpoint
from sigmoidlab.runs.files import locked
from sigmoidlab.runs.folder import Trial
from sigmoidlab.training.device import device_name, flushing_denormals
from sigmoidlab.training.module import StackModule
from sigmoidlab.training.record import Record
from sigmoidlab.training.recorder import OnProgress, Recorder
from sigmoidlab.training.threads import using_threads


def train_stack(
    trials: Sequence[Trial], dataset: Dataset, device: torch.device, on_progress: OnProgress
) -> None:
    """Starts or continues `trials`, whose folders exist."""
    with ExitStack() as held:
        for trial in trials:
            held.enter_context(locked(trial.run.folder))
        module = StackModule([trials[0].settings], dataset, device)
        facts = describe(module, dataset)
        held.enter_context(flushing_denormals())
        records = [Record(trial, facts) for trial in trials]
        for record in records:
            held.callback(record.close)

        # A trial that ends stops the fit, and the others go on from their checkpoints in a lower stack.
        # A kill can leave trials an epoch apart; those behind then train first.
        while running := [record for record in records if not record.progress.outcome]:
            epochs = min(record.progress.epochs for record in running)
            _fit([r for r in running if r.progress.epochs == epochs], dataset, device, on_progress)
        for record in records:
            _conclude(record, dataset, device)


def describe(module: StackModule, dataset: Dataset) -> dict[str, Any]:
    return {
        "parameters": module.parameter_count,
        "device": device_name(module.feed.device),
        "data": dataset.describe(),
    }


def _fit(records: Sequence[Record], dataset: Dataset, device: torch.device, on_progress: OnProgress) -> None:
    module = StackModule([record.settings for record in records], dataset, device)
    epochs_done = records[0].progress.epochs
    if epochs_done:
        module.resumed = [load_checkpoint(record.run.last_checkpoint) for record in records]
    recorder = Recorder(module, records, on_progress)
    with _quiet_lightning(), using_threads(module.threads[0]):
        trainer = Trainer(
            accelerator=device.type,
            devices=[device.index] if device.type == "cuda" else 1,
            max_epochs=module.shared.trainer.max_epochs,
            check_val_every_n_epoch=module.shared.trainer.check_val_every_n_epoch,
            callbacks=[recorder],
            plugins=[LightningEnvironment()],  # under Slurm it would install a requeue handler of its own
            num_sanity_val_steps=0,
            # Lightning's own serve one run; a stack writes to the folder of each trial.
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        counted = dict.fromkeys(("ready", "started", "processed", "completed"), epochs_done)
        trainer.fit_loop.epoch_progress.current.load_state_dict(counted)
        trainer.fit(module)
    recorder.charge_time()


def _conclude(record: Record, dataset: Dataset, device: torch.device) -> None:
    best = load_checkpoint(record.run.best_checkpoint) if record.progress.best else None
    test = None
    if best and record.settings.test and record.progress.outcome == "finished":
        module = StackModule([record.settings], dataset, device).eval()
        module.network.load_weights(0, best["state_dict"])
        with using_threads(module.threads[0]):
            (test,) = module.score("test")
    record.conclude(best, test)


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Its advice is about loaders, loggers and optimizers that a stack does not use."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        yield
