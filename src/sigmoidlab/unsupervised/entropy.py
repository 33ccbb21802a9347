"""Estimating from samples what ICA needs to know of a source: its entropy, and that entropy's slope."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

ANGLES = np.radians(np.arange(0, 90, 3))  # a quarter turn only swaps two sources
_BINS = 1024
_KNOT_COUNTS = (1, 3, 7, 15, 31)
_RIDGE = 1.0
_CAUTION = 3.0  # how many times its expected overfit a richer model must gain


def spacing_entropy(y: np.ndarray) -> np.ndarray:
    """Vasicek's estimate along the last axis: where sorted samples lie close, the density is high."""
    count = y.shape[-1]
    m = max(1, round(count**0.5))
    ordered = np.sort(y)
    return np.log((ordered[..., m:] - ordered[..., :-m]) * (count / m) + 1e-6).mean(-1)


def entropy_by_angle(pair: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The summed entropy of the two rows of `pair`, turned by each angle."""
    return np.array([spacing_entropy(rotation(angle).astype(pair.dtype) @ pair).sum() for angle in angles])


def rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


class Score(NamedTuple):
    """ψ = −(log p)'. Nudging a source y by d changes its entropy by the mean of ψ(y) d."""

    values: np.ndarray  # at each sample
    information: float  # the mean of ψ': 1 for a Gaussian of unit variance, and more for anything else
    assured: float  # the information, less what overfitting may have added


def estimate_score(y: np.ndarray) -> Score:
    """For `y` of mean 0 and variance 1."""
    # Means over samples are taken over bins, which are finest near zero.
    warped = np.arcsinh(2 * y)
    low = float(warped.min())
    width = (float(warped.max()) - low) / (_BINS - 1)
    bins = ((warped - low) / width + 0.5).astype(np.intp)
    half = len(y) // 2
    halves = np.array([np.bincount(part, minlength=_BINS) / len(y) for part in (bins[:half], bins[half:])])
    x = np.sinh(low + width * np.arange(_BINS)) / 2

    table, information, assured = _smooth_score(x, halves.sum(0), len(y), finest=width)
    fine_table, fine_information = _fine_score(x, halves)
    if fine_information > 10 * information:
        table, information, assured = fine_table, fine_information, fine_information
    return Score(table.astype(y.dtype).take(bins), information, assured)


def _smooth_score(
    x: np.ndarray, share: np.ndarray, samples: int, finest: float
) -> tuple[np.ndarray, float, float]:
    """ψ at each of `x`, as a sum of soft steps at the quantiles.

    Integrating by parts, the best weights c for functions B solve E[B Bᵀ] c = E[B'], which needs no density.
    More steps follow sharp edges and peaks, but also noise, so their number is chosen by what they gain.
    """
    table, used = np.zeros_like(x), share > 0
    x, share = x[used], share[used]
    best_gain, best_information = -np.inf, 1.0
    for knots in (0, *(count for count in _KNOT_COUNTS if 50 * count <= samples)):
        basis, slopes = _steps(x, share, knots, samples, finest)
        # The ridge restrains a step that rests on the last few samples of a tail.
        ridge = np.diag([1e-9, 1e-9] + [_RIDGE / samples] * knots)
        inverse = np.linalg.inv((basis * share) @ basis.T + ridge)
        score = inverse @ (slopes @ share) @ basis
        information = float(score**2 @ share)
        residuals = slopes - basis * score
        overfit = np.sum(inverse * ((residuals * share) @ residuals.T)) / samples
        if (gain := information - _CAUTION * overfit) > best_gain:
            best_gain, best_information, table[used] = gain, information, score
    return table, best_information, best_gain


def _fine_score(x: np.ndarray, halves: np.ndarray) -> tuple[np.ndarray, float]:
    """ψ from a barely smoothed histogram, which sees the separate levels of a quantised or switching source.

    For most sources it sees only noise. So it counts only where each half of the samples bears out the other.
    """
    densities = gaussian_filter1d(np.vstack([halves, halves.sum(0)]), 1.5, mode="constant")
    scores = -np.gradient(np.log(densities + densities.max() / 1000), axis=1) / np.gradient(x)
    slopes = np.gradient(scores, axis=1) / np.gradient(x)
    held_out = np.sum(slopes[:2] * halves[::-1])
    own = float(slopes[2] @ halves.sum(0))
    return scores[2], own if held_out > 0.7 * own else 0.0


def _steps(
    x: np.ndarray, share: np.ndarray, knots: int, samples: int, finest: float
) -> tuple[np.ndarray, np.ndarray]:
    """The functions 1, x and a tanh at each knot, and their derivatives, as rows."""
    # Evenly spaced in log-odds, the knots reach into the tails, where a bounded source has its edges.
    reach = min(np.log(samples / 10), 1.2 * knots**0.7)
    levels = 1 / (1 + np.exp(-np.linspace(-reach, reach, knots + 2)))
    quantiles = np.interp(levels, share.cumsum() - share / 2, x)
    centres = quantiles[1:-1, None]
    widths = np.maximum((quantiles[2:, None] - quantiles[:-2, None]) / 2, finest * np.hypot(centres, 0.5))
    if knots == 1:  # the usual contrast, which is hard to beat for sources near a Gaussian
        widths[:] = 1
    steps = np.tanh((x - centres) / widths)
    ones = np.ones_like(x)
    return np.vstack([ones, x, steps]), np.vstack([0 * ones, ones, (1 - steps**2) / widths])
