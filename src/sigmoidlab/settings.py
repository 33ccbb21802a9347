"""A run's config as typed, checked values. Imports nothing heavy, so that a mistake is reported at once."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from sigmoidlab.errors import UserError
from sigmoidlab.rules import (
    BELOW_ONE,
    COUNT,
    FLAG,
    INDEX,
    LINE,
    NOT_NEGATIVE,
    NULL,
    POSITIVE,
    SHARE,
    TEXT,
    Rule,
    checked,
    list_of,
    number,
    one_of,
    setting,
)

Config = dict[str, Any]

MOST_TRIALS = 10_000
_OPTIMIZER_KEYS = {
    "adamw": {"lr", "weight_decay", "betas"},
    "sgd": {"lr", "weight_decay", "momentum"},
    "random_search": {"scale", "candidates"},
    "hill_climb": {"scale", "candidates"},
}
_OWN_DATA = ("folder", "csv", "idx")


@dataclass(frozen=True)
class Data:
    name: str = setting(one_of("mnist", "mnist_5k", "fashion_mnist", "notmnist", *_OWN_DATA))
    root: str | None = setting(TEXT | NULL)
    mirrors: str | tuple[str, ...] | None = setting(
        Rule("a URL", TEXT.accepts) | list_of(TEXT, "a list") | NULL
    )
    batch_size: int | str = setting(COUNT | one_of("auto"))
    fold: int | None = setting(INDEX | NULL)
    folds: int = setting(Rule("a whole number above 1", lambda v: type(v) is int and v > 1))
    augment: float = setting(number("a strength from 0 to 5", lambda v: 0 <= v <= 5), 0.0)
    upstrokes: float = setting(BELOW_ONE, 0.0)
    path: str | None = setting(TEXT | NULL)
    size: int = setting(COUNT, 64)
    label: str | int | None = setting(Rule("a name or number", lambda v: type(v) in (str, int)) | NULL)
    header: bool | None = setting(FLAG | NULL)
    decimal: str | None = setting(one_of("point", "comma", None))

    def batch_size_for(self, samples: int) -> int:
        """`auto` gives a small dataset about 32 steps in an epoch, so that ten epochs teach it something."""
        return self.batch_size if isinstance(self.batch_size, int) else min(128, max(4, samples // 32))


@dataclass(frozen=True)
class Model:
    name: str = setting(one_of("mlp", "logreg", "autoencoder", "lstm"))
    hidden: int | tuple[int, ...] = setting(COUNT | list_of(COUNT, "a list of them"), ())
    activation: str = setting(one_of("sigmoid", "tanh", "relu", "identity", "step"), "sigmoid")

    code: int = setting(COUNT, 32)

    @property
    def hidden_sizes(self) -> tuple[int, ...]:
        listed = (
            (self.hidden,) * (2 if self.name == "mlp" else 1) if isinstance(self.hidden, int) else self.hidden
        )
        return (*listed, self.code, *listed[::-1]) if self.name == "autoencoder" else listed


@dataclass(frozen=True)
class Target:
    """A class that the config names by `_target_`, with the keys beside it."""

    path: str
    arguments: Config


@dataclass(frozen=True)
class Optimizer:
    name: str = setting(one_of(*_OPTIMIZER_KEYS))
    lr: float = setting(POSITIVE, 1.0)
    weight_decay: float = setting(NOT_NEGATIVE, 0.0)
    momentum: float = setting(BELOW_ONE, 0.0)
    betas: tuple[float, float] = setting(list_of(BELOW_ONE, "two numbers from 0 to below 1", 2), (0.9, 0.99))
    scale: float = setting(POSITIVE, 1.0)
    candidates: int = setting(Rule("1 to 1,000", lambda v: COUNT.accepts(v) and v <= 1000), 1)

    @property
    def uses_gradient(self) -> bool:
        return "lr" in _OPTIMIZER_KEYS[self.name]

    @property
    def rate(self) -> float:
        """What the schedule scales."""
        return self.lr if self.uses_gradient else self.scale


@dataclass(frozen=True)
class Schedule:
    name: str = setting(one_of("linear", "cosine", "constant"))
    warmup: float = setting(BELOW_ONE, 0.0)


@dataclass(frozen=True)
class EarlyStopping:
    patience: int | None = setting(COUNT | NULL)


@dataclass(frozen=True)
class Trainer:
    max_epochs: int = setting(COUNT)
    max_steps: int = setting(COUNT | one_of(-1))
    accelerator: str = setting(one_of("auto", "cpu", "gpu", "cuda"))
    devices: int | tuple[int] = setting(one_of(1) | list_of(INDEX, "one GPU's index, like [2]", 1))
    precision: str | int = setting(one_of("32-true", "64-true", 32, 64))
    gradient_clip_val: float | None = setting(NOT_NEGATIVE | NULL)
    limit_train_batches: int | float = setting(COUNT | SHARE)
    check_val_every_n_epoch: int = setting(COUNT)
    log_every_n_steps: int = setting(COUNT)
    enable_progress_bar: bool = setting(FLAG)
    threads: int | str = setting(COUNT | one_of("auto"))
    cuda_graph: bool = setting(FLAG)

    @property
    def is_double(self) -> bool:
        return self.precision in ("64-true", 64)


@dataclass(frozen=True)
class Cluster:
    name: str = setting(one_of("local", "slurm"), "local")
    workers: int | str = setting(COUNT | one_of("auto"), "auto")
    overlap: int | str = setting(COUNT | one_of("auto"), "auto")
    stack_size: int | str = setting(COUNT | one_of("auto"), "auto")
    cpus: int = setting(COUNT, 1)
    gpus: int = setting(INDEX, 0)
    memory_gb: int | None = setting(COUNT | NULL)
    minutes: int = setting(COUNT, 60)
    at_once: int = setting(COUNT, 64)
    partition: str | None = setting(LINE | NULL)
    account: str | None = setting(LINE | NULL)
    qos: str | None = setting(LINE | NULL)
    constraint: str | None = setting(LINE | NULL)


@dataclass(frozen=True)
class Search:
    trials: int = setting(Rule(f"1 to {MOST_TRIALS:,}", lambda v: COUNT.accepts(v) and v <= MOST_TRIALS))
    first_round: int = setting(COUNT)
    round: int = setting(COUNT)
    rungs: tuple[float, ...] = setting(list_of(SHARE, "a list of shares, like [0.1,0.3]"))
    keep: float = setting(SHARE)


@dataclass(frozen=True)
class Settings:
    config: Config = field(compare=False, repr=False)  # as written, for storing and showing
    data: Data
    model: Model | Target
    optimizer: Optimizer
    schedule: Schedule
    early_stopping: EarlyStopping
    trainer: Trainer
    logger: Target | None
    seed: int = setting(INDEX)
    loss: str = setting(one_of("bce", "cross_entropy", "mse"))
    test: bool = setting(FLAG)

    @property
    def is_dense(self) -> bool:
        return isinstance(self.model, Model) and self.model.name != "lstm"

    @property
    def reconstructs(self) -> bool:
        """Whether the network's target is its own input."""
        return isinstance(self.model, Model) and self.model.name == "autoencoder"

    @property
    def stacks(self) -> bool:
        """Gradient-free optimizers use the trial axis themselves; some loggers keep one run a process."""
        return self.is_dense and self.optimizer.uses_gradient and not self.logger


def parse(config: Config) -> Settings:
    rest = dict(config)

    def section(name: str) -> Config:
        values = rest.pop(name, None)
        if not isinstance(values, dict):
            raise UserError(f"{name} must be a group of settings, not {values!r}. See --help.")
        return dict(values)

    if "experiment" in rest:
        raise UserError("The experiment's file sets nothing. Make its very first line: # @package _global_")
    model = section("model")
    parts = {
        "data": checked(Data, "data.", section("data")),
        "model": _target("model", model) or checked(Model, "model.", model),
        "optimizer": checked(Optimizer, "optimizer.", section("optimizer")),
        "schedule": checked(Schedule, "schedule.", section("schedule")),
        "early_stopping": checked(EarlyStopping, "early_stopping.", section("early_stopping")),
        "trainer": checked(Trainer, "trainer.", section("trainer")),
        "logger": _target("logger", section("logger")),
    }
    settings = checked(Settings, "", rest, config=config, **parts)
    _check_together(settings)
    return settings


def flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each setting under the dotted key that overrides it."""
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def changed(config: Config, values: Config) -> Config:
    """A copy of `config` with `values` set, each by its dotted key."""
    config = deepcopy(config)
    for key, value in values.items():
        *sections, name = key.split(".")
        reduce(lambda node, section: node.setdefault(section, {}), sections, config)[name] = value
    return config


def _target(name: str, values: Config) -> Target | None:
    path = values.pop("_target_", None)
    if path is not None and not (TEXT.accepts(path) and "." in path):
        raise UserError(f"{name}._target_={path} is not allowed. Give a class as module.Class.")
    return Target(path, values) if path else None


def _check_together(settings: Settings) -> None:
    data, optimizer = settings.data, settings.optimizer
    if data.fold is not None and data.fold >= data.folds:
        raise UserError(f"data.fold={data.fold} is past the last of {data.folds} folds. Raise data.folds.")
    if (data.name in _OWN_DATA) != (data.path is not None):
        raise UserError(
            "Your own data needs both data.path=PATH and one of data=folder, data=csv or data=idx."
        )
    for foreign in settings.config["optimizer"].keys() - {"name", *_OPTIMIZER_KEYS[optimizer.name]}:
        raise UserError(f"optimizer={optimizer.name} has no {foreign}. Remove optimizer.{foreign}.")
    model, trainer = settings.model, settings.trainer
    if optimizer.uses_gradient and isinstance(model, Model) and model.activation == "step":
        raise UserError(
            "The step's slope is zero wherever it has one, so no gradient reaches the layers below it. "
            "Use optimizer=hill_climb or optimizer=random_search, or model.activation=sigmoid."
        )
    if settings.reconstructs and settings.loss == "cross_entropy":
        raise UserError("An autoencoder's outputs are not a choice among classes. Use loss=mse or loss=bce.")
    if not optimizer.uses_gradient and not settings.is_dense:
        raise UserError(
            f"optimizer={optimizer.name} stacks its candidates, as only dense networks can. Use adamw."
        )
    if not optimizer.uses_gradient and (trainer.cuda_graph or trainer.gradient_clip_val):
        raise UserError(
            f"Remove trainer.cuda_graph and gradient_clip_val: optimizer={optimizer.name} has neither."
        )
