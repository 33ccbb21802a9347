"""What a network has learned from a table: the baseline's odds, and its curve or boundary."""

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from sigmoidlab.data.schema import input_names, used
from sigmoidlab.inference.model import TrainedModel
from sigmoidlab.report import plots
from sigmoidlab.report.page import Picture, Section, Table

_MOST_POINTS = 1_000
_MOST_CLASSES = 10
_MOST_ODDS = 500


def log_odds(model: TrainedModel) -> dict[str, float]:
    """Of a two-class baseline's positive class, in the columns' own units.

    A category's values are set against its first, the commonest, which the intercept takes in.
    """
    linear, sign = model.network.get_submodule("0"), 1 if model.positive == model.classes[1] else -1
    w, b = (linear.get_parameter(name).double().numpy() for name in ("weight", "bias"))
    w, b = (sign * (part[0] if len(part) == 1 else part[1] - part[0]) for part in (w, b))
    own = w * model.scaling.scale
    intercept, weights, odds = (
        b - own @ model.scaling.offset,
        iter(zip(input_names(model.data), own, strict=True)),
        {},
    )
    for column in used(model.data) if "columns" in model.data else [{}] * len(own):
        name, weight = next(weights)
        if "values" in column:
            intercept += weight
            for other, value in (next(weights) for _ in column["values"][1:]):
                odds[f"{other}, against {column['values'][0]}"] = float(value - weight)
        else:
            odds[name] = float(weight)
    return {"(intercept)": float(intercept)} | odds


def odds_section(model: TrainedModel) -> Section:
    odds = list(log_odds(model).items())
    rows = [[name, f"{value:+.4g}", f"{np.exp(min(value, 700)):.4g}"] for name, value in odds[:_MOST_ODDS]]
    text = (
        f"P({model.positive}) = σ(w · x + b), in the columns' own units. One unit more of a column adds its "
        "log-odds, and so multiplies the odds by its odds ratio."
    ) + f" These are the first {_MOST_ODDS} of {len(odds):,}." * (len(odds) > _MOST_ODDS)
    if l2 := getattr(model.settings.optimizer, "l2", 0):
        text += f" A penalty of {l2:g} shrinks them a little; optimizer=lbfgs optimizer.l2=0 lifts it."
    return Section(
        f"The odds of {model.positive}", text, tables=[Table(["", "log-odds", "odds ratio"], rows)]
    )


def fitted_picture(model: TrainedModel, values: np.ndarray, labels: np.ndarray) -> list[Picture]:
    """For one or two features."""
    pictures: list[Picture] = []
    if can_be_drawn(model):
        is_curve = values.shape[1] == 1
        what = "The fitted probability over" if is_curve else "The decision boundary, and"
        with plots.plot(
            pictures, f"{what} the samples that it was trained on.", 3.4 if is_curve else 4.2
        ) as axes:
            draw_fit(axes, model, values, labels)
    return pictures


def can_be_drawn(model: TrainedModel) -> bool:
    are_numbers = not any("values" in column for column in model.data.get("columns", ()))
    return model.data["shape"] in ([1], [2]) and are_numbers and len(model.classes) <= _MOST_CLASSES


def draw_fit(axes: Axes, model: TrainedModel, values: np.ndarray, labels: np.ndarray) -> None:
    rows = np.flatnonzero(~np.isnan(values).any(1))
    rows = rows[:: -(-len(rows) // _MOST_POINTS)]
    values, labels, names = (
        values[rows].clip(model.scaling.low, model.scaling.high),
        labels[rows],
        input_names(model.data),
    )
    margin = 0.1 * np.where(np.ptp(values, 0), np.ptp(values, 0), 1)
    sides = np.linspace(values.min(0) - margin, values.max(0) + margin, 200).T
    colours = matplotlib.colormaps["tab10"](range(len(model.classes)))
    size = 60 if len(rows) < 30 else 14
    if len(names) == 1:
        shown = [model.classes.index(model.positive)] if model.positive else range(len(model.classes))
        chances = model.outputs(sides.T)
        for k in shown:
            axes.plot(sides[0], chances[:, k], color=colours[k])
        heights = labels == shown[0] if model.positive else -0.04 * (1 + labels)
        axes.scatter(values[:, 0], heights, size, colours[labels], alpha=0.4, linewidths=0)
        axes.set(xlabel=names[0], ylabel=f"P({model.positive or 'class'})")
    else:
        grid = np.stack(np.meshgrid(*sides), -1)
        chances = model.outputs(grid.reshape(-1, 2)).reshape(*grid.shape[:2], -1)
        blend = 1 - 0.35 * (1 - chances @ colours[:, :3])
        axes.imshow(
            blend.clip(0, 1), origin="lower", aspect="auto", extent=tuple(sides[:, [0, -1]].flatten())
        )
        for k in range(len(model.classes)):
            lead = chances[..., k] - np.delete(chances, k, -1).max(-1)
            if lead.min() < -1e-3 and lead.max() > 1e-3:
                axes.contour(*sides, lead, [0], colors="0.25", linewidths=1)
        axes.scatter(values[:, 0], values[:, 1], size, colours[labels], edgecolors="white", linewidths=0.5)
        axes.set(xlabel=names[0], ylabel=names[1])
    dots = [axes.plot([], [], "o", color=colour)[0] for colour in colours]
    axes.legend(
        dots, [name[:16] for name in model.classes], loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3
    )
