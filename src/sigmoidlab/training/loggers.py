"""A run's further logger, which the config names, and the logger for callbacks' own values."""

from pathlib import Path
from typing import Any, Self

from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from torch.utils.tensorboard import SummaryWriter

from sigmoidlab.config.keys import flatten
from sigmoidlab.config.settings import Settings
from sigmoidlab.config.targets import construct, constructor
from sigmoidlab.runs.logs import Logs


class FurtherLogger:
    """Stays one run of its service across a resume or a search's pause.

    Without `logger._target_` it does nothing.
    """

    def __init__(self, settings: Settings, folder: Path, earlier_run: str | int | None) -> None:
        self.config, self.is_new = settings.config, earlier_run is None
        self.logger: Logger | None = None
        if settings.logger:
            bound, offered = constructor(settings.logger, Logger), {"save_dir": str(folder)}
            # Each has its own name for a run's identity. CSVLogger would empty the file of a known one.
            names = ("run_id", "experiment_key", "version") if earlier_run is not None else ()
            same_run = {} if issubclass(bound.func, CSVLogger) else dict.fromkeys(names, earlier_run)  # type: ignore[arg-type]
            self.logger = construct(bound, **offered, **same_run)

    def open(self) -> dict[str, Any]:
        """Gives its keys for results.json."""
        if not self.logger:
            return {}
        if self.is_new:
            self.logger.log_hyperparams(dict(flatten(self.config)))
        return {"logger_run": self.logger.version}

    def log(self, values: dict[str, Any], step: int) -> None:
        if self.logger:
            self.logger.log_metrics({tag: value for tag, value in values.items() if value is not None}, step)

    def close(self, failed: bool) -> None:
        if self.logger:
            self.logger.save()
            self.logger.finalize("failed" if failed else "success")
            if isinstance(self.logger, WandbLogger):  # else it goes on with this run for the next trial
                self.logger.experiment.finish(exit_code=int(failed))


class CallbackLogger(Logger):
    """Adds what callbacks log, like `LearningRateMonitor`, to the run's curves.

    The record writes the rest.
    """

    name, version = "", ""

    def __init__(self, logs: Logs, own_tags: set[str]) -> None:
        super().__init__()
        self.logs, self.own_tags = logs, own_tags
        self.writer: SummaryWriter | None = None

    @property
    def experiment(self) -> Self:
        """Stands for a `SummaryWriter` in the run's callbacks/, which is made only if it is used."""
        return self

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("add_"):
            raise AttributeError(name)
        self.writer = self.writer or SummaryWriter(self.logs.events.with_name("callbacks"))
        return getattr(self.writer, name)

    def finalize(self, status: str) -> None:
        if self.writer:
            self.writer.close()

    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        if others := {tag: value for tag, value in metrics.items() if tag not in self.own_tags}:
            self.logs.add_scalars(others, step or 0)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None: ...
