"""The pictures that `separate` and `embed` write."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sigmoidlab.report.plots import STYLE
from sigmoidlab.runs.files import write_atomically

_MOST_SIGNALS = 16
_COLUMNS_OF_PIXELS = 1500
_MOST_NAMED_CLASSES = 20


@contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):
        yield (figure := Figure((width, height)))
        figure.savefig(png := io.BytesIO(), format="png", dpi=110)
    write_atomically(path, png.getbuffer())


def draw_separation(
    path: Path,
    mixtures: np.ndarray,
    channels: Sequence[str],
    sources: np.ndarray,
    rate: float | None,
    entropies: np.ndarray | None,
) -> None:
    """Signals are columns. `entropies` has a value for each degree from 0 to 180."""
    rows = min(len(channels), _MOST_SIGNALS)
    extra = 0 if entropies is None else 2.4
    with _figure(path, 13, 1 + 0.75 * rows + extra) as figure:
        grid = figure.add_gridspec(rows + bool(extra), 2, height_ratios=[0.75] * rows + [extra] * bool(extra))
        numbers = [str(k + 1) for k in range(sources.shape[1])]
        for side, (title, signals, names) in enumerate(
            (("Mixtures", mixtures, channels), ("Sources", sources, numbers))
        ):
            for row, name in enumerate(names[:rows]):
                axes = figure.add_subplot(grid[row, side])
                _trace(axes, signals[:, row], rate or 1, f"C{side}")
                axes.set_ylabel(name[-18:], rotation=0, ha="right", va="center")
                if row == 0:
                    axes.set_title(
                        title if len(names) <= rows else f"{title}: the first {rows} of {len(names)}"
                    )
                if row + 1 < min(rows, len(names)):
                    axes.set_xticks([])
                else:
                    axes.set_xlabel("seconds" if rate else "sample")
        if entropies is not None:
            axes = figure.add_subplot(grid[rows, :])
            axes.plot(entropies)
            axes.set(
                xlabel="angle of the rotation after whitening, in degrees", ylabel="summed entropy, nats"
            )
            axes.set(
                xticks=range(0, 181, 15), xlim=(0, 180), title="The sources lie where the entropy is least"
            )


def _trace(axes: Axes, signal: np.ndarray, rate: float, colour: str) -> None:
    """A long signal is drawn as the highs and lows of its stretches, which looks the same."""
    starts = np.arange(0, len(signal), max(1, len(signal) // _COLUMNS_OF_PIXELS))
    extremes = np.column_stack([np.minimum.reduceat(signal, starts), np.maximum.reduceat(signal, starts)])
    axes.plot(starts.repeat(2) / rate, extremes.ravel(), color=colour, linewidth=0.6)
    axes.set(yticks=[], xlim=(0, len(signal) / rate))
    axes.spines["left"].set_visible(False)
    low, high = np.quantile(signal[:: max(1, len(signal) // 50_000)], [0.001, 0.999])
    if high > low:  # spikes run off the edge, where they would else flatten the rest
        axes.set_ylim(max(signal.min(), 1.5 * low - high / 2), min(signal.max(), 1.5 * high - low / 2))


def draw_map(
    path: Path, points: np.ndarray, labels: np.ndarray, classes: Sequence[str], title: str, axis: str
) -> None:
    """`points` is [samples, 2]."""
    few = len(classes) <= _MOST_NAMED_CLASSES
    shades = matplotlib.colormaps["tab10" if len(classes) <= 10 else "tab20" if few else "turbo"]
    colours = shades(np.arange(len(classes)) if few else np.linspace(0, 1, len(classes)))
    with _figure(path, 8, 6.5) as figure:
        axes = figure.subplots()
        axes.scatter(
            points[:, 0],
            points[:, 1],
            c=colours[labels],
            s=min(30, max(4, 20_000 / len(points))),
            linewidths=0,
        )
        axes.set(title=title, xlabel=f"{axis} 1", ylabel=f"{axis} 2")
        if few:
            dots = [axes.plot([], [], "o", color=colour)[0] for colour in colours]
            figure.legend(dots, [name[:30] for name in classes], loc="outside right center")
