"""Scores as they are stored, ranked and shown."""

import math
from collections.abc import Mapping
from typing import Any

Scores = dict[str, Any]

METRICS = ("accuracy", "precision", "recall", "f1", "auc", "loss", "mse")
ERRORS = ("loss", "mse")
_SHARES = ("accuracy", "precision", "recall", "f1")


def summary(scores: Scores) -> Scores:
    """Without the figures for each class."""
    return {name: value for name, value in scores.items() if name not in ("classes", "confusion")}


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


def score_table(heading: str, scores: Mapping[str, Scores]) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each of `scores`."""
    present = dict.fromkeys(name for own in scores.values() for name in summary(own))
    names = [name for name in METRICS if name in present] + [name for name in present if name not in METRICS]
    rows = [[label, *(show_metric(name, own.get(name)) for name in names)] for label, own in scores.items()]
    return [heading, *names], rows


def tagged(part: str, scores: Scores | None) -> dict[str, Any]:
    """By TensorBoard tag."""
    return {f"{part}/{name}": value for name, value in summary(scores or {}).items()}
