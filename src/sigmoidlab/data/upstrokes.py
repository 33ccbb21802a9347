"""The continental 1. MNIST's American writers seldom drew its upstroke, so a network reads one as a 7."""

from functools import lru_cache

import numpy as np

from sigmoidlab.data.dataset import DIGIT_SHAPE, Dataset

_ANGLES = (20, 65)  # degrees from the stem
_LENGTHS = (0.35, 1.25)  # as a share of the stem


@lru_cache(maxsize=1)
def with_variants(dataset: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The samples and labels followed by a continental copy of each 1, and the row of each row's copy."""
    samples, labels, variants = dataset.samples, dataset.labels, np.arange(len(dataset.labels))
    if dataset.form != "digit" or "1" not in dataset.classes:
        return samples, labels, variants
    ones = np.flatnonzero(labels == dataset.classes.index("1"))
    variants[ones] = len(labels) + np.arange(len(ones))
    return (
        np.concatenate([samples, _with_upstrokes(samples[ones])]),
        np.append(labels, labels[ones]),
        variants,
    )


def _with_upstrokes(ones: np.ndarray) -> np.ndarray:
    """Copies of the pictures `ones` [samples, pixels], each with a stroke down and left from its top."""
    side, count = DIGIT_SHAPE[2], len(ones)
    margin = side // 2
    ink = np.pad(ones.reshape(count, side, side), ((0, 0), (0, 0), (margin, margin))).astype(np.float32) / 255
    y, x = np.mgrid[:side, : 2 * side].astype(np.float32)

    # Points are complex numbers x + iy, with y downward.
    inked = ink.max(2) > 0.4
    rows = (inked.argmax(1) + 1, side - 2 - inked[:, ::-1].argmax(1))
    profiles = (ink[np.arange(count), row.clip(0, side - 1)] + 1e-6 for row in rows)
    top, bottom = (p @ x[0] / p.sum(1) + 1j * row for p, row in zip(profiles, rows, strict=True))
    random = np.random.RandomState(0)
    turn = np.exp(1j * np.radians(random.uniform(*_ANGLES, count)))
    stroke = ((bottom - top + 1e-6) * turn * random.uniform(*_LENGTHS, count)).astype(np.complex64)[
        :, None, None
    ]

    offset = x + 1j * y - top.astype(np.complex64)[:, None, None]
    distance = np.abs(offset - (offset / stroke).real.clip(0, 1) * stroke)
    width = (ink.sum((1, 2)) / (np.abs(bottom - top) + 3)).clip(1.5, 3).astype(np.float32)
    ink = np.maximum(ink, (width[:, None, None] / 2 + 0.5 - distance).clip(0, 1))

    # Centred by mass again.
    left = (ink.sum(1) @ x[0] / ink.sum((1, 2)) - side / 2).round().clip(0, side).astype(int)
    centred = np.take_along_axis(ink, left[:, None, None] + np.arange(side), 2)
    return (centred * 255).round().astype(np.uint8).reshape(count, -1)
