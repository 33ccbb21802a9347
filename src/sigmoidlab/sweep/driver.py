"""A sweep from its folder to its leaderboard. A new sweep and a resumed one take the same path."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import torch
from lightning.pytorch import Callback
from lightning.pytorch.loggers import Logger
from torchmetrics import Metric

from sigmoidlab.config.keys import Config
from sigmoidlab.config.settings import Cluster, Settings, Target
from sigmoidlab.config.targets import constructor
from sigmoidlab.data.dataset import check_same_data
from sigmoidlab.errors import UserError
from sigmoidlab.runs.checkpoints import load_checkpoint
from sigmoidlab.runs.files import locked
from sigmoidlab.runs.folder import SETTLED, Run, Trial
from sigmoidlab.runs.logs import Logs
from sigmoidlab.runs.sweep_folder import Sweep
from sigmoidlab.runs.trust import check_targets
from sigmoidlab.sweep.leaderboard import by_group, rank, write_leaderboard
from sigmoidlab.sweep.local import LocalWorkers
from sigmoidlab.sweep.slurm import SlurmWorkers, check_slurm
from sigmoidlab.sweep.verdict import Verdict
from sigmoidlab.training.device import computing, wanted_devices
from sigmoidlab.training.findings import published
from sigmoidlab.training.fit import Datasets, check_trainer_options, make_data, make_model
from sigmoidlab.training.watcher import Watcher


class Driver:
    def __init__(self, sweep: Sweep, cluster: Cluster, placement: Config, watcher: Watcher) -> None:
        self.sweep, self.cluster, self.placement, self.watcher = sweep, cluster, placement, watcher
        self.datasets = Datasets()

    def check(self, planned: Sequence[Settings]) -> None:
        """Finds a missing device, class or dataset before a folder is made."""
        if self.cluster.name == "slurm":
            check_slurm()
        for settings in planned:
            if self.cluster.name == "local":
                wanted_devices(settings.trainer)
            check_trainer_options(settings)
            for target, base in _classes(settings):
                if isinstance(target, Target):
                    constructor(target, base)
            self.datasets.of(Trial(Run(self.sweep.folder), settings))
        for dataset in self.datasets.values():
            self.watcher.noted(dataset.notes)

    def train(self) -> None:
        """Trains whatever has not ended. The caller holds the sweep's lock."""
        index, start = self.sweep.index, time.perf_counter()
        with closing(self._workers()) as workers:
            if index.get("search"):
                from sigmoidlab.sweep.search import Searcher

                Searcher(self.sweep, self.open, workers.train, self.watcher).run()
            else:
                trials = [self.open(run) for run in self.sweep.runs if run.is_readable]
                if not trials:
                    raise UserError(f"No trial in {self.sweep.folder} can be read. Restore it from a copy.")
                waiting = [trial for trial in trials if not trial.run.has_ended]
                epochs = sum(trial.settings.trainer.max_epochs for trial in trials)
                left = sum(t.settings.trainer.max_epochs - t.run.results.get("epochs", 0) for t in waiting)
                self.watcher.sweep_started(
                    self.sweep.folder, len(trials), epochs - left, epochs, trials[0].settings
                )
                workers.train(waiting)
        self.watcher.advanced(float("inf"))  # trials that ended early leave the count short
        self.sweep.update(
            seconds={"fit": index.get("seconds", {}).get("fit", 0) + time.perf_counter() - start}
        )

    def conclude(self) -> None:
        """Only each group's best setting meets the test set, and only once no other can overtake it."""
        rows = rank(self.sweep)
        is_open = any(
            results.get("status") not in SETTLED and not results.get("unreadable")
            for row in rows
            for results in row.trials.values()
        )
        winners = []
        for best, *others in by_group(rows):
            winners += best.finished[:1]
            if is_open or any(row.values("loss", "test") for row in others):
                continue
            for name in best.finished:
                trial = Trial.open(self.sweep.run(name).folder, self.placement)
                if trial.settings.test and "test" not in trial.run.results:
                    self._score_test(trial)
        rows = rank(self.sweep)
        ties = [name for members in by_group(rows) for name in Verdict(self.sweep, members).ties]
        write_leaderboard(self.sweep, rows, ties)
        self.sweep.update(winner=winners[0] if len(winners) == 1 else None, winners=winners)

    def open(self, run: Run) -> Trial:
        trial = Trial.open(run.folder.absolute(), self.placement)
        check_targets(trial.settings.config)  # a stored search makes trials that no earlier check has seen
        return replace(trial, settings=replace(trial.settings, test=False))

    def _workers(self) -> LocalWorkers | SlurmWorkers:
        if self.cluster.name == "slurm":
            return SlurmWorkers(self.cluster, self.datasets, self.watcher, self.sweep.folder)
        return LocalWorkers(self.cluster, self.datasets, self.watcher)

    def _score_test(self, trial: Trial) -> None:
        """On the CPU: only workers touch a GPU."""
        run, data = trial.run, make_data(trial, self.datasets)
        if not len(data.split.test):
            return
        model, logs = make_model(trial, data), Logs(run.folder)
        with locked(run.folder), computing(run.results.get("threads", 1)):
            best = load_checkpoint(run.best_checkpoint)
            check_same_data(best["data"], data.dataset.describe())
            model.network.load_state_dict(best["state_dict"])
            results = published("test", model, data, logs, run.results["steps"])
            logs.flush()
            run.update_results(results)


def _classes(settings: Settings) -> list[tuple[object, type]]:
    return [
        (settings.model, torch.nn.Module),
        (settings.optimizer, torch.optim.Optimizer),
        (settings.schedule, torch.optim.lr_scheduler.LRScheduler),
        (settings.logger, Logger),
        *((target, Callback) for target in settings.callbacks.values()),
        *((target, Metric) for target in settings.metrics.values()),
    ]
