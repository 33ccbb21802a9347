"""From a photo, scan or drawing of one digit to a picture like MNIST's."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from PIL import Image
from scipy import ndimage

from sigmoidlab.data.dataset import DIGIT_BOX, DIGIT_SHAPE, has_digit_form

WORKING_SIDE = 512
_FAINTEST_INK = 0.08  # as a share of the paper's brightness
_THIN, _USUAL, _THICK = 0.085, 0.11, 0.24  # strokes' width as a share of the digit's height
_FINE = 4 * DIGIT_BOX  # the side at which strokes are redrawn

SideOf = Callable[[tuple[int, ...]], int]  # from a shape to the length that filters are sized by


def prepare_digit(picture: Image.Image) -> np.ndarray:
    """28 by 28 pixels of light ink on black; all zero if the picture is blank."""
    if (pixels := already_prepared(picture)) is not None:
        return pixels
    ink = find_ink(picture, WORKING_SIDE, max)
    digit = None if ink is None else _cropped(ink)
    return np.zeros(DIGIT_SHAPE[1:], np.uint8) if digit is None else in_digit_form(digit)


def already_prepared(picture: Image.Image) -> np.ndarray | None:
    """The pixels of a picture that is in MNIST's form, or would be if inverted."""
    if picture.size == DIGIT_SHAPE[1:]:
        pixels = np.asarray(picture.convert("L"))
        for candidate in (pixels, 255 - pixels):
            if has_digit_form(candidate):
                return candidate
    return None


def find_ink(picture: Image.Image, working_side: int, side_of: SideOf) -> np.ndarray | None:
    """0 on paper and 1 on ink, reduced to the working side; None if the picture is blank."""
    if (side := side_of(picture.size)) > working_side:
        picture = picture.reduce(-(-side // working_side))
    return _unframed_ink(picture, side_of)


def in_digit_form(digit: np.ndarray) -> np.ndarray:
    """From one digit's closely cropped ink to MNIST's strokes, size and position."""
    return _centred(_evened(digit))


def _unframed_ink(picture: Image.Image, side_of: SideOf, frames: int = 3) -> np.ndarray | None:
    """Looks inside a border, a form's box or a dark tile on a page, if there is anything in it."""
    ink = _ink(picture, side_of(picture.size))
    if ink is None or not frames:
        return ink
    marked = ink > 0.4
    rows, columns = (np.flatnonzero(marked.any(axis)).tolist() for axis in (1, 0))
    box = marked[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    band = side_of(box.shape) // 30 + 1
    # A boxy 0 or 8 is tall and narrow, and does not fill its picture.
    if min(box.shape) < 8 * band or (box.shape[1] < 0.75 * box.shape[0] and box.size < 0.8 * ink.size):
        return ink
    if all(side.any(0).mean() > 0.9 for side in (box[:band], box[-band:], box.T[:band], box.T[-band:])):
        inside = picture.crop(
            (columns[0] + band, rows[0] + band, columns[-1] + 1 - band, rows[-1] + 1 - band)
        )
        if (inner := _unframed_ink(inside, side_of, frames - 1)) is not None:
            return inner
    return ink


def _ink(picture: Image.Image, side: int) -> np.ndarray | None:
    """0 on paper and 1 on ink, whatever their colours and the light."""
    grey = np.asarray(picture.convert("L"), np.float32)
    rim = np.sort(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))
    ground = rim[len(rim) // 2]
    away = np.abs(grey - ground)
    flat = np.abs(rim - ground).max() <= 2
    if flat or ((away <= 2) | (away >= away.max() - 2)).mean() > 0.9:  # a drawing or a clean scan
        return away / away.max() if away.max() > 255 * _FAINTEST_INK else None

    light = _is_light_on_dark(grey)
    if picture.mode == "RGB":  # coloured ink differs most from the paper in one channel
        grey = (np.max if light else np.min)(np.asarray(picture), 2).astype(np.float32)
    grey = ndimage.gaussian_filter(255 - grey if light else grey, side / 700)
    darkness = _darkness(grey, side)
    peak = _peak(darkness)
    noise = np.median(darkness)  # the paper found by closing is its brightest grain
    return (
        ((darkness - noise) / (peak - noise)).clip(0, 1)
        if peak - noise > max(_FAINTEST_INK, 2 * noise)
        else None
    )


def _is_light_on_dark(grey: np.ndarray) -> bool:
    """Ink is what departs furthest from its surroundings. In doubt it is dark."""
    coarse = ndimage.median_filter(resize(grey, (24, 24)), 9, mode="nearest")
    departure = (grey - resize(coarse, grey.shape)) ** 3
    return bool(departure[departure > 0].sum() > -2 * departure[departure < 0].sum())


def _darkness(grey: np.ndarray, side: int) -> np.ndarray:
    """How much darker each pixel is than the paper around it.

    Closing wipes out whatever is narrower than its window and leaves the paper, shadows included. The best
    window is the smallest that holds the strokes: the one after which doubling finds little more.
    """
    tried = []
    for share in (1 / 24, 1 / 12, 1 / 6, 1 / 3):
        window = max(3, int(share * side) | 1)
        # The margin makes a dark table along the edge wide, so that it counts as ground.
        paper = ndimage.grey_closing(np.pad(grey, window, "edge"), window)[window:-window, window:-window]
        tried.append((paper - grey) / np.maximum(paper, 40))
    for darkness, wider in pairwise(tried):
        half = _peak(darkness) / 2
        if 4 * half > _peak(tried[-1]) and (wider > half).sum() < 1.25 * (darkness > half).sum():
            return darkness
    return tried[-1]


def _peak(darkness: np.ndarray) -> float:
    return float(np.quantile(darkness, 0.9995))


def _cropped(ink: np.ndarray) -> np.ndarray | None:
    """The heaviest mark and those near it, without specks or what reaches in from the edge."""
    marked = ink > 0.25
    reach = max(ink.shape) // 100 + 1
    parts, count = ndimage.label(ndimage.maximum_filter(marked, 2 * reach + 1))
    boxes = np.array([[y.start, x.start, y.stop, x.stop] for y, x in ndimage.find_objects(parts)])
    masses = np.bincount(parts[marked], ink[marked] ** 2, count + 1)[1:]
    at_edge = (boxes[:, :2] == 0).any(1) | (boxes[:, 2:] == ink.shape).any(1)
    weights = np.where(at_edge, masses / 4, masses)
    kept = weights == weights.max()
    while True:
        start, stop = boxes[kept, :2].min(0), boxes[kept, 2:].max(0)
        gaps = np.maximum(boxes[:, :2] - stop, start - boxes[:, 2:]).max(1)
        near = (gaps < 0.25 * (stop - start).max()) & (weights > 0.03 * weights.max())
        if not (near & ~kept).any():
            break
        kept |= near
    ink = np.where(np.append(False, kept)[parts] & (ink > 0.1), ink, 0)
    rows, columns = (np.flatnonzero(ink.max(axis) > 0.25) for axis in (1, 0))
    digit = ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return digit if max(digit.shape) >= max(5, max(ink.shape) / 40) else None  # less is dust


def _evened(digit: np.ndarray) -> np.ndarray:
    """Redraws strokes that are thinner or thicker than any in MNIST."""
    side = max(digit.shape)
    if _THIN < _stroke_width(digit) / side < _THICK:
        return digit
    fine = np.pad(_fitted(digit, _FINE), _FINE // 8)
    if fine.max() <= 0.02:  # too sparse to have strokes
        return digit
    core = fine > 0.35 * np.quantile(fine[fine > 0.02], 0.9)
    distance = ndimage.distance_transform_edt(~core)
    # Measured a little way out, a grainy stroke is whole.
    width = _stroke_width(ndimage.uniform_filter((distance <= 2).astype(np.float32), 3)) - 4
    if width > _THICK * _FINE:
        distance = 1 - ndimage.distance_transform_edt(core)
    growth = (min(max(width, _USUAL * _FINE), _THICK * _FINE) - width) / 2
    redrawn = (growth + 1 - distance).clip(0, 1).astype(np.float32)
    return redrawn[ndimage.find_objects((redrawn > 0).astype(int))[0]] if redrawn.any() else digit


def _stroke_width(ink: np.ndarray) -> float:
    """A long stroke's area is its width times half its outline."""
    framed = np.zeros((ink.shape[0] + 2, ink.shape[1] + 2), np.float32)
    framed[1:-1, 1:-1] = ink
    corner = framed[:-1, :-1]
    return float(2 * ink.sum() / np.hypot(framed[1:, :-1] - corner, framed[:-1, 1:] - corner).sum())


def _centred(digit: np.ndarray) -> np.ndarray:
    small = _fitted(digit, DIGIT_BOX)
    corner = []
    for axis, side in zip((1, 0), DIGIT_SHAPE[1:], strict=True):
        profile = small.sum(axis)
        centre = profile @ np.arange(len(profile)) / profile.sum()
        corner.append(min(max(round(side / 2 - centre), 0), side - len(profile)))
    pixels = np.zeros(DIGIT_SHAPE[1:], np.uint8)
    pixels[corner[0] : corner[0] + small.shape[0], corner[1] : corner[1] + small.shape[1]] = small * (
        255 / small.max()
    )
    return pixels


def _fitted(ink: np.ndarray, side: int) -> np.ndarray:
    shape = [max(1, round(length * side / max(ink.shape))) for length in ink.shape]
    return resize(ink, shape, Image.Resampling.HAMMING)


def resize(
    values: np.ndarray, shape: Sequence[int], method: Image.Resampling = Image.Resampling.BILINEAR
) -> np.ndarray:
    return np.asarray(
        Image.fromarray(values.astype(np.float32, copy=False)).resize((shape[1], shape[0]), method)
    )
