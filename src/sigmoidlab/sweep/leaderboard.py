"""A sweep's trials, grouped by setting and ranked by validation scores."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import fmean, stdev

from sigmoidlab.config.keys import by_key
from sigmoidlab.runs.files import write_csv
from sigmoidlab.runs.folder import Results
from sigmoidlab.runs.scores import METRICS, merit, metric_title, monitored, show_metric, val_title
from sigmoidlab.runs.sweep_folder import Sweep

REPEATS = ("seed", "data.fold")  # trials that differ only in these share a setting
_DATA_KEYS = ("data.path", "data.test_path", "data.folds", "data.holdout")
_LOSS_KEYS = {"loss", "model", "model._target_", "experiment", "recipe", "data.class_weight"}


@dataclass(frozen=True)
class Row:
    setting: dict[str, str]  # the overrides that vary in the sweep
    trials: dict[str, Results]  # by folder name
    monitor: str
    group: int = 1  # rows are ranked, and compared, only within one: they have the same task and samples

    @property
    def finished(self) -> list[str]:
        """Best first."""
        names = [name for name, results in self.trials.items() if results.get("status") == "finished"]
        return sorted(names, key=lambda name: merit(self.trials[name]["val"], self.monitor), reverse=True)

    @property
    def name(self) -> str:
        names = list(self.trials)
        return ",".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"

    @property
    def status(self) -> str:
        counts = Counter(results.get("status", "waiting") for results in self.trials.values())
        return ", ".join(status if len(counts) == 1 else f"{n} {status}" for status, n in counts.items())

    @property
    def merit(self) -> tuple[float, float]:
        means = {metric: mean for metric in (self.monitor, "loss") if (mean := self.mean(metric)) is not None}
        return merit(means, self.monitor) if "loss" in means else (-math.inf, 0)

    def values(self, metric: str, part: str = "val") -> list[float]:
        """Of the finished trials; if there is none, of the others as far as they came."""
        scores = [self.trials[name].get(part) or {} for name in self.finished or self.trials]
        return [values[metric] for values in scores if values.get(metric) is not None]

    def mean(self, metric: str, part: str = "val") -> float | None:
        return fmean(values) if (values := self.values(metric, part)) else None

    def spread(self, metric: str, part: str = "val") -> float | None:
        """The sample standard deviation."""
        return stdev(values) if len(values := self.values(metric, part)) > 1 else None


def rank(sweep: Sweep) -> list[Row]:
    """Settings whose trials all finished come first, since a mean over survivors would flatter the others."""
    overrides = {name: by_key(words) for name, words in sweep.index["trials"].items()}
    keys = dict.fromkeys(key for values in overrides.values() for key in values if key not in REPEATS)
    varied = [key for key in keys if len({values.get(key) for values in overrides.values()}) > 1]
    groups: dict[tuple[str, ...], dict[str, Results]] = defaultdict(dict)
    for name, values in overrides.items():
        groups[tuple(values.get(key, "") for key in varied)][name] = sweep.run(name).results_or_problem
    comparable: dict[object, list[Row]] = defaultdict(list)
    for setting, trials in groups.items():
        row = Row(dict(zip(varied, setting, strict=True)), trials, "accuracy")
        comparable[_what_is_scored(row)].append(row)
    unscored = comparable.pop(None, [])
    rows: list[Row] = []
    for group, members in enumerate(comparable.values(), 1):
        monitor = _monitor(members)
        rows += sorted(
            (replace(row, monitor=monitor, group=group) for row in members),
            key=lambda row: (bool(row.finished), len(row.finished) == len(row.trials), row.merit),
            reverse=True,
        )
    return rows + [replace(row, group=max(1, len(comparable))) for row in unscored]


def by_group(rows: list[Row]) -> list[list[Row]]:
    return [list(members) for _, members in groupby(rows, lambda row: row.group)]


def _what_is_scored(row: Row) -> object:
    for results in (results for results in row.trials.values() if results.get("val")):
        data = results["data"]
        return (
            data["name"],
            data.get("split", data["checksum"]),
            "mse" in results["val"],
            *map(row.setting.get, _DATA_KEYS),
        )
    return None


def _monitor(rows: list[Row]) -> str:
    """Trials that watched different metrics are ranked by the usual one."""
    scored = [results for row in rows for results in row.trials.values() if results.get("val")]
    monitor, *others = set(map(monitored, scored))
    if others:
        return "mse" if "mse" in scored[0]["val"] else "accuracy"
    if monitor == "loss" and losses_differ(rows):
        return "mse" if "mse" in scored[0]["val"] else "log_loss"
    return monitor


def losses_differ(rows: list[Row]) -> bool:
    return any(len({row.setting.get(key) for row in rows}) > 1 for key in _LOSS_KEYS)


def write_leaderboard(sweep: Sweep, rows: list[Row], ties: Collection[str]) -> None:
    """`ties` names the rows that cannot be told from their group's best."""
    scored = _metrics(rows, METRICS)
    tested = dict.fromkeys(("accuracy", "mse", *(row.monitor for row in rows)))
    columns = [("val", metric) for metric in scored] + [("test", m) for m in tested if m in scored]
    repeated = any(len(row.trials) > 1 for row in rows)
    measures = {"": Row.mean, "_std": Row.spread} if repeated else {"": Row.mean}
    header = ["rank", "trials", *rows[0].setting, "status"]
    header += [f"{part}/{metric}{suffix}" for part, metric in columns for suffix in measures]
    body = [
        [place, " ".join(row.trials), *row.setting.values(), row.status]
        + [measure(row, metric, part) for part, metric in columns for measure in measures.values()]
        + [row.group, row.name in ties]
        for members in by_group(rows)
        for place, row in enumerate(members, 1)
    ]
    write_csv(sweep.leaderboard_file, [[*header, "group", "tied_with_best"], *body])


def readable(rows: list[Row], ties: Collection[str]) -> tuple[list[str], list[list[str]]]:
    """One group's header and rows, as people read them."""
    loss = "log_loss" if losses_differ(rows) else "loss"
    shown = _metrics(rows, (rows[0].monitor, "accuracy", "f1", "auc", "mse", loss))
    marks = {name: " ≈" for name in ties if any(row.name in ties for row in rows[1:])}
    body = [
        [
            row.name + marks.get(row.name, ""),
            *row.setting.values(),
            *(show_mean(row, n) for n in shown),
            row.status,
        ]
        for row in rows
    ]
    part = "training" if val_title(next(iter(rows[0].trials.values()))) == "training" else "val"
    return ["trial", *rows[0].setting, *(f"{part} {metric_title(name)}" for name in shown), "status"], body


def _metrics(rows: list[Row], wanted: Sequence[str]) -> list[str]:
    """Losses of different kinds never share a column."""
    names = dict.fromkeys((*wanted, *(row.monitor for row in rows)))
    return [
        n for n in names if any(row.values(n) for row in rows) and not (n == "loss" and losses_differ(rows))
    ]


def show_mean(row: Row, metric: str, part: str = "val") -> str:
    """With the spread over seeds and folds."""
    spread = row.spread(metric, part) if metric in ("accuracy", "mse") else None
    return show_metric(metric, row.mean(metric, part)) + (
        "" if spread is None else f" ±{spread * 100:.2f}" if metric == "accuracy" else f" ±{spread:.2g}"
    )


def retraining_overrides(sweep: Sweep, name: str) -> list[str]:
    """A trial's overrides, without those that made it part of a sweep or one fold among several."""
    of_the_sweep = ("search", "cluster", "hydra")
    trials = sweep.index["trials"]
    folds = {by_key(words).get("data.fold") for words in trials.values()}
    return sweep.index.get("flags", []) + [
        word
        for word in trials[name]
        if re.split("[./=]", word.lstrip("+~"))[0] not in of_the_sweep
        and not (len(folds) > 1 and word.startswith("data.fold="))
    ]
