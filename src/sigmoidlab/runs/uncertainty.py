"""How far a score may be from the truth, and whether two differ. Intervals have 95% confidence."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

from sigmoidlab.runs.files import write_atomically
from sigmoidlab.runs.scores import ERRORS, Scores, metric_title

Interval = tuple[float, float]
ByRow = Mapping[str, np.ndarray]  # `places`, and for each metric the rows' shares in it, whose mean it is


class Difference(NamedTuple):
    mean: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


def intervals(scores: Scores, positive: str | None = None, independent: float = 1.0) -> dict[str, Interval]:
    """Each score is taken for a share of so many trials. `independent` is the share of samples that are."""
    if "confusion" not in scores:
        return {}
    confusion = np.array(scores["confusion"])
    found, present, named, samples = confusion.diagonal(), confusion.sum(1), confusion.sum(0), confusion.sum()
    trials = {"precision": named, "recall": present, "f1": present + named - found}

    def around(share: float, count: float) -> Interval:
        """Jeffreys's, which unlike share ± 2 errors holds near 100%."""
        count *= independent
        low, high = stats.beta.interval(0.95, share * count + 0.5, (1 - share) * count + 0.5)
        return min(float(low), share), max(float(high), share)

    def of_a_mean(counts: np.ndarray) -> float:
        return float(np.count_nonzero(counts) ** 2 / (1 / counts[counts > 0]).sum())

    found_intervals = {"accuracy": around(scores["accuracy"], samples)}
    found_intervals |= {name: around(scores[name], of_a_mean(counts)) for name, counts in trials.items()}
    if (a := scores["auc"]) is not None:  # Hanley and McNeil's variance, as Newcombe made it symmetric
        spread = 1 + (samples / 2 - 1) * ((1 - a) / (2 - a) + a / (1 + a))
        found_intervals["auc"] = around(a, of_a_mean(present * (samples - present) / spread) / 2)
    if positive:
        k, own = list(scores["classes"]).index(positive), scores["classes"][positive]
        for name, counts in trials.items():
            found_intervals[f"positive_{name}"] = around(own[name], counts[k])
    return found_intervals


def paired_difference(
    first: Sequence[Sequence[ByRow]], second: Sequence[Sequence[ByRow]], metric: str, confidence: float = 0.95
) -> Difference | None:
    """First minus second on the same rows, or None. Each has a list of folds for each of its seeds.

    A paired t interval, in which a group of rows counts once. The spread over seeds widens it.
    """
    sides, seed_variance = [], 0.0
    for seeds in (first, second):
        parts = [part for folds in seeds for part in folds]
        if not parts or not all(metric in part for part in parts):
            return None
        places, values = (np.concatenate([part[key] for part in parts]) for key in ("places", metric))
        distinct, group = np.unique(places, return_inverse=True)
        sides.append((distinct, np.bincount(group, values) * len(distinct) / len(values)))
        means = [np.concatenate([part[metric] for part in folds]).mean() for folds in seeds]
        seed_variance += stats.sem(means) ** 2 if len(means) > 1 else 0
    (places, a), (other_places, b) = sides
    if len(places) < 2 or not np.array_equal(places, other_places) or not np.isfinite(a - b).all():
        return None
    # A made-up row in favour of each keeps two networks that never disagree from an interval of no width.
    spread = np.std(a - b if metric in ERRORS else np.append(a - b, [1, -1]), ddof=1)
    mean, error = float(np.mean(a - b)), np.sqrt(spread**2 / len(a) + seed_variance) or 1e-12
    return Difference(mean, *map(float, stats.t.interval(confidence, len(a) - 1, mean, error)))


def show_difference(metric: str, difference: Difference) -> tuple[str, str]:
    """Its mean and its interval."""
    is_share = metric not in (*ERRORS, "auc")
    mean, low, high = (f"{100 * x:+.2f}" if is_share else f"{x:+.4f}" for x in difference)
    return mean + " points" * is_share, f"{low} to {high}"


def sentence(first: str, second: str, metric: str, difference: Difference) -> str:
    figures = "{}, paired 95% interval {}".format(*show_difference(metric, difference))
    if not difference.is_clear:
        return f"No clear difference in {metric_title(metric)} between {first} and {second}: {figures}."
    word = "better" if (difference.mean > 0) != (metric in ERRORS) else "worse"
    return f"{first} is {word} than {second} in {metric_title(metric)}: {figures}."


def write_by_row(folder: Path, part: str, by_row: ByRow) -> None:
    np.savez(buffer := io.BytesIO(), **by_row)  # type: ignore[arg-type]
    write_atomically(folder / f"{part}_rows.npz", buffer.getbuffer())


def read_by_row(folder: Path, part: str) -> ByRow:
    """Empty for a run that has not ended, or that is of format 1."""
    try:
        with np.load(folder / f"{part}_rows.npz") as stored:
            return dict(stored)
    except Exception:  # what NumPy raises depends on where the damage lies
        return {}
