"""A sweep's trials, grouped by setting and ranked by validation scores."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean, stdev

from sigmoidlab.runs.files import write_csv
from sigmoidlab.runs.folder import Results
from sigmoidlab.runs.scores import METRICS, merit, monitored, show_metric
from sigmoidlab.runs.sweep_folder import Sweep

_REPEATS = ("seed", "data.fold")  # trials that differ only in these share a setting


@dataclass(frozen=True)
class Row:
    setting: dict[str, str]  # the overrides that vary in the sweep
    trials: dict[str, Results]  # by folder name
    monitor: str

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
    keys = dict.fromkeys(key for values in overrides.values() for key in values if key not in _REPEATS)
    varied = [key for key in keys if len({values.get(key) for values in overrides.values()}) > 1]
    groups: dict[tuple[str, ...], dict[str, Results]] = defaultdict(dict)
    for name, values in overrides.items():
        groups[tuple(values.get(key, "") for key in varied)][name] = sweep.run(name).results_or_problem
    scored = [results for trials in groups.values() for results in trials.values() if results.get("val")]
    # Trials that watched different metrics are ranked by the usual one.
    monitors = set(map(monitored, scored))
    monitor = (
        monitors.pop()
        if len(monitors) == 1
        else "mse"
        if all("mse" in r["val"] for r in scored)
        else "accuracy"
    )
    rows = [
        Row(dict(zip(varied, setting, strict=True)), trials, monitor) for setting, trials in groups.items()
    ]
    return sorted(
        rows,
        key=lambda row: (bool(row.finished), len(row.finished) == len(row.trials), row.merit),
        reverse=True,
    )


def write_leaderboard(sweep: Sweep, rows: list[Row]) -> None:
    scored = [
        metric
        for metric in dict.fromkeys((*METRICS, rows[0].monitor))
        if any(row.values(metric) for row in rows)
    ]
    columns = [("val", metric) for metric in scored] + [
        ("test", m) for m in dict.fromkeys(("accuracy", "mse", rows[0].monitor)) if m in scored
    ]
    repeated = any(len(row.trials) > 1 for row in rows)
    measures = {"": Row.mean, "_std": Row.spread} if repeated else {"": Row.mean}
    header = ["rank", "trials", *rows[0].setting, "status"]
    header += [f"{part}/{metric}{suffix}" for part, metric in columns for suffix in measures]
    body = [
        [place, " ".join(row.trials), *row.setting.values(), row.status]
        + [measure(row, metric, part) for part, metric in columns for measure in measures.values()]
        for place, row in enumerate(rows, 1)
    ]
    write_csv(sweep.leaderboard_file, [header, *body])


def readable(rows: list[Row]) -> tuple[list[str], list[list[str]]]:
    """The leaderboard's header and rows, as people read it."""
    names = dict.fromkeys((rows[0].monitor, "accuracy", "f1", "auc", "mse", "loss"))
    shown = [name for name in names if any(row.values(name) for row in rows)]
    body = [
        [row.name, *row.setting.values(), *(show_mean(row, name) for name in shown), row.status]
        for row in rows
    ]
    return ["trial", *rows[0].setting, *(f"val {name}" for name in shown), "status"], body


def show_mean(row: Row, metric: str, part: str = "val") -> str:
    spread = row.spread(metric, part) if metric in ("accuracy", "mse") else None
    return show_metric(metric, row.mean(metric, part)) + (
        "" if spread is None else f" ±{spread * 100:.2f}" if metric == "accuracy" else f" ±{spread:.2g}"
    )


def by_key(overrides: list[str]) -> dict[str, str]:
    """Without the rounding errors that Hydra's range() leaves in decimals."""
    pairs = (word.partition("=")[::2] for word in overrides)
    return {
        key.lstrip("+"): f"{float(v):.12g}" if re.fullmatch(r"\d+\.\d{13,}", v) else v for key, v in pairs
    }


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
