"""Scores as they are stored, ranked and shown."""

from collections.abc import Mapping
from typing import Any

Scores = dict[str, Any]

METRICS = ("accuracy", "precision", "recall", "f1", "auc", "loss", "mse")
_SHARES = ("accuracy", "precision", "recall", "f1")


def summary(scores: Scores) -> Scores:
    """Without the figures for each class."""
    return {name: scores[name] for name in METRICS if name in scores}


def goal(scores: Scores) -> str:
    """The metric by which epochs and trials are ranked."""
    return "accuracy" if "accuracy" in scores else "mse"


def merit(scores: Scores) -> tuple[float, float]:
    """Higher is better. The lower loss breaks a tie."""
    return scores["accuracy"] if "accuracy" in scores else -scores["mse"], -scores["loss"]


def show_metric(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    return format(value, ".2%" if name in _SHARES else {"auc": ".4f", "samples": ","}.get(name, ".4g"))


def score_table(heading: str, scores: Mapping[str, Scores]) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each of `scores`."""
    names = [name for name in (*METRICS, "samples") if any(name in own for own in scores.values())]
    rows = [[label, *(show_metric(name, own.get(name)) for name in names)] for label, own in scores.items()]
    return [heading, *names], rows
