"""`sigmoidlab.train`, and the task that it and the command line give to Hydra."""

import logging
import os
import shlex
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn
from hydra.types import RunMode
from omegaconf import DictConfig

from sigmoidlab.config.jobs import current_job, plain
from sigmoidlab.config.keys import flatten, key_of
from sigmoidlab.config.launcher import Launch, admit
from sigmoidlab.config.overrides import as_overrides, as_sweep
from sigmoidlab.config.program import Train, run_hydra, train_py
from sigmoidlab.config.settings import parse
from sigmoidlab.errors import UserError
from sigmoidlab.runs.folder import PLACEMENT, Run, Trial, check_unused
from sigmoidlab.runs.sweep_folder import Sweep
from sigmoidlab.runs.trust import check_targets
from sigmoidlab.training.watcher import Watcher


def train(
    overrides: Mapping[str, Any] | Sequence[str] | str = (), *, sweep: Mapping[str, Any] | None = None
) -> Run | Sweep:
    """Trains as the command line would. It is silent, except in a notebook.

    `overrides` is a dict, such as `{"model.hidden": [64, 32]}`, or the command line's words.
    `sweep` has lists of values, such as `{"optimizer.lr": [0.01, 0.03]}`, and every combination is trained.

    A run has `.folder` and `.results`. A sweep, which `-m` or `search=` also give, has `.runs` and `.winner`.
    """
    if isinstance(overrides, Mapping):
        overrides = as_overrides(overrides)
    words = _words(overrides) if isinstance(overrides, str) else list(overrides)
    with _leaving_the_process_as_it_was():
        task = Task(_watcher(), train_py())
        task.run(words + as_sweep(sweep) if sweep else words)
    assert task.trained
    return (ShownRun if isinstance(task.trained, Run) else ShownSweep)(task.trained.folder)


class ShownRun(Run):
    """A run that a notebook can display. It equals the plain `Run` of its folder."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and self.folder == other.folder

    __hash__ = Run.__hash__

    def _repr_html_(self) -> str:
        from sigmoidlab.report.notebook import run_html  # scripts are spared Matplotlib

        return run_html(self)


class ShownSweep(Sweep):
    """Likewise, and so are its trials."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sweep) and self.folder == other.folder

    __hash__ = Sweep.__hash__

    def run(self, name: str) -> Run:
        return ShownRun(super().run(name).folder)

    def _repr_html_(self) -> str:
        from sigmoidlab.report.notebook import sweep_html

        return sweep_html(self)


class Task:
    """Hydra calls it for a run. For a sweep, the plugin in hydra_plugins/ calls `sweep`."""

    def __init__(self, watcher: Watcher, train: Train) -> None:
        self.watcher, self.train = watcher, train
        self.trained: Run | Sweep | None = None
        self.refusal: UserError | None = None

    def run(self, arguments: Sequence[str]) -> None:
        run_hydra(self, arguments)
        if self.refusal:
            raise self.refusal

    def __call__(self, config: DictConfig) -> float | None:
        try:
            return self._job(config)
        except UserError as refusal:
            if HydraConfig.get().mode != RunMode.RUN:  # under another launcher, the job must fail
                raise
            self.refusal = refusal  # raised from here, it would get a line of Hydra's above it
            return None

    def _job(self, config: DictConfig) -> float | None:
        hydra = HydraConfig.get()
        if config.get("resume"):
            self._end(self._resume(config, plain(hydra.overrides.task, resolve=False)))
            return None
        run = Run(Path(hydra.runtime.output_dir))
        try:
            if "cluster" in config and config.cluster.name == "slurm":
                raise UserError("cluster=slurm sends sweeps. Add -m, which also works for a single trial.")
            job = current_job(config)
            trial = Trial(run, parse(job.config), job)
            check_unused(run.folder)
            admit(job)
            self._train(trial)
        finally:
            if not run.folder.samefile(hydra.runtime.cwd):
                with suppress(OSError):  # Hydra has made the folder, even for a mistake
                    run.folder.rmdir()
        self._end(run)
        return run.objective

    def sweep(self, launch: Launch) -> list[JobReturn]:
        if launch.config.get("resume"):
            self._end(self._resume(launch.config, plain(launch.config.hydra.overrides.task, resolve=False)))
        else:
            self._end(launch.run())
        return launch.returns

    def _train(self, trial: Trial) -> None:
        self.watcher.before_imports()
        self.train(trial, self.watcher)

    def _end(self, trained: Run | Sweep) -> None:
        self.trained = trained
        self.watcher.ended(trained)

    def _resume(self, config: DictConfig, overrides: list[str]) -> Run | Sweep:
        keys = set(map(key_of, overrides)) - {"resume"}
        of_cluster = {key for key in keys if key.split(".")[0] == "cluster"}
        for key in keys - of_cluster - set(PLACEMENT):
            raise UserError(
                f"{key} cannot be given with resume=, which continues with the stored settings. "
                "Remove it, or start a new run from this one with init=."
            )
        values = dict(flatten({group: plain(config[group]) for group in ("data", "trainer", "cluster")}))
        placement = {key: values[key] for key in keys - of_cluster}
        folder = Path(str(config.resume)).expanduser()
        folder = folder.parent if folder.is_file() else folder  # people paste a checkpoint's path too

        if (sweep := Sweep(folder)).index_file.exists():
            named = ("cluster.name" if key == "cluster" else key for key in of_cluster)
            cluster = {key.removeprefix("cluster."): values[key] for key in named}
            Launch.resume(sweep, cluster, placement, self.watcher)
            return sweep
        if of_cluster:
            raise UserError(f"cluster settings are for sweeps, and {folder} is not one. Remove them.")
        trial = Trial.open(folder, placement)
        if not trial.run.has_ended:
            check_targets(trial.settings.config)
            self._train(trial)
        return trial.run


def _watcher() -> Watcher:
    """A notebook's shell has a kernel. IPython in a terminal has none."""
    ipython = sys.modules.get("IPython")
    if not ipython or not hasattr(ipython.get_ipython(), "kernel"):
        return Watcher()
    from sigmoidlab.report.notebook import Notebook

    return Notebook()


def _words(line: str) -> list[str]:
    """As a shell would split it, but a backslash is part of a Windows path."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return list(lexer)
    except ValueError as error:
        raise UserError(f"{error} in {line!r}. Close it, or give the overrides as a list.") from None


@contextmanager
def _leaving_the_process_as_it_was() -> Iterator[None]:
    """The libraries set variables, warning filters and log handlers as they load and run."""
    environment, root = dict(os.environ), logging.getLogger()
    level, handlers = root.level, list(root.handlers)
    was_deterministic = "torch" in sys.modules and sys.modules["torch"].are_deterministic_algorithms_enabled()
    try:
        with warnings.catch_warnings():
            yield
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        root.setLevel(level)
        root.handlers[:] = handlers
        if (
            not was_deterministic
            and (torch := sys.modules.get("torch"))
            and torch.are_deterministic_algorithms_enabled()
        ):
            torch.use_deterministic_algorithms(False)
