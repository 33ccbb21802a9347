"""A search on Optuna's ask and tell: a round of trials at a time, pruned together at each rung.

At a high rate the weights jitter about a good point, and score badly until the schedule calms them. So a
paused trial is judged by its `forecast`: the scores of its mean weights over the last half epoch.

Swept seeds and folds are not searched: each setting trains with all, and is judged by their mean.

Every step can be repeated without effect, so a resumed search simply starts again from the top.
"""

import errno
import json
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import optuna
from optuna.trial import TrialState
from scipy.stats import qmc
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from sigmoidlab.config.keys import changed
from sigmoidlab.config.settings import Search, checked, parse
from sigmoidlab.data.batches import derived_seed
from sigmoidlab.errors import UserError
from sigmoidlab.runs.folder import SETTLED, Job, Run, Trial
from sigmoidlab.runs.logs import Logs
from sigmoidlab.runs.scores import merit, monitored, tagged
from sigmoidlab.runs.sweep_folder import Sweep
from sigmoidlab.sweep.space import Dimension, repeat_values
from sigmoidlab.training.watcher import Watcher


class Searcher:
    def __init__(
        self,
        sweep: Sweep,
        open_trial: Callable[[Run], Trial],
        train: Callable[[Sequence[Trial], int | None], None],
        watcher: Watcher,
    ) -> None:
        self.sweep, self.open_trial, self.train, self.watcher = sweep, open_trial, train, watcher
        plan = sweep.index["search"]
        self.search, self.base = checked(Search, "search.", plan["settings"]), Job(**plan["job"])
        self.space = {key: Dimension(**values) for key, values in plan["space"].items()}
        self.settings, self.repeats = parse(self.base.config), plan.get("repeats", [[]])

        # A Latin hypercube has one trial in each equal stretch of each axis.
        cube = qmc.LatinHypercube(len(self.space), optimization="random-cd", rng=self.settings.seed)
        self.first_points = cube.random(min(self.search.first_round, self.search.trials))

    def run(self) -> None:
        database = self.sweep.folder / "study.db"
        with _quiet_optuna():
            try:
                self._open_study(database)
                self._run()
            except (SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
                cause = getattr(error, "orig", None) or getattr(error.__cause__, "orig", error)
                raise OSError(errno.EIO, f"The search's record failed: {cause}", str(database)) from None

    def _open_study(self, database: Path) -> None:
        if not self.sweep.index["trials"]:
            database.unlink(missing_ok=True)  # a kill may have left it half made, and it holds no result
        elif not database.exists():
            raise UserError(f"{database} is missing. Restore it from a copy, or start a new search.")
        storage = URL.create("sqlite", database=str(database.absolute())).render_as_string()
        self.study = optuna.create_study(
            storage=storage, study_name="search", direction="maximize", load_if_exists=True
        )

    def _run(self) -> None:
        search, epochs = self.search, self.settings.trainer.max_epochs
        known = [run.results_or_problem for run in self.sweep.runs]
        done = sum(
            r.get("epochs", 0) if r.get("status", "interrupted") == "interrupted" else epochs for r in known
        )
        count = search.trials * len(self.repeats)
        self.watcher.sweep_started(self.sweep.folder, count, done, count * epochs, self.settings)
        rungs = sorted({max(1, round(share * epochs)) for share in search.rungs} - {epochs})
        starts = [0, *range(search.first_round, search.trials, search.round)]
        for start, end in zip(starts, [*starts[1:], search.trials], strict=True):
            asked = self._ask(range(start, end))
            trials = [trial for repeats in asked.values() for trial in repeats]
            for rung in rungs:
                self.train([trial for trial in trials if _is_open(trial.run)], rung)
                self._prune(asked, rung, end)
            self.train([trial for trial in trials if _is_open(trial.run)], None)
            for setting, repeats in asked.items():
                self._tell(setting, [trial.run for trial in repeats])
            if trials and all(_is_open(trial.run) for trial in trials):
                return  # a whole round has failed, and the next would too

    def _ask(self, numbers: range) -> dict[optuna.Trial, list[Trial]]:
        stored = self.study.get_trials(deepcopy=False)
        listed = self.sweep.index["trials"]
        asked: dict[optuna.Trial, list[str]] = {}
        jobs: dict[str, Job] = {}
        for number in numbers:
            if (is_new := number >= len(stored)) or stored[number].state == TrialState.RUNNING:
                self.study.sampler = self._sampler(number)
                setting = self.study.ask() if is_new else optuna.Trial(self.study, stored[number]._trial_id)
                own = self._jobs(setting)
                name, job = next(iter(own.items()))
                if name not in listed:
                    if job.overrides in [*listed.values(), *(other.overrides for other in jobs.values())]:
                        self.study.tell(setting, state=TrialState.FAIL)  # it would repeat a result
                        continue
                    jobs |= own
                asked[setting] = list(own)
        self.sweep.add(jobs)
        return {s: [self.open_trial(self.sweep.run(name)) for name in names] for s, names in asked.items()}

    def _sampler(self, number: int) -> optuna.samplers.BaseSampler:
        """Seeded for each trial, so that what is asked does not depend on where a search was stopped."""
        seed = derived_seed(self.settings.seed, number)
        if number >= self.search.first_round:
            return optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=1, multivariate=True, constant_liar=False
            )
        point = dict(zip(self.space, self.first_points[number], strict=True))
        fixed = {key: _at(self.space[key], float(share)) for key, share in point.items()}
        return optuna.samplers.PartialFixedSampler(fixed, optuna.samplers.RandomSampler(seed))

    def _jobs(self, trial: optuna.Trial) -> dict[str, Job]:
        spellings = {key: _suggest(trial, key, dimension) for key, dimension in self.space.items()}
        values = {
            key.lstrip("+"): self.space[key].choices[text] if self.space[key].choices else json.loads(text)
            for key, text in spellings.items()
        }
        jobs = {}
        for number, repeat in enumerate(self.repeats, trial.number * len(self.repeats)):
            overrides = [*self.base.overrides, *(f"{key}={text}" for key, text in spellings.items()), *repeat]
            folder = str(self.sweep.run(str(number)).folder.absolute())
            own = {"job.num": number, "overrides.task": overrides, "runtime.output_dir": folder}
            config = changed(self.base.config, values | repeat_values(repeat))
            jobs[str(number)] = Job(config, overrides, changed(self.base.hydra, own))
        return jobs

    def _prune(self, asked: dict[optuna.Trial, list[Trial]], rung: int, asked_so_far: int) -> None:
        """Keeps the settings that are among the best of all that ever reached this rung."""
        stored = self.study.get_trials()
        for setting, repeats in asked.items():
            forecasts = [trial.run.results.get("forecast") or {} for trial in repeats]
            forecasts = [forecast for forecast in forecasts if forecast.get("epoch") == rung]
            if forecasts and rung not in stored[setting.number].intermediate_values:
                # The loss is the steadier early sign, but two kinds of loss do not compare.
                metric = self._monitor(repeats[0].run) if "loss" in self.space else "loss"
                setting.report(fmean(merit(forecast, metric)[0] for forecast in forecasts), rung)
        reports = {t.number: t.intermediate_values.get(rung) for t in self.study.get_trials()[:asked_so_far]}
        ranked = [n for _, n in sorted((-value, n) for n, value in reports.items() if value is not None)]
        losers = ranked[math.ceil(self.search.keep * len(ranked)) :]
        for trial in (trial for s, repeats in asked.items() if s.number in losers for trial in repeats):
            if (results := trial.run.results).get("status") == "interrupted":
                if results["val"]:
                    (logs := Logs(trial.run.folder)).add_scalars(
                        tagged("best", results["val"]), results["steps"]
                    )
                    logs.flush()
                trial.run.update_results({"status": "pruned"})
                self.watcher.advanced(trial.settings.trainer.max_epochs - rung)

    def _tell(self, setting: optuna.Trial, runs: list[Run]) -> None:
        """A failed trial stays open in the study, so that a resume takes it through the rungs again."""
        if all(run.results.get("status") == "finished" for run in runs):
            self.study.tell(setting, fmean(merit(run.results["val"], self._monitor(run))[0] for run in runs))
        elif not any(map(_is_open, runs)):  # told as pruned, a diverged trial steers the sampler away
            self.study.tell(setting, state=TrialState.PRUNED)

    def _monitor(self, run: Run) -> str:
        monitor = monitored(run.results)
        return (
            "log_loss"
            if monitor == "loss" and "loss" in self.space and "log_loss" in run.results["val"]
            else monitor
        )


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _is_open(run: Run) -> bool:
    return run.results.get("status") not in SETTLED


def _suggest(trial: optuna.Trial, key: str, dimension: Dimension) -> str:
    """The value as an override spells it. Listed numbers are asked for by index, to keep their order."""
    spellings = list(dimension.choices)
    if not spellings:
        low, high = dimension.low, dimension.high
        if isinstance(low, int) and isinstance(high, int):
            return str(trial.suggest_int(key, low, high, log=dimension.log))
        value = trial.suggest_float(key, low, high, log=dimension.log)
        # Three digits keep the leaderboard readable; a narrow range needs more.
        digits = 3 + max(0, round(math.log10(max(abs(low), abs(high)) / (high - low))))
        return repr(min(max(float(f"{value:.{digits}g}"), low), high))
    if dimension.is_ordered:
        return spellings[trial.suggest_int(key, 0, len(spellings) - 1)]
    return trial.suggest_categorical(key, spellings)


def _at(dimension: Dimension, share: float) -> float | str:
    """What `_suggest` asks for, `share` of the way through the dimension."""
    if dimension.choices:
        index = int(share * len(dimension.choices))
        return index if dimension.is_ordered else list(dimension.choices)[index]
    low, high = dimension.low, dimension.high
    value = low * (high / low) ** share if dimension.log else low + (high - low) * share
    return round(value) if isinstance(low, int) else value
