"""Training trials to their end, as one stack. A single run is a stack of one."""

import logging
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.accelerators import CUDAAccelerator
from lightning.pytorch.plugins.environments import LightningEnvironment

from sigmoidlab.data.dataset import Dataset, check_same_data
from sigmoidlab.runs.checkpoints import Checkpoint, load_checkpoint
from sigmoidlab.runs.files import locked
from sigmoidlab.runs.folder import Trial
from sigmoidlab.runs.pictures import above_each_other
from sigmoidlab.runs.scores import Scores
from sigmoidlab.settings import Settings
from sigmoidlab.training.device import device_name, flushing_denormals
from sigmoidlab.training.forecast import Forecast
from sigmoidlab.training.module import StackModule
from sigmoidlab.training.record import Record
from sigmoidlab.training.recorder import OnProgress, Recorder
from sigmoidlab.training.threads import using_threads

_RECONSTRUCTIONS = 12


def train_stack(
    trials: Sequence[Trial],
    dataset: Dataset,
    device: torch.device,
    on_progress: OnProgress,
    pause_after: int | None = None,
) -> None:
    """Starts or continues `trials`, whose folders exist, until they end or have done `pause_after` epochs."""
    with ExitStack() as held:
        for trial in trials:
            held.enter_context(locked(trial.run.folder))
        held.enter_context(flushing_denormals())
        facts = _describe(trials[0], dataset, device)
        records = [Record(trial, facts) for trial in trials]
        for record in records:
            held.callback(record.close)

        # A trial that ends stops the fit, and the others go on from their checkpoints in a lower stack.
        # A kill can leave trials an epoch apart; those behind then train first.
        limit = pause_after or trials[0].settings.trainer.max_epochs
        while running := [r for r in records if not r.progress.outcome and r.progress.epochs < limit]:
            epochs = min(record.progress.epochs for record in running)
            _fit([r for r in running if r.progress.epochs == epochs], dataset, device, on_progress, limit)
        for record in records:
            if record.progress.outcome:
                _conclude(record, dataset, device)


def score_test(settings: Settings, best: Checkpoint, dataset: Dataset, device: torch.device) -> Scores | None:
    module = _restored(settings, best, dataset, device)
    with using_threads(module.threads[0]):
        return module.score("test")[0]


def _restored(settings: Settings, best: Checkpoint, dataset: Dataset, device: torch.device) -> StackModule:
    check_same_data(best["data"], dataset.describe())
    module = StackModule([settings], dataset, device).eval()
    module.network.load_weights(0, best["state_dict"])
    return module


def _describe(trial: Trial, dataset: Dataset, device: torch.device) -> dict[str, Any]:
    module = StackModule([trial.settings], dataset, device)
    samples = {part: len(rows) for part, rows in module.feed.splits[0]._asdict().items()}
    return {
        "parameters": module.parameter_count,
        "samples": samples,
        "device": device_name(device),
        "data": dataset.describe(),
    }


def _fit(
    records: Sequence[Record], dataset: Dataset, device: torch.device, on_progress: OnProgress, epochs: int
) -> None:
    module = StackModule([record.settings for record in records], dataset, device)
    epochs_done = records[0].progress.epochs
    if epochs_done:
        module.resumed = [load_checkpoint(record.run.last_checkpoint) for record in records]
    recorder = Recorder(module, records, on_progress)
    pausing = epochs < module.shared.trainer.max_epochs
    _quiet_lightning()
    with using_threads(module.threads[0]):
        trainer = Trainer(
            accelerator=_SharedGPU() if device.type == "cuda" else "cpu",
            devices=[device.index] if device.type == "cuda" else 1,
            max_epochs=epochs,
            check_val_every_n_epoch=module.shared.trainer.check_val_every_n_epoch,
            callbacks=[Forecast(module, records), recorder] if pausing else [recorder],
            plugins=[LightningEnvironment()],  # under Slurm it would install a requeue handler of its own
            default_root_dir=records[0].run.folder,  # under Slurm it loads any hpc_ckpt_* that lies there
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
        test = score_test(record.settings, best, dataset, device)
    if best and record.settings.reconstructs and dataset.is_pictures:
        module = _restored(record.settings, best, dataset, device)
        rows = module.feed.rows("val")
        x = module.feed.inputs(rows[:, :: max(1, rows.shape[1] // _RECONSTRUCTIONS)][:, :_RECONSTRUCTIONS])
        pair = (values[0].T.cpu().numpy() * 255 for values in (x, module.loss.output(module.network(x))))
        record.logs.add_picture(
            "reconstructions", above_each_other(*pair, shape=dataset.shape), record.progress.steps
        )
    record.conclude(best, test)


class _SharedGPU(CUDAAccelerator):
    """Lightning frees the GPU's workspaces around each fit, which an overlapping stack may be using."""

    def setup(self, trainer: Trainer) -> None: ...

    def teardown(self) -> None: ...


def _quiet_lightning() -> None:
    """Its advice is about loaders, loggers and optimizers that a stack does not use."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
