"""Learning curves, read back from metrics.csv."""

import csv
import math
from collections.abc import Mapping

from sigmoidlab.report import plots
from sigmoidlab.report.page import Picture
from sigmoidlab.runs.folder import Run


def curve(run: Run, column: str, along: str = "epoch") -> tuple[list[float], list[float]]:
    path = run.folder / "metrics.csv"
    rows = csv.DictReader(path.read_text().splitlines()) if path.exists() else ()
    points = [(float(row[along]), float(row[column])) for row in rows if row.get(column) and row.get(along)]
    return [x for x, y in points if math.isfinite(y)], [y for _, y in points if math.isfinite(y)]


def own_curves(run: Run) -> list[Picture]:
    pictures, has_validation = [], run.results.get("data", {}).get("holdout", True)
    for metric in ("loss", "accuracy"):
        curves = {"training": curve(run, f"train/{metric}"), "validation": curve(run, f"val/{metric}")}
        curves = curves if has_validation else {"training": curves["training"]}
        pictures += plots.lines(
            curves, "epoch", metric, f"The training {metric} is the mean during each epoch."
        )
    return pictures


def overlaid(runs: Mapping[str, Run]) -> list[Picture]:
    """Against forward passes where the optimizers differ, since their epochs cost different amounts."""
    runs = {name: run for name, run in runs.items() if run.is_readable}
    configs = [run.read_config() for run in runs.values()]
    differ = len({config["optimizer"].get("name") for config in configs}) > 1
    along, label = ("forward_passes", "forward passes") if differ else ("epoch", "epoch")
    pictures = []
    kinds = {(config["loss"], config["data"].get("class_weight")) for config in configs}
    for metric in ("accuracy", "mse", "loss" if len(kinds) == 1 else "log_loss"):
        curves = {name: curve(run, f"val/{metric}", along) for name, run in runs.items()}
        caption = (
            "A forward pass is one sample through one set of weights." if differ else f"Validation {metric}."
        )
        pictures += plots.lines(curves, label, f"validation {metric}", caption, log_x=differ)
    return pictures
