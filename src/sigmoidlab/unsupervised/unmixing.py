"""From white signals to independent ones: a quick start, a check by angle scans, and Newton steps.

Signals are rows. Each stage gives the matrix V with S = V X_w.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from sigmoidlab.unsupervised.entropy import (
    ANGLES,
    entropy_by_angle,
    estimate_score,
    rotation,
    spacing_entropy,
)

_START_SAMPLES, _START_ROUNDS = 20_000, 40
_SCAN_SAMPLES, _MOST_SCANNED = 4_000, 8
_LONGEST_STEP = 0.2


class Unmixing(NamedTuple):
    matrix: np.ndarray
    gaussian: np.ndarray  # for each source, whether it cannot be told from a Gaussian
    steps: int
    converged: bool


def unmix(white: np.ndarray, random: np.random.RandomState, max_steps: int, tolerance: float) -> Unmixing:
    some = white[:, random.permutation(white.shape[1])[:_START_SAMPLES]]
    start = _fixed_point(some, random)
    return _refine(white, _scan(some[:, :_SCAN_SAMPLES], start), max_steps, tolerance)


def _fixed_point(white: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """Hyvärinen's FastICA with tanh: near the answer for most sources, and cheap."""
    v = _nearest_rotation(random.normal(size=(len(white),) * 2))
    for _ in range(_START_ROUNDS):
        g = np.tanh(v.astype(white.dtype) @ white)
        new = _nearest_rotation(g @ white.T / white.shape[1] - (1 - g * g).mean(1, keepdims=True) * v)
        v, moved = new, 1 - np.abs((new * v).sum(1)).min()
        if moved < 1e-4:
            break
    return v


def _nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def _scan(white: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Turns pairs to their angle of least entropy. tanh is blind to some shapes, and leaves those mixed."""
    v = v.copy()
    y = v.astype(white.dtype) @ white
    noise = 1 / white.shape[1] ** 0.5
    for _ in range(4):
        turned = False
        for pair in map(list, combinations(np.argsort(-spacing_entropy(y))[:_MOST_SCANNED], 2)):
            entropies = entropy_by_angle(y[pair], ANGLES)
            if entropies[0] - entropies.min() > noise:
                turn = rotation(ANGLES[entropies.argmin()])
                v[pair], y[pair], turned = turn @ v[pair], turn @ y[pair], True
        if not turned:
            break
    return v


def _refine(white: np.ndarray, v: np.ndarray, max_steps: int, tolerance: float) -> Unmixing:
    """Minimises the multi-information, Σ H(y_i) − log |det V|.

    V may leave the rotations here. Independent sources are slightly correlated in any finite sample, and
    forcing them apart would leave an error of that size.
    """
    count, samples = white.shape
    pace, previous = np.ones((count, count)), np.zeros((count, count))
    for number in range(1, max_steps + 1):
        y = v.astype(white.dtype) @ white
        scores = [estimate_score(source) for source in y]
        information = np.array([score.information for score in scores])
        gaussian = np.array([samples * (score.assured - 1) < 12 + 3 * count for score in scores])

        # Near the answer, the Hessian falls into a block [[k_i, 1], [1, k_j]] for each pair of sources.
        gradient = np.stack([score.values for score in scores]) @ y.T / samples
        k = np.maximum(information, 1.01)
        determinant = np.outer(k, k) - 1
        step = (gradient.T - k * gradient) / determinant
        np.fill_diagonal(step, 0)
        # A step that reverses has overshot, as happens where real sources are not quite independent.
        pace = np.where(step * previous < 0, pace / 2, np.minimum(1.2 * pace, 1))
        previous = step
        step = (pace * step).clip(-_LONGEST_STEP, _LONGEST_STEP)
        v = v + step @ v / max(1, 2 * np.linalg.norm(step, 2))
        v /= np.linalg.norm(v, axis=1, keepdims=True)

        # Further steps are idle once they are small beside the error that the sample itself leaves.
        separable = ~np.outer(gaussian, gaussian) & ~np.eye(count, dtype=bool)
        variances = k / determinant / samples
        if np.sum(step[separable] ** 2) <= tolerance**2 * np.sum(variances[separable]):
            return Unmixing(v, gaussian, number, converged=True)
    return Unmixing(v, gaussian, max_steps, converged=False)
