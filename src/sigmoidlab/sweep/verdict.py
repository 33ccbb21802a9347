"""What a leaderboard does and does not show, for one group of its rows."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from sigmoidlab.config.keys import by_key
from sigmoidlab.runs.scores import ERRORS, metric_title, show_interval, show_metric, val_title
from sigmoidlab.runs.sweep_folder import Sweep
from sigmoidlab.runs.uncertainty import ByRow, Difference, paired_difference, read_by_row, sentence
from sigmoidlab.sweep.leaderboard import Row

_COMPARED = ("accuracy", "precision", "recall", "f1", "auc", "mse")


@dataclass(frozen=True)
class Verdict:
    sweep: Sweep
    rows: list[Row]  # best first

    @cached_property
    def metric(self) -> str:
        """A loss ranks finely, but people ask about accuracy; or about the AUC, where one class is most."""
        best = self.rows[0]
        if best.monitor in _COMPARED:
            return best.monitor
        counts = [own["samples"] for own in best.trials[best.finished[0]].get("val_classes", {}).values()]
        return "mse" if not counts else "auc" if max(counts) > 0.8 * sum(counts) else "accuracy"

    @property
    def is_on_training(self) -> bool:
        return val_title(next(iter(self.rows[0].trials.values()))) == "training"

    @property
    def has_winner(self) -> bool:
        """Rather than just a best mean."""
        rivals = [row for row in self.rows[1:] if row.status not in ("pruned", "diverged")]
        return len(self.ties) == 1 and len(self.differences) >= len(rivals) and not self.is_on_training

    @cached_property
    def confidence(self) -> float:
        """The best of many leads by luck, so its comparisons share the 5%: Bonferroni's correction."""
        return 1 - 0.05 / max(1, sum(bool(row.finished) for row in self.rows[1:]))

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """The best minus each other row, by name."""
        best, *others = [row for row in self.rows if row.finished] or self.rows[:1]
        others = [] if self.is_on_training else others
        own = self._by_row(best) if others else []
        found = {
            row.name: paired_difference(own, self._by_row(row), self.metric, self.confidence)
            for row in others
        }
        return {name: difference for name, difference in found.items() if difference}

    @property
    def ties(self) -> list[str]:
        """The best, and the rows that it is not clearly ahead of."""
        lead = {name: -d.high if self.metric in ERRORS else d.low for name, d in self.differences.items()}
        return [self.rows[0].name] * bool(self.rows[0].finished) + [name for name in lead if lead[name] <= 0]

    def between_the_best(self, metric: str) -> Difference | None:
        if len(self.rows) < 2 or not self.rows[1].finished or self.is_on_training:
            return None
        return paired_difference(
            self._by_row(self.rows[0]), self._by_row(self.rows[1]), metric, self.confidence
        )

    def sentences(self) -> list[str]:
        if not self.rows[0].finished:
            return []
        if self.is_on_training:
            return ["Training scores do not tell which setting is better. Add 'data.fold=range(5)'."]
        found = []
        if difference := self.between_the_best(self.metric):
            found.append(sentence(*self.names(), self.metric, difference))
        if len(self.rows) > 2 and (others := len(self.ties) - 1):
            found.append(f"{others:,} of the other settings, marked ≈, cannot be told from the best.")
        return found + self._edges()

    def names(self) -> tuple[str, str]:
        """Of the best two, by the settings in which they differ."""
        first, second = (row.setting for row in self.rows[:2])
        keys = [key for key in first if first[key] != second[key]]
        return " ".join(f"{k}={first[k]}" for k in keys), " ".join(f"{k}={second[k]}" for k in keys)

    def test_score(self) -> str:
        """Of the best setting. Its trials share the test samples, so their mean is no surer than one."""
        best = self.rows[0]
        if not best.finished or (mean := best.mean(self.metric, "test")) is None:
            return ""
        bounds = [best.trials[name].get("test_intervals", {}).get(self.metric) for name in best.finished]
        interval = [fmean(ends) for ends in zip(*bounds, strict=True)] if all(bounds) else None
        span = f" (95% interval {show_interval(self.metric, interval)})" if interval else ""
        return f"test {metric_title(self.metric)} {show_metric(self.metric, mean)}{span}"

    def _edges(self) -> list[str]:
        found = []
        for key, spelling in self.rows[0].setting.items():
            try:
                best, values = float(spelling), {float(row.setting[key]) for row in self.rows}
            except ValueError:
                continue
            if len(values) > 2 and best and best in (min(values), max(values)):
                end, beyond = ("largest", "larger") if best == max(values) else ("smallest", "smaller")
                found.append(
                    f"The best {key}, {spelling}, is the {end} tried, on the grid's edge. Try a {beyond} one."
                )
        return found

    def _by_row(self, row: Row) -> list[list[ByRow]]:
        seeds = defaultdict(list)
        for name in row.finished:
            seeds[by_key(self._overrides[name]).get("seed")].append(
                read_by_row(self.sweep.run(name).folder, "val")
            )
        return list(seeds.values())

    @cached_property
    def _overrides(self) -> dict[str, list[str]]:
        return self.sweep.index["trials"]
