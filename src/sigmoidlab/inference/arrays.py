"""Arrays in the shapes and scales that people have them in."""

from typing import Any

import numpy as np

from sigmoidlab.data.dataset import DIGIT_SHAPE, has_digit_form
from sigmoidlab.errors import UserError

_OVERSHOOT = 0.3  # that a resize may leave
_DIMMEST = 1 / 8  # of white


def as_numbers(source: Any) -> np.ndarray | None:
    try:
        array = np.asarray(source.detach().cpu() if hasattr(source, "detach") else source)
        return (array if array.dtype == np.uint8 else array.astype(np.float64)) if array.size else None
    except (ValueError, TypeError):
        return None


def as_pictures(array: np.ndarray, shape: tuple[int, ...], are_digits: bool) -> np.ndarray:
    """[count, height, width, channels], from one or many with their channels first, last or absent."""
    is_one_large = array.ndim == 3 and len(array) == 3 and array.shape[1:] != shape[1:] and array.shape[2] > 4
    if array.shape[-3:] == shape or is_one_large or (array.ndim == 4 and array.shape[1] in (1, 3)):
        array = np.moveaxis(array, -3, -1)
    elif array.ndim == 2 or array.shape[-1] not in (1, 3, 4):
        array = array[..., None]
    pictures = array.reshape(-1, *array.shape[-3:])
    if pictures.shape[-1] not in (1, 3, 4):
        raise UserError(f"The array has shape {array.shape}. Give pictures with 1, 3 or 4 channels.")
    return (
        _to_255(pictures.reshape(len(pictures), -1), are_digits)
        .round()
        .astype(np.uint8)
        .reshape(pictures.shape)
    )


def as_pixels(rows: np.ndarray, are_digits: bool) -> np.ndarray:
    """From 0 to 255, and for digits light on black."""
    rows = _to_255(rows, are_digits)
    if are_digits and len(light := np.flatnonzero(rows.mean(1) > 127)):
        rows = rows.copy()
        for row in light:
            if has_digit_form(255 - rows[row].reshape(DIGIT_SHAPE[1:])):
                rows[row] = 255 - rows[row]
    return rows


def is_out_of_scale(scaled: np.ndarray) -> bool:
    """Whether a table's usual row lies far from training's in many features. `scaled` is standardised."""
    features = np.count_nonzero(scaled.any(0))
    # A few rows may be outliers, so they must lie further out.
    reach, least = (3, max(2, features / 4)) if len(scaled) >= 5 else (5, max(3, features / 2))
    return bool(np.median((np.abs(scaled) > reach).sum(1)) >= least)


def _to_255(rows: np.ndarray, are_digits: bool) -> np.ndarray:
    """Each row is judged alone: it runs from 0 to 1, or from 0 to 255."""
    low, high = rows.min(1), rows.max(1)
    white = np.where(high <= 1 + _OVERSHOOT, 1, 255)
    is_wrong = (low < -_OVERSHOOT * white) | (high > (1 + _OVERSHOOT) * white)
    # Between the two scales lie standardised pixels, and a dark picture in whole numbers.
    dim = np.flatnonzero((high < white * _DIMMEST) & (low < high))
    is_wrong[dim] |= are_digits | ((white[dim] > 1) & (rows[dim] % 1).any(1))
    for row in np.flatnonzero(is_wrong)[:1]:
        raise UserError(
            f"Pixels must run from 0 to 255, or from 0 to 1, and sample {row} runs from {low[row]:.3g} to "
            f"{high[row]:.3g}. Undo any other scaling."
        )
    if rows.dtype == np.uint8:
        return rows * (255 // white).astype(np.uint8)[:, None]
    return (rows * (255 / white)[:, None]).clip(0, 255)
