"""Scores as they are stored, ranked and shown."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

Scores = dict[str, Any]

METRICS = ("accuracy", "precision", "recall", "f1", "auc", "loss", "log_loss", "mse")
ERRORS = ("loss", "log_loss", "mse")
_MACRO = ("precision", "recall", "f1")
_POSITIVE = tuple(f"positive_{name}" for name in _MACRO)
_SHARES = ("accuracy", *_MACRO, *_POSITIVE)
_DETAILS = ("classes", "confusion", "intervals")


def summary(scores: Scores) -> Scores:
    """Without the figures for each class."""
    return {name: value for name, value in scores.items() if name not in _DETAILS}


def monitored(results: Mapping[str, Any]) -> str:
    """The metric by which a run's epochs were ranked. Format 1 had no choice, and stored none."""
    return results.get("monitor") or ("mse" if "mse" in (results.get("val") or ()) else "accuracy")


def merit(scores: Scores, monitor: str) -> tuple[float, float]:
    """Higher is better. The lower loss breaks a tie."""
    value = scores.get(monitor)
    return -math.inf if value is None else -value if monitor in ERRORS else value, -scores["loss"]


def show_metric(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    return format(value, ".2%" if name in _SHARES else {"auc": ".4f", "samples": ","}.get(name, ".4g"))


def show_interval(name: str, ends: Sequence[float] | None) -> str:
    return " to ".join(show_metric(name, end) for end in ends or ())


def score_table(heading: str, scores: Mapping[str, Scores]) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each of `scores`."""
    names = _ordered(scores)
    rows = [[label, *(show_metric(name, own.get(name)) for name in names)] for label, own in scores.items()]
    return [heading, *names], rows


def metric_title(name: str) -> str:
    return f"macro {name}" if name in _MACRO else name


def val_title(results: Mapping[str, Any]) -> str:
    """With `data.holdout=false` and no fold, the training samples stand in for validation."""
    is_training = not results.get("data", {}).get("holdout", True) and "stopping" not in results["samples"]
    return "training" if is_training else "validation"


def full_scores(results: Mapping[str, Any]) -> dict[str, Scores]:
    """A run's validation and test scores, by what they are to be called."""
    titles = {"val": val_title(results), "test": "test"}
    return {
        title: results[part]
        | {key: results[f"{part}_{key}"] for key in _DETAILS if f"{part}_{key}" in results}
        for part, title in titles.items()
        if results.get(part)
    }


def results_table(
    heading: str, parts: Mapping[str, Scores], positive: str | None
) -> tuple[list[str], list[list[str]]]:
    """A row for each metric and a column for each part, then the last part's intervals.

    Two classes lead with the `positive` one, beside the scores of always naming the commonest.
    """
    columns = {title: _flat(scores, positive) for title, scores in parts.items()}
    last = list(parts.values())[-1]
    names = [name for name in _ordered(columns) if name != "log_loss" or not _is_the_loss(last)]
    cells = {title: [show_metric(name, own.get(name)) for name in names] for title, own in columns.items()}
    if bounds := last.get("intervals"):
        cells["95% interval"] = [show_interval(name, bounds.get(name)) for name in names]
    if positive and "confusion" in last:
        commonest, floor = _always_the_commonest(last, positive)
        cells[f"always {commonest}"] = [
            show_metric(name, floor[name]) if name in floor else "" for name in names
        ]
    titles = [
        f"{n.removeprefix('positive_')} of {positive}" if n in _POSITIVE else metric_title(n) for n in names
    ]
    return [heading, *cells], list(map(list, zip(titles, *cells.values(), strict=True)))


def _flat(scores: Scores, positive: str | None) -> Scores:
    own = scores.get("classes", {}).get(positive)
    return summary(scores) | ({f"positive_{name}": own[name] for name in _MACRO} if own else {})


def _ordered(scores: Mapping[str, Scores]) -> list[str]:
    present = dict.fromkeys(name for own in scores.values() for name in summary(own))
    return [name for name in dict.fromkeys((*_POSITIVE, *METRICS, *present)) if name in present]


def _is_the_loss(scores: Scores) -> bool:
    return math.isclose(scores["loss"], scores["log_loss"] or 0, rel_tol=1e-4)


def _always_the_commonest(scores: Scores, positive: str) -> tuple[str, Scores]:
    counts = {name: own["samples"] for name, own in scores["classes"].items()}
    commonest = max(counts, key=lambda name: (counts[name], name != positive))
    share = counts[commonest] / sum(counts.values())
    found = (share, 1.0, 2 * share / (1 + share)) if commonest == positive else (0.0, 0.0, 0.0)
    return commonest, dict(zip(_POSITIVE, found, strict=True)) | {"accuracy": share, "auc": 0.5}


def tagged(part: str, scores: Scores | None) -> dict[str, Any]:
    """By TensorBoard tag."""
    return {f"{part}/{name}": value for name, value in summary(scores or {}).items()}
