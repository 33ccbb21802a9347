"""The plots. Each is as wide as a phone can still read."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter, PercentFormatter

from sigmoidlab.report.page import Picture, embedded
from sigmoidlab.runs.scores import ERRORS

Lines = Mapping[str, tuple[Sequence[float], Sequence[float]]]  # x and y, by name

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a user's name is a $
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "figure.constrained_layout.use": True,
}
_MOST_NAMED_LINES = 10
_MOST_TICKS = 30
_MOST_NUMBERED_CELLS = 16  # along a side


@contextmanager
def plot(pictures: list[Picture], caption: str, height: float = 3.4, width: float = 5) -> Iterator[Axes]:
    """Adds what is drawn to `pictures`."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):  # of missing glyphs
        figure = Figure((width, height))
        yield figure.subplots()
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    pictures.append(
        Picture(embedded(svg.getvalue(), "image/svg+xml"), caption, "plot" if width >= 5 else "small")
    )


def lines(
    curves: Lines,
    x_label: str,
    y_label: str,
    caption: str,
    log_x: bool = False,
    chance: tuple[float, float] | None = None,
    corner: float = 1.0,
) -> list[Picture]:
    """The first ten are named and in colour, the rest grey.

    `chance` has the ends of a line across the unit square, of which the best `corner` is shown.
    """
    pictures: list[Picture] = []
    if not (curves := {name: xy for name, xy in curves.items() if np.isfinite(xy[1]).any()}):
        return pictures
    named = min(len(curves), _MOST_NAMED_LINES)
    below = named > 3 or max(map(len, curves)) > 25
    columns = 2 if max(map(len, curves)) <= 25 else 1
    with plot(pictures, caption, 3.4 + below * 0.19 * named / columns) as axes:
        drawn = [
            axes.plot(x, y, marker="." if len(x) < 15 else "", zorder=3 - k / 20)[0]
            if k < named
            else axes.plot(x, y, color="0.8", linewidth=0.6, zorder=1)[0]
            for k, (x, y) in enumerate(curves.values())
        ]
        axes.set(xlabel=x_label, ylabel=y_label)
        if chance:
            axes.plot((0, 1), chance, "--", color="0.5", linewidth=1)
            low, high = (-0.02 * corner, 1.02 * corner), (1 - 1.02 * corner, 1 + 0.02 * corner)
            axes.set(xlim=high if x_label == "recall" else low, ylim=high)
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        elif log_x:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(EngFormatter())
            axes.xaxis.set_minor_formatter(NullFormatter())
        elif x_label == "epoch":
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if "accuracy" in y_label or chance:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        names = [_short(name, 60) for name in list(curves)[:named]]
        if below:
            axes.figure.legend(drawn[:named], names, loc="outside lower center", ncols=columns)
        else:
            axes.legend(drawn, names, loc="lower right" if chance else "best")
    return pictures


def confusion(counts: Sequence[Sequence[int]], classes: Sequence[str]) -> list[Picture]:
    matrix = np.array(counts)
    shares = matrix / np.maximum(matrix.sum(1, keepdims=True), 1)
    pictures: list[Picture] = []
    side = 5 if len(classes) > 4 else 3
    with plot(pictures, "A cell's shade shows its share of its row.", side - 0.3, side) as axes:
        axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), interpolation="none")
        _label_cells(
            axes,
            ("predicted", classes),
            ("true", classes),
            np.where(matrix, matrix.astype(str), ""),
            shares > 0.4,
        )
    return pictures


def heat_map(
    values: np.ndarray, x: tuple[str, Sequence[str]], y: tuple[str, Sequence[str]], metric: str
) -> list[Picture]:
    """`values` is [y, x], NaN where nothing ran. Dark is good."""
    merit = -values if metric in ERRORS else values
    # Shaded by rank, so that a few failures do not make all the rest look alike.
    distinct = np.unique(merit[np.isfinite(merit)])
    shade = np.where(np.isfinite(merit), np.searchsorted(distinct, merit) / max(1, len(distinct) - 1), np.nan)
    spell = "{:.3g}" if metric in ERRORS else "{:.4f}" if metric == "auc" else "{:.2%}"
    texts = np.array([[spell.format(v).rstrip("%") if np.isfinite(v) else "" for v in row] for row in values])
    pictures: list[Picture] = []
    caption = f"The best validation {metric} in each cell, shaded by rank: darker is better."
    with plot(pictures, caption, 1.6 + 0.28 * len(values)) as axes:
        axes.imshow(shade, cmap="Blues", vmin=-0.15, vmax=1, aspect="auto", interpolation="none")
        _label_cells(axes, x, y, texts, shade > 0.55)
    return pictures


def intervals(estimates: Mapping[str, tuple[float, float, float]], label: str) -> list[Picture]:
    """Each is (low, value, high)."""
    low, value, high = np.array(list(estimates.values())).T
    pictures: list[Picture] = []
    with plot(pictures, "Bars are 95% confidence intervals.", 1.1 + 0.35 * len(value)) as axes:
        axes.errorbar(value, range(len(value)), xerr=np.abs([value - low, high - value]), fmt="o", capsize=4)
        axes.set_yticks(range(len(value)), [_short(name, 28) for name in estimates])
        axes.set(xlabel=label, ylim=(len(value) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return pictures


def _label_cells(
    axes: Axes,
    x: tuple[str, Sequence[str]],
    y: tuple[str, Sequence[str]],
    texts: np.ndarray,
    dark: np.ndarray,
) -> None:
    for axis, (title, names) in ((axes.xaxis, x), (axes.yaxis, y)):
        every = -(-len(names) // _MOST_TICKS)
        upright = axis is axes.xaxis and len(names) * max(map(len, names)) > 40
        shown = [_short(name, 16) for name in names[::every]]
        axis.set_ticks(range(0, len(names), every), shown, fontsize=8, rotation=90 * upright)
        axis.set_label_text(title)
    if max(texts.shape) <= _MOST_NUMBERED_CELLS:
        for (row, column), text in np.ndenumerate(texts):
            colour = "white" if dark[row, column] else "black"
            axes.text(
                column,
                row,
                text,
                color=colour,
                ha="center",
                va="center",
                fontsize=8 if texts.shape[1] < 12 else 6,
            )


def _short(name: str, length: int) -> str:
    return name if len(name) <= length else "…" + name[1 - length :]
