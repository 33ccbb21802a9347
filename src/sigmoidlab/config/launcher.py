"""From a composed `-m` command to a sweep's folder, and on to its training."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from sigmoidlab.config.composer import Composer
from sigmoidlab.config.jobs import plain
from sigmoidlab.config.keys import Config, changed, flatten
from sigmoidlab.config.location import HOME
from sigmoidlab.config.settings import MOST_TRIALS, Cluster, Search, Settings, checked, parse
from sigmoidlab.errors import UserError
from sigmoidlab.runs.files import locked
from sigmoidlab.runs.folder import Job, Run, check_unused, placed
from sigmoidlab.runs.sweep_folder import Sweep
from sigmoidlab.runs.trust import check_targets, remember_targets
from sigmoidlab.sweep.leaderboard import REPEATS
from sigmoidlab.sweep.space import Dimension, dimension, repeat_values
from sigmoidlab.training.watcher import Watcher

if TYPE_CHECKING:
    from sigmoidlab.sweep.driver import Driver


def admit(job: Job) -> None:
    """A `_target_` that the user gives is trusted from now on.

    One in a run's stored config must be already.
    """
    sources = job.hydra["runtime"]["config_sources"]
    if any(Path(source["path"]).name == ".hydra" for source in sources):
        check_targets(job.config)
    remember_targets(job.config)


def parse_sweep(config: DictConfig, loader: ConfigLoader) -> list[Override]:
    """The config's `hydra.sweeper.params`, and the command line, which has the last word on each key."""
    params = OmegaConf.select(config, "hydra.sweeper.params") or {}
    words = [f"{key}={value}" for key, value in params.items()] + plain(config.hydra.overrides.task, False)
    return list(
        {o.get_key_element(): o for o in OverridesParser.create(loader).parse_overrides(words)}.values()
    )


def expand(overrides: list[Override]) -> list[list[str]]:
    sweeps = [override for override in overrides if override.is_sweep_override()]
    for override in sweeps:
        if override.is_interval_sweep():
            raise UserError(f"{override.input_line} has no end of values. List some, or add search=optuna.")
    count = math.prod(len(list(islice(o.sweep_iterator(), MOST_TRIALS + 1))) for o in sweeps)
    if not 0 < count <= MOST_TRIALS:
        raise UserError(
            f"A sweep needs 1 to {MOST_TRIALS:,} trials. Change the values, or use search=optuna."
        )
    choices = (
        [f"{o.get_key_element()}={value}" for value in o.sweep_string_iterator()]
        if o.is_sweep_override()
        else [str(o.input_line)]
        for o in overrides
    )
    return list(map(list, product(*choices)))


class Launch:
    def __init__(
        self, config: DictConfig, context: HydraContext, task: TaskFunction, watcher: Watcher
    ) -> None:
        self.config, self.context, self.task, self.watcher = config, context, task, watcher
        self.composer = Composer(config, context.config_loader)
        self.sweep = Sweep(Path(config.hydra.sweep.dir).absolute())
        self.driver: Driver | None = None
        self.returns: list[JobReturn] = []

    def run(self) -> Sweep:
        overrides = parse_sweep(self.config, self.context.config_loader)
        if "search" in self.config:
            self._search(overrides)
        else:
            self.returns = self.grid(expand(overrides), 0)
        assert self.driver
        with locked(self.sweep.folder):
            self.driver.conclude()
        return self.sweep

    @staticmethod
    def resume(sweep: Sweep, cluster: Config, placement: Config, watcher: Watcher) -> None:
        index = sweep.index
        cluster = index["cluster"] | cluster
        configs = [run.read_config() for run in sweep.runs if run.is_readable]
        configs += [index["search"]["job"]["config"]] if index.get("search") else []
        planned = [parse(placed(config, placement)) for config in configs]
        for settings in planned:
            check_targets(settings.config)
        with locked(sweep.folder):
            driver = _make_driver(sweep, cluster, placement, planned, watcher)
            sweep.update(cluster=cluster)
            driver.train()
            driver.conclude()

    def grid(self, batch: Sequence[Sequence[str]], first: int) -> list[JobReturn]:
        jobs = dict(self.composer.job(overrides, number) for number, overrides in enumerate(batch, first))
        if len(jobs) < len(batch):
            raise UserError("Two trials would share a folder. Give hydra.sweep.subdir a part that varies.")
        returns = [TrialReturn(self.sweep.run(name), job) for name, job in jobs.items()]
        listeners = self.context.callbacks if self.config.hydra.callbacks else None
        planned = [parse(job.config) for job in jobs.values()]
        for job in returns if listeners else ():
            self.context.callbacks.on_job_start(job.whole_config(), task_function=self.task)
        self._train(planned, jobs)
        for job in returns:
            job.read_results()
            if listeners:
                listeners.on_job_end(job.whole_config(), job)
        return list(returns)

    def _search(self, overrides: list[Override]) -> None:
        search = checked(Search, "search.", plain(self.config.search))
        space: dict[str, Dimension] = {}
        swept = list(filter(Override.is_sweep_override, overrides))
        repeats = expand([override for override in swept if override.key_or_group in REPEATS])
        for override in (override for override in swept if override.key_or_group not in REPEATS):
            if self.composer.is_group(override.key_or_group):
                raise UserError(f"A search cannot vary the group {override.key_or_group}. Choose one of it.")
            space[override.get_key_element()] = dimension(override)
        if not space:
            raise UserError("The search has no range. Add one: 'optimizer.lr=tag(log,interval(0.001,0.1))'")
        if self.config.trainer.max_epochs == -1:
            raise UserError("A search compares trials at shares of trainer.max_epochs. Give it a number.")
        fixed = [str(o.input_line) for o in overrides if not o.is_sweep_override()]
        # Hydra composes the corners of the space, which checks the ranges. Trials change values in the first.
        corners = [
            self.composer.job(
                [*fixed, *repeats[0], *(f"{k}={d.corners()[end]}" for k, d in space.items())], 0
            )[1]
            for end in (0, -1)
        ]
        if search.trials * len(repeats) > MOST_TRIALS:
            raise UserError(
                f"A sweep has at most {MOST_TRIALS:,} trials. Lower search.trials, or the repeats."
            )
        planned = [parse(job.config) for job in corners]
        differing = {
            k for (k, a), (_, b) in zip(*(flatten(job.config) for job in corners), strict=True) if a != b
        }
        for key in differing - {key.lstrip("+") for key in space}:
            raise UserError(f"{key} is interpolated from a searched setting. Give it a value of its own.")
        for key, values in space.items():
            for value in values.choices.values():
                planned.append(parse(changed(corners[0].config, {key.lstrip("+"): value})))
        planned += [parse(changed(corners[0].config, repeat_values(words))) for words in repeats]
        base = Job(corners[0].config, fixed, corners[0].hydra)
        plan = {
            "settings": asdict(search),
            "space": {k: asdict(d) for k, d in space.items()},
            "repeats": repeats,
            "job": asdict(base),
        }
        for settings in planned:
            admit(Job(settings.config, fixed, base.hydra))
        self._train(planned, {}, search=plan)

    def _train(self, planned: list[Settings], jobs: dict[str, Job], **index: Any) -> None:
        """Another sweeper may launch several batches, which join one sweep."""
        cluster = plain(self.config.cluster) if "cluster" in self.config else {}
        is_new = self.driver is None
        if is_new:
            check_unused(self.sweep.folder)
        for job in jobs.values():
            admit(job)
        self.driver = _make_driver(self.sweep, cluster, {}, planned, self.watcher)
        with locked(self.sweep.folder):
            if is_new:
                check_unused(self.sweep.folder)
            self.sweep.add(jobs, cluster=cluster, flags=_config_flags(self.config), **index)
            self.driver.train()


def _config_flags(config: DictConfig) -> list[str]:
    """The flags by which the command found its config files, for a command that is to find them again."""
    flags = [] if config.hydra.job.config_name == "train" else ["--config-name", config.hydra.job.config_name]
    for source in config.hydra.runtime.config_sources:
        if source.provider == "command-line":
            flags += ["--config-dir", source.path]
        elif source.provider == "main" and Path(source.path) != HOME / "conf":
            flags += ["--config-path", source.path]
    return flags


def _make_driver(
    sweep: Sweep, cluster: Config, placement: Config, planned: list[Settings], watcher: Watcher
) -> "Driver":
    where = checked(Cluster, "cluster.", cluster)
    watcher.before_imports()
    from sigmoidlab.sweep.driver import Driver

    driver = Driver(sweep, where, placement, watcher)
    driver.check(planned)
    return driver


class TrialReturn(JobReturn):
    """What Hydra's own launcher returns. The configs are built on demand, since each takes milliseconds."""

    def __init__(self, run: Run, job: Job) -> None:
        self.run, self.job = run, job
        self.overrides, self.working_dir, self.task_name = job.overrides, str(Path.cwd()), "train"

    @cached_property
    def cfg(self) -> DictConfig:  # type: ignore[override]
        return OmegaConf.create(self.job.config)

    @cached_property
    def hydra_cfg(self) -> DictConfig:  # type: ignore[override]
        return OmegaConf.create({"hydra": self.job.hydra})

    def whole_config(self) -> DictConfig:
        return OmegaConf.create(self.job.config | {"hydra": self.job.hydra})

    def read_results(self) -> None:
        if self.run.has_ended:
            self.status, self.return_value = JobStatus.COMPLETED, self.run.objective
        else:
            self.status, self.return_value = JobStatus.FAILED, UserError(self.run.results.get("problem"))
