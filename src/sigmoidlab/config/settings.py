"""A run's config as typed values, checked by pydantic."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field, SkipValidation, ValidationError
from pydantic.dataclasses import dataclass

from sigmoidlab.config.keys import Config, unknown_setting
from sigmoidlab.errors import UserError

MOST_TRIALS = 10_000
OWN_DATA = ("folder", "csv", "idx")
CLASSIFICATION_SCORES = ("accuracy", "precision", "recall", "f1", "auc", "loss", "log_loss")
RECONSTRUCTION_SCORES = ("mse", "loss")
# The keys that only some choices of a group have.
MODEL_KEYS = {
    "mlp": {"hidden", "activation", "dropout", "first_weights"},
    "logreg": {"one_output"},
    "autoencoder": {"hidden", "code", "activation", "dropout"},
    "lstm": {"hidden", "dropout"},
}
_TABLE_KEYS = (
    "label",
    "header",
    "decimal",
    "ignore",
    "categorical",
    "features",
    "form",
    "group",
    "test_path",
)
READER_KEYS = {"size": "folder"} | dict.fromkeys(_TABLE_KEYS, "csv")
_OPTIMIZER_KEYS = {
    "adamw": {"lr", "weight_decay", "betas"},
    "sgd": {"lr", "weight_decay", "momentum"},
    "lbfgs": {"iterations", "l2"},
    "random_search": {"scale", "candidates"},
    "hill_climb": {"scale", "candidates"},
}

Section = TypeVar("Section")
Count = Annotated[int, Field(gt=0)]
Index = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Text = Annotated[str, Field(min_length=1)]
Line = Annotated[str, Field(pattern=r"^\P{C}*$")]
Auto = Literal["auto"]
Columns = str | int | tuple[str | int, ...] | None
_STRICT = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


@dataclass(frozen=True, config=_STRICT)
class Data:
    name: Literal["mnist", "mnist_5k", "fashion_mnist", "notmnist", "folder", "csv", "idx"]
    root: Text | None = None
    mirrors: Text | tuple[Text, ...] | None = None
    path: Text | None = None
    batch_size: Count | Literal["auto", "all"] = "auto"
    fold: Index | None = None
    folds: Annotated[int, Field(gt=1)] = 5
    augment: Annotated[float, Field(ge=0, le=5)] = 0.0
    upstrokes: BelowOne = 0.0
    size: Count = 64
    label: str | int | None = None
    header: bool | None = None
    decimal: Literal["point", "comma"] | None = None
    ignore: Columns = None
    categorical: Columns = None
    features: Columns = None
    form: Literal["table", "picture"] | None = None
    group: str | int | None = None
    test_path: Text | None = None
    holdout: bool = True
    positive: str | int | bool | None = None
    class_weight: Literal["balanced"] | None = None
    format: Literal[1, 2] = 2  # a run of format 1 keeps that release's reading, scaling and split

    @property
    def source(self) -> "Data":
        """Without the settings that leave the dataset as it is."""
        return replace(self, batch_size=1, fold=None, augment=0, upstrokes=0, mirrors=None)

    def __post_init__(self) -> None:
        if self.fold is not None and self.fold >= self.folds:
            raise UserError(
                f"data.fold={self.fold} is past the last of {self.folds} folds. Raise data.folds."
            )
        if (self.name in OWN_DATA) != (self.path is not None):
            raise UserError(
                "Your own data needs both data.path=PATH and one of data=folder, data=csv or data=idx."
            )


@dataclass(frozen=True, config=_STRICT)
class Model:
    name: Literal["mlp", "logreg", "autoencoder", "lstm"]
    hidden: Count | tuple[Count, ...] = ()
    activation: Literal["sigmoid", "tanh", "relu", "identity", "step"] = "sigmoid"
    dropout: BelowOne = 0.0
    code: Count = 32
    first_weights: Literal["xavier", "steep"] = "xavier"
    one_output: bool = True


@dataclass(frozen=True, config=_STRICT)
class Target:
    """A class that the config names by `_target_`, with the keys beside it."""

    path: str
    arguments: Config


@dataclass(frozen=True, config=_STRICT)
class Optimizer:
    name: Literal["adamw", "sgd", "lbfgs", "random_search", "hill_climb"]
    lr: Positive = 1.0
    weight_decay: NotNegative = 0.0
    momentum: BelowOne = 0.0
    betas: tuple[BelowOne, BelowOne] = (0.9, 0.99)
    scale: Positive = 1.0
    candidates: Annotated[int, Field(gt=0, le=1000)] = 1
    iterations: Count = 1
    l2: NotNegative = 0.0

    @property
    def uses_gradient(self) -> bool:
        return "candidates" not in _OPTIMIZER_KEYS[self.name]

    @property
    def rate(self) -> float:
        """What the schedule scales."""
        return self.lr if self.uses_gradient else self.scale


@dataclass(frozen=True, config=_STRICT)
class Schedule:
    name: Literal["linear", "cosine", "constant"]
    warmup: BelowOne = 0.0


@dataclass(frozen=True, config=_STRICT)
class EarlyStopping:
    patience: Count | None = None


@dataclass(frozen=True, config=_STRICT)
class Trainer:
    max_epochs: Count | Literal[-1] = 10
    max_steps: Count | Literal[-1] = -1
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"] = "auto"
    devices: Count | Annotated[tuple[Index, ...], Field(min_length=1)] | Auto = "auto"
    precision: str | int = "32-true"
    gradient_clip_val: NotNegative | None = None
    limit_train_batches: Count | Share = 1.0
    check_val_every_n_epoch: Count | None = 1
    log_every_n_steps: Count = 50
    enable_progress_bar: bool = True
    threads: Count | Auto = "auto"
    cuda_graph: bool = False

    @property
    def is_double(self) -> bool:
        return self.precision in ("64-true", "64", 64)


@dataclass(frozen=True, config=_STRICT)
class Cluster:
    name: Literal["local", "slurm"] = "local"
    workers: Count | Auto = "auto"
    overlap: Count | Auto = "auto"
    stack_size: Count | Auto = "auto"
    cpus: Count = 1
    gpus: Index = 0
    memory_gb: Count | None = None
    minutes: Count = 60
    at_once: Count = 64
    partition: Line | None = None
    account: Line | None = None
    qos: Line | None = None
    constraint: Line | None = None


@dataclass(frozen=True, config=_STRICT)
class Search:
    trials: Annotated[int, Field(gt=0, le=MOST_TRIALS)]
    first_round: Count
    round: Count
    rungs: tuple[Share, ...]
    keep: Share


@dataclass(frozen=True, config=_STRICT)
class Settings:
    config: SkipValidation[Config]  # as written, for storing and showing
    data: Data
    model: Model | Target
    optimizer: Optimizer | Target
    schedule: Schedule | Target
    early_stopping: EarlyStopping
    trainer: Trainer
    trainer_options: Config  # the further arguments of Lightning's Trainer, which checks them itself
    logger: Target | None
    callbacks: dict[str, Target]
    metrics: dict[str, Target]
    seed: Index
    loss: Literal["bce", "cross_entropy", "mse"]
    monitor: Text
    engine: Literal["auto", "plain", "stack"]
    recipe: Literal["usual", "small"]
    test: bool
    name: Annotated[Line, Field(max_length=100)] | None
    init: Text | None

    @property
    def uses_gradient(self) -> bool:
        return isinstance(self.optimizer, Target) or self.optimizer.uses_gradient

    @property
    def beyond_the_stack(self) -> list[str]:
        """What is asked that only the plain engine does."""
        model, trainer = self.model, self.trainer
        asked = {
            "a module of your own": isinstance(model, Target),
            "model=lstm": isinstance(model, Model) and model.name == "lstm",
            "model.dropout": isinstance(model, Model) and model.dropout,
            "optimizer._target_": isinstance(self.optimizer, Target),
            "optimizer=lbfgs": isinstance(self.optimizer, Optimizer) and self.optimizer.name == "lbfgs",
            "data.class_weight": self.data.class_weight,
            "schedule._target_": isinstance(self.schedule, Target),
            "a callback": self.callbacks,
            "a further metric": self.metrics,
            "a further logger": self.logger and self.uses_gradient,
            "trainer.precision": not trainer.is_double and trainer.precision not in ("32-true", "32", 32),
            "trainer.accelerator=mps": trainer.accelerator == "mps",
            "trainer.max_epochs=-1": trainer.max_epochs == -1,
            "trainer.check_val_every_n_epoch=null": trainer.check_val_every_n_epoch is None,
        }
        return [what for what, wanted in asked.items() if wanted] + [
            f"trainer.{k}" for k in self.trainer_options
        ]

    @property
    def on_stack(self) -> bool:
        return self.engine != "plain" and not self.beyond_the_stack


def parse(config: Config) -> Settings:
    rest = dict(config)

    def section(name: str) -> Config:
        return _group(name, rest.pop(name, None))

    def chosen(kind: Callable[..., Section], name: str) -> Section | Target:
        values = section(name)
        return _target(name, values) or checked(kind, f"{name}.", values)

    def named(name: str) -> dict[str, Target | None]:
        groups = {key: _group(f"{name}.{key}", values) for key, values in section(name).items()}
        return {key: _target(f"{name}.{key}", values, needed=True) for key, values in groups.items()}

    if "experiment" in rest:
        raise UserError("The experiment's file sets nothing. Make its very first line: # @package _global_")
    options, logger = section("trainer"), section("logger")
    trainer = {field.name: options.pop(field.name) for field in fields(Trainer) if field.name in options}
    parts = {
        "data": checked(Data, "data.", section("data")),
        "model": chosen(Model, "model"),
        "optimizer": chosen(Optimizer, "optimizer"),
        "schedule": chosen(Schedule, "schedule"),
        "early_stopping": checked(EarlyStopping, "early_stopping.", section("early_stopping")),
        "trainer": checked(Trainer, "trainer.", trainer),
        "trainer_options": options,
        "logger": _target("logger", logger, needed=bool(logger.keys() - {"_target_"})),
        "callbacks": named("callbacks"),
        "metrics": named("metrics"),
    }
    settings = checked(Settings, "", rest | parts | {"config": config})
    _check_keys(settings)
    _check_task(settings)
    _check_engine(settings)
    return settings


def checked(kind: Callable[..., Section], prefix: str, values: Config) -> Section:
    """Builds the dataclass `kind`, and words pydantic's refusal."""
    try:
        return kind(**{key: tuple(v) if isinstance(v, list) else v for key, v in values.items()})
    except ValidationError as refusal:
        errors = refusal.errors()
    key = str(errors[0]["loc"][0])
    if errors[0]["type"] == "unexpected_keyword_argument":
        raise unknown_setting(prefix + key, (prefix + field.name for field in fields(kind)))  # type: ignore[arg-type]
    if key not in values:
        raise UserError(f"{prefix}{key} is missing. Give it a value.")
    own = [error for error in errors if error["loc"][0] == key]
    # Of a choice of types, the one that the value has says most.
    telling = [error for error in own if not error["type"].endswith("_type")] or own
    wanted = " or ".join(dict.fromkeys(error["msg"].removeprefix("Input should be ") for error in telling))
    if errors[0]["type"] == "string_pattern_mismatch":
        wanted = "one line of text"
    raise UserError(
        f"{prefix}{key}={values[key]} is not allowed. Expected: {wanted.replace('tuple', 'list')}."
    )


def _group(name: str, values: Any) -> Config:
    if not isinstance(values, dict):
        raise UserError(
            f"{name} must be a group of settings, not {values!r}. Set its keys, as in {name}.KEY="
        )
    return dict(values)


def _target(name: str, values: Config, needed: bool = False) -> Target | None:
    path = values.pop("_target_", None)
    if path is None and not needed:
        return None
    if not isinstance(path, str) or "." not in path:
        raise UserError(f"{name}._target_={path} is not allowed. Give a class as module.Class.")
    return Target(path, values)


def _check_keys(settings: Settings) -> None:
    """A key that would do nothing is a mistake."""
    for group, choices in (("model", MODEL_KEYS), ("optimizer", _OPTIMIZER_KEYS)):
        if not isinstance(choice := getattr(settings, group), Target):
            given = settings.config[group].keys() - {"name", "_target_"}
            if extra := given - choices[choice.name]:
                raise UserError(
                    f"{group}={choice.name} has no {min(extra)}. Remove {group}.{min(extra)}; "
                    f"and choose by {group}=, since {group}.name= only renames."
                )
            for key in choices[choice.name] - given:
                raise UserError(
                    f"{group}.name= only renames, and leaves no {key}. Use {group}={choice.name}."
                )
    for key, reader in READER_KEYS.items():
        if key in settings.config["data"] and settings.data.name != reader:
            raise UserError(f"data.{key} is for data={reader}. Remove it, or add that.")


def _check_task(settings: Settings) -> None:
    model = settings.model
    is_autoencoder = isinstance(model, Model) and model.name == "autoencoder"
    if is_autoencoder and settings.loss == "cross_entropy":
        raise UserError("An autoencoder's outputs are not a choice among classes. Use loss=mse or loss=bce.")
    if is_autoencoder and settings.data.class_weight:
        raise UserError("An autoencoder has no use for classes. Remove data.class_weight.")
    scores = (*(RECONSTRUCTION_SCORES if is_autoencoder else CLASSIFICATION_SCORES), *settings.metrics)
    if settings.monitor not in scores:
        raise UserError(f"This run has no {settings.monitor} to monitor. Give one of {', '.join(scores)}.")
    if settings.uses_gradient and isinstance(model, Model) and model.activation == "step":
        raise UserError(
            "The step's slope is zero wherever it has one, so no gradient reaches the layers below it. "
            "Use optimizer=hill_climb or optimizer=random_search, or model.activation=sigmoid."
        )


def _check_engine(settings: Settings) -> None:
    trainer = settings.trainer
    if not settings.uses_gradient and (trainer.cuda_graph or trainer.gradient_clip_val):
        raise UserError("Remove trainer.cuda_graph and gradient_clip_val: this optimizer has neither.")
    needs_the_stack = {
        "engine=stack": settings.engine == "stack",
        "An optimizer without a gradient": not settings.uses_gradient,
        "trainer.cuda_graph": trainer.cuda_graph,
    }
    for what, wanted in needs_the_stack.items():
        if wanted and not settings.on_stack:
            other = next(iter(settings.beyond_the_stack), "engine=plain")
            raise UserError(f"{what} needs the stack, which cannot serve {other}. Remove one of the two.")
    options = settings.trainer_options
    if options.get("num_nodes", 1) != 1 or options.get("strategy", "auto") not in ("auto", "single_device"):
        raise UserError("A run uses one device. Remove trainer.strategy and trainer.num_nodes.")
    if "default_root_dir" in options:
        raise UserError("trainer.default_root_dir is the run's folder. Name that with hydra.run.dir=.")
    decays = isinstance(settings.schedule, Schedule) and settings.schedule.name != "constant"
    if decays and trainer.max_epochs == trainer.max_steps == -1:
        raise UserError("A schedule needs an end. Give trainer.max_steps, or schedule=constant.")
