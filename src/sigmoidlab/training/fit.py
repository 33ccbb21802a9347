"""From a run's settings to its DataModule, Classifier and Trainer."""

import inspect
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint as CheckpointCallback
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from torchmetrics import Metric

from sigmoidlab.config.keys import Config, unknown_setting
from sigmoidlab.config.settings import Data, Model, Settings, Target
from sigmoidlab.config.targets import built, construct, constructor
from sigmoidlab.data.datamodule import DataModule
from sigmoidlab.data.dataset import Dataset
from sigmoidlab.data.scaling import Scaling
from sigmoidlab.data.sources import load_dataset
from sigmoidlab.errors import UserError
from sigmoidlab.models.dense import DenseNetwork
from sigmoidlab.runs.folder import Trial
from sigmoidlab.training.build import hyperparameters
from sigmoidlab.training.callbacks import Recorder
from sigmoidlab.training.checkpointing import RunCheckpoints
from sigmoidlab.training.classifier import Classifier
from sigmoidlab.training.device import choose_dtype
from sigmoidlab.training.loggers import CallbackLogger
from sigmoidlab.training.origins import as_format_1_read_it, held_out_but_seen, origin_of, take_weights
from sigmoidlab.training.record import Record
from sigmoidlab.training.schedules import WarmupDecay
from sigmoidlab.training.session import hiding_unusable_gpus, quiet_lightning
from sigmoidlab.training.watcher import Watcher

_TRAINER_KEYS = inspect.signature(Trainer).parameters.keys()


class Datasets(dict[tuple[Data, str | None], Dataset]):
    """Loads each dataset of a sweep once. Forked workers inherit what is loaded."""

    def of(self, trial: Trial) -> Dataset:
        data = trial.settings.data
        if (key := (data.source, trial.settings.init)) not in self:
            origin = origin_of(trial)
            self[key] = load_dataset(data, origin["data"] if origin else None, as_format_1_read_it(trial))
            if origin and (seen := held_out_but_seen(self[key], data, origin)):
                note = (
                    f"Warning: the run in init= was trained on {seen:,} of the validation and test samples."
                )
                self[key] = replace(self[key], notes=(*self[key].notes, note))
        return self[key]


def make_data(trial: Trial, datasets: Datasets | None = None) -> DataModule:
    settings = trial.settings
    name = settings.model.name if isinstance(settings.model, Model) else None
    pixels = "ink" if name == "autoencoder" else "centred" if name else "plain"
    data = DataModule(seed=settings.seed, pixels=pixels, **asdict(settings.data))
    data.dataset = (Datasets() if datasets is None else datasets).of(trial)
    data.dtype = choose_dtype(settings.trainer)
    if origin := origin_of(trial):
        data.scaling = Scaling.restored(origin["scaling"])
    data.setup("fit")
    return data


def make_model(trial: Trial, data: DataModule) -> Classifier:
    settings = trial.settings
    metrics = {
        name: construct(constructor(target, Metric), task="multiclass", num_classes=len(data.classes))
        for name, target in settings.metrics.items()
    }
    if settings.monitor in metrics and metrics[settings.monitor].higher_is_better is False:
        raise UserError(
            f"A further metric is monitored for its highest value, and {settings.monitor} is an error."
        )
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(settings.seed)
        model = Classifier(**hyperparameters(settings.config, data.dataset.describe()), metrics=metrics)
    if isinstance(model.network, DenseNetwork) and isinstance(settings.model, Model):
        model.network.reset_parameters(torch.Generator().manual_seed(settings.seed))
    model.to(choose_dtype(settings.trainer))
    if origin := origin_of(trial):
        take_weights(model.network, origin, data.classes)
    if not settings.on_stack:
        _choose_optimizer(model, settings, len(data.split.train))
    return model


def make_trainer(record: Record, watcher: Watcher) -> Trainer:
    """The settings' own callbacks and options, and what it takes to keep the run's record."""
    settings, device = record.settings, record.device
    check_trainer_options(settings)
    options = built(settings.trainer_options) if settings.trainer_options else {}
    callbacks = [
        construct(constructor(target, Callback), dirpath=str(record.run.folder / "checkpoints"))
        for target in settings.callbacks.values()
    ] + _listed(options.pop("callbacks", None))
    tags = {
        f"{part}/{name}"
        for part in ("val", "test")
        for name in (*record.model.task.scores, *settings.metrics)
    }
    loggers = [*_listed(record.further.logger), *_listed(options.pop("logger", None))]
    loggers.append(CallbackLogger(record.logs, {"epoch", "train/loss", *tags}))
    checkpoints = RunCheckpoints(record)
    # Under Slurm, Lightning's own choice of environment would install a requeue handler.
    plugins: list[Any] = [checkpoints, LightningEnvironment(), *_listed(options.pop("plugins", None))]

    arguments: Config = {
        key: value for key, value in asdict(settings.trainer).items() if key in _TRAINER_KEYS
    } | {
        "accelerator": device.type,
        "devices": [device.index] if device.type == "cuda" else 1,
        "default_root_dir": record.run.folder,
        "num_sanity_val_steps": 0,
        # The record saves, and the watcher shows progress, unless a callback for that is given.
        "enable_checkpointing": any(isinstance(callback, CheckpointCallback) for callback in callbacks),
        "enable_progress_bar": any(isinstance(callback, ProgressBar) for callback in callbacks),
        "enable_model_summary": False,
        "enable_autolog_hparams": False,
    }
    with quiet_lightning(), hiding_unusable_gpus(device):
        try:
            recorder = Recorder(record, checkpoints, watcher)
            return Trainer(
                **arguments | options, callbacks=[recorder, *callbacks], logger=loggers, plugins=plugins
            )
        except (MisconfigurationException, ValueError, TypeError, ImportError) as error:
            raise UserError(f"Lightning refuses the trainer settings: {error}") from None


def check_trainer_options(settings: Settings) -> None:
    for key in settings.trainer_options.keys() - _TRAINER_KEYS:
        raise unknown_setting(f"trainer.{key}", (f"trainer.{name}" for name in _TRAINER_KEYS))


def _choose_optimizer(model: Classifier, settings: Settings, samples: int) -> None:
    chosen, schedule = settings.optimizer, settings.schedule
    if isinstance(chosen, Target):
        model.make_optimizer = constructor(chosen, torch.optim.Optimizer)
    elif chosen.name == "lbfgs":  # its line search finds the rate
        options: Config = {
            "max_iter": chosen.iterations,
            "line_search_fn": "strong_wolfe",
            "history_size": 20,
        }
        model.make_optimizer, model.make_scheduler = partial(torch.optim.LBFGS, **options), None
        model.l2 = chosen.l2 / samples
        return
    else:
        shared: Config = {"lr": chosen.lr, "weight_decay": chosen.weight_decay, "fused": True}
        if chosen.name == "adamw":
            model.make_optimizer = partial(torch.optim.AdamW, betas=chosen.betas, **shared)
        else:
            model.make_optimizer = partial(torch.optim.SGD, momentum=chosen.momentum, **shared)
    if isinstance(schedule, Target):
        arguments = dict(schedule.arguments)
        model.interval = arguments.pop("interval", None)
        if model.interval not in (None, "step", "epoch"):
            raise UserError(f"schedule.interval={model.interval} is not allowed. Give step or epoch.")
        model.make_scheduler = constructor(
            Target(schedule.path, arguments), torch.optim.lr_scheduler.LRScheduler
        )
    else:
        model.make_scheduler = partial(WarmupDecay, shape=schedule.name, warmup=schedule.warmup)
    # A wrong argument shows now, before the run has a folder.
    construct(model.make_scheduler, construct(model.make_optimizer, model.parameters()), total_steps=1000)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None or isinstance(value, bool) else [value]
