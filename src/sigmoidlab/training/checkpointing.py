"""Between Lightning's checkpoints and a run's best.ckpt and last.ckpt."""

from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning_utilities import apply_to_collection

from sigmoidlab.runs.checkpoints import Checkpoint, copied, load_checkpoint
from sigmoidlab.training.build import lightning_keys
from sigmoidlab.training.record import Record, Weights

_THE_RECORDS_OWN = ("epoch", "state_dict", "hyper_parameters", "hparams_name")


class RunCheckpoints(TorchCheckpointIO):
    """Hands the run's own two files to its record.

    Others, such as `ModelCheckpoint`'s, are left to Lightning.
    """

    def __init__(self, record: Record) -> None:
        self.record, self.run = record, record.run
        self.best: Weights | None = None

    def save_checkpoint(self, checkpoint: Checkpoint, path: Any, storage_options: Any = None) -> None:
        if Path(path) != self.run.last_checkpoint:
            return super().save_checkpoint(checkpoint, path, storage_options)
        state = {key: value for key, value in checkpoint.items() if key not in _THE_RECORDS_OWN}
        for key in state.keys() & {"callbacks", "lr_schedulers"}:  # `weights_only` refuses NumPy's numbers
            state[key] = apply_to_collection(state[key], np.generic, np.generic.item)
        batches = checkpoint["loops"]["fit_loop"]["epoch_loop.batch_progress"]["total"]["completed"]
        state["loops"] = _between_epochs(self.record.progress.epochs, checkpoint["global_step"], batches)
        state["optimizer"] = checkpoint["optimizer_states"][0]
        self.record.save(copied(self.record.model.network.state_dict()), self.best, state)

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> Checkpoint:
        if Path(path) not in (self.run.last_checkpoint, self.run.best_checkpoint):
            return super().load_checkpoint(path, *args, **kwargs)
        stored = load_checkpoint(Path(path))
        missing = lightning_keys(stored["config"], stored["data"])
        if progress := stored.get("progress"):
            loops = _between_epochs(progress["epochs"], progress["steps"], progress["steps"])
            missing |= {"loops": loops, "optimizer_states": [], "lr_schedulers": []}
        return missing | stored


def adopt_optimizer_state(trainer: Trainer, resumed: Checkpoint | None) -> None:
    """From a last.ckpt that Lightning did not write: the stack's, or one of format 1."""
    if not resumed or "optimizer_states" in resumed:
        return
    (optimizer,), (schedule,) = trainer.optimizers, trainer.lr_scheduler_configs
    parameters = optimizer.param_groups[0]["params"]
    state = {
        k: {name: value if name == "step" else value.reshape_as(parameters[k]) for name, value in own.items()}
        for k, own in resumed["optimizer"]["state"].items()
    }
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    schedule.scheduler.load_state_dict({"last_epoch": trainer.global_step})


def _between_epochs(epochs: int, steps: int, batches: int) -> Checkpoint:
    """Lightning's counters at rest.

    From those that it saves inside a hook, it would repeat or skip other hooks.
    """

    def counted(total: int, current: int, stages: tuple[str, ...]) -> Checkpoint:
        return {"total": dict.fromkeys(stages, total), "current": dict.fromkeys(stages, current)}

    stages, ends = ("ready", "started", "processed", "completed"), ("ready", "completed")
    optimizer = {"step": counted(steps, 0, ends), "zero_grad": counted(steps, 0, (*ends, "started"))}
    fit_loop = {
        "epoch_progress": counted(epochs, epochs, stages),
        "epoch_loop.state_dict": {"_batches_that_stepped": steps},
        "epoch_loop.batch_progress": counted(batches, 0, stages) | {"is_last_batch": False},
        "epoch_loop.automatic_optimization.optim_progress": {"optimizer": optimizer},
    }
    return {"fit_loop": fit_loop, "validate_loop": {}, "test_loop": {}, "predict_loop": {}}
