"""From a photo, scan or drawing of whole numbers to their digits, each a picture like MNIST's."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from sigmoidlab.data.readers.handwriting import already_prepared, find_ink, in_digit_form, resize

_WORKING_SIDE = 1024
_INKED = 0.25
_SMALLEST_DIGIT = 8  # pixels of height
_MOST_PIECES, _MOST_DIGITS = 5000, 200  # more is a texture or a page of text


class Mark(NamedTuple):
    pixels: np.ndarray  # 28 by 28, as `prepare_digit` gives
    line: int  # from 0, top to bottom
    is_clear: bool  # False for what seems to be touching digits, a scribble or text


class _Blot(NamedTuple):
    """Pieces of ink that are taken to belong together, and the box around them."""

    pieces: list[int]
    mass: float
    top: int
    bottom: int
    left: int
    right: int

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left


def find_digits(picture: Image.Image) -> list[Mark]:
    """In reading order; none if the picture is blank."""
    if (pixels := already_prepared(picture)) is not None:
        return [Mark(pixels, 0, True)]
    ink = find_ink(_with_margin(picture), _WORKING_SIDE, _side)
    if ink is None:
        return []
    pieces, count = ndimage.label(ink > _INKED, np.ones((3, 3)))
    digits = _digits(ink, pieces) if count <= _MOST_PIECES else None
    if digits is None or len(digits) > _MOST_DIGITS:
        return [Mark(in_digit_form(ink), 0, False)]
    marks = []
    for number, line in enumerate(_lines(digits)):
        tallest = 1.9 * float(np.median([blot.height for blot in line]))  # more is two lines run together
        for blot in line:
            digit = _cut_out(ink, pieces, blot)
            # Few of MNIST's digits are wider than tall, and networks misread those that are.
            pixels = in_digit_form(resize(digit, (blot.height, min(blot.width, blot.height))))
            is_clear = _SMALLEST_DIGIT <= blot.height < tallest and _is_one_digit(digit, pixels)
            marks.append(Mark(pixels, number, is_clear))
    return marks


def _with_margin(picture: Image.Image) -> Image.Image:
    """Gives a closely cropped drawing the even rim by which `find_ink` tells it from a photo."""
    grey = np.asarray(picture.convert("L"))
    rim = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    for ground, colour in ((0, "black"), (255, "white")):
        if 0.5 < np.mean(rim == ground) < 1:
            away = np.abs(grey[grey != ground].astype(np.int16) - ground)
            if away.mean() > 0.4 * away.max():  # strokes, not a shadow on overexposed paper
                return ImageOps.expand(picture, 1, colour)
    return picture


def _side(shape: tuple[int, ...]) -> int:
    """A strip is long because it holds many digits, not because they are large."""
    return min(max(shape), 2 * min(shape))


def _digits(ink: np.ndarray, pieces: np.ndarray) -> list[_Blot]:
    masses = np.bincount(pieces.ravel(), ink.ravel() ** 2)
    blots = [
        _Blot([piece], masses[piece], y.start, y.stop, x.start, x.stop)
        for piece, (y, x) in enumerate(ndimage.find_objects(pieces), 1)
    ]
    neighbours = _neighbours(pieces) if len(blots) > 1 else []
    for _ in range(3):  # broken digits seem small at first, so their height is measured again
        blots = _joined(blots, neighbours, _typical(blots, ink.shape).height)
    typical = _typical(blots, ink.shape)
    digits = [blot for blot in blots if not _is_dirt(blot, typical, ink.shape)]
    # Small marks are dust, unless their company makes them a number on a large page, or fine print.
    smallest = max(5, _side(ink.shape) / (100 if len(digits) > 1 else 40))
    return digits if max(typical.height, typical.width) >= smallest or len(digits) > _MOST_DIGITS else []


def _is_dirt(blot: _Blot, typical: _Blot, shape: tuple[int, ...]) -> bool:
    """Too low or too light for a digit, or else the paper's edge."""
    return (
        blot.height < 0.3 * typical.height
        or blot.mass * blot.height < 0.06 * typical.mass * typical.height
        or (blot.width < 0.05 * blot.height and min(blot.left, shape[1] - blot.right) <= 1)
    )


def _typical(blots: list[_Blot], shape: tuple[int, ...]) -> _Blot:
    """The blot a little above the median height, by ink. What reaches in from the edge counts for little."""
    blots = sorted(blots, key=lambda blot: blot.height)
    totals = np.cumsum([blot.mass / (4 if _is_at_edge(blot, shape) else 1) for blot in blots])
    return blots[np.searchsorted(totals, 0.6 * totals[-1])]


def _is_at_edge(blot: _Blot, shape: tuple[int, ...]) -> bool:
    return min(blot.top, blot.left, shape[0] - blot.bottom, shape[1] - blot.right) <= 1


def _neighbours(pieces: np.ndarray) -> list[tuple[float, int, int]]:
    """The gap between each two pieces that face each other, with their numbers, narrowest first.

    Sideways distances count double, because that is the direction in which the next digit lies.
    """
    pieces = pieces[ndimage.find_objects(np.sign(pieces))[0]]
    distance, nearest = ndimage.distance_transform_edt(pieces == 0, (1, 2), return_indices=True)
    owner = pieces[tuple(nearest)]
    found = []
    for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        border = owner[here] != owner[there]
        gaps = distance[here][border] + distance[there][border]
        found.append(np.column_stack([gaps, owner[here][border], owner[there][border]]))
    rows = np.concatenate(found)
    rows = rows[rows[:, 0].argsort()]
    _, narrowest = np.unique(rows[:, 1] * (pieces.max() + 1) + rows[:, 2], return_index=True)
    return [(gap, int(first), int(second)) for gap, first, second in rows[np.sort(narrowest)].tolist()]


def _joined(blots: list[_Blot], neighbours: list[tuple[float, int, int]], height: int) -> list[_Blot]:
    """Closes the narrowest gaps first, as Kruskal's algorithm does, but none between two digits."""
    blot_of = {piece: blot for blot in blots for piece in blot.pieces}
    for gap, one, other in neighbours:
        a, b = blot_of[one], blot_of[other]
        if a is not b and _belong_together(a, b, gap, height):
            both = _union(a, b)
            blot_of.update(dict.fromkeys(both.pieces, both))
    return [blot for piece, blot in blot_of.items() if piece == blot.pieces[0]]


def _union(a: _Blot, b: _Blot) -> _Blot:
    return _Blot(
        a.pieces + b.pieces,
        a.mass + b.mass,
        min(a.top, b.top),
        max(a.bottom, b.bottom),
        min(a.left, b.left),
        max(a.right, b.right),
    )


def _belong_together(a: _Blot, b: _Blot, gap: float, height: int) -> bool:
    is_speck = min(a.mass, b.mass) < 0.03 * max(a.mass, b.mass)
    if gap > (0.1 if is_speck else 0.35) * height:
        return False
    short, tall = sorted((a, b), key=lambda blot: blot.height)
    both = _union(a, b)
    if short.height < 0.33 * height:  # a crumb or a crossbar, unless it is an underline
        return short.width < 1.5 * height
    if _shared_columns(a, b) >= _shared_rows(a, b):  # above or inside: parts of a digit, or two lines
        return both.height < 1.5 * height or gap < 0.15 * height
    if short.height < 0.5 * tall.height:  # the slanted hat of a 5, or a small digit
        return both.width < 1.2 * both.height and (short.width > short.height or gap < 0.12 * height)
    return gap < 0.06 * both.height and both.width < 0.9 * both.height  # a crack, or the next digit


def _shared_rows(a: _Blot, b: _Blot) -> float:
    """As a share of the shorter one's."""
    return (min(a.bottom, b.bottom) - max(a.top, b.top)) / min(a.height, b.height)


def _shared_columns(a: _Blot, b: _Blot) -> float:
    return (min(a.right, b.right) - max(a.left, b.left)) / min(a.width, b.width)


def _lines(digits: list[_Blot]) -> list[list[_Blot]]:
    """Each digit continues the line whose last digit is most level with it, so lines may slope."""
    lines: list[list[_Blot]] = []
    for digit in sorted(digits, key=lambda blot: blot.left + blot.right):
        shares = [_shared_rows(line[-1], digit) for line in lines]
        if max(shares, default=0) > 0.1:
            lines[np.argmax(shares)].append(digit)
        else:
            lines.append([digit])
    return sorted(lines, key=lambda line: np.mean([blot.top + blot.bottom for blot in line]))


def _cut_out(ink: np.ndarray, pieces: np.ndarray, blot: _Blot) -> np.ndarray:
    """With its strokes' soft edges, and without what its neighbours reach into its box."""
    box = np.s_[blot.top : blot.bottom, blot.left : blot.right]
    return ink[box] * ndimage.maximum_filter(np.isin(pieces[box], blot.pieces), 3)


def _is_one_digit(digit: np.ndarray, pixels: np.ndarray) -> bool:
    """Touching digits have more strokes than one, with less room between them, and a waist where they meet.

    The weights were fitted to MNIST's digits and to scans, so that about one lone digit in 1,000 fails.
    """
    aspect = digit.shape[1] / digit.shape[0]
    if aspect > 2.2 or (aspect > 0.7 and digit.mean() > 0.75):  # a dash or a solid blot
        return False
    if np.diff(digit > 0.5).sum(1).mean() > 30:  # a texture, which 28 pixels cannot show
        return False
    inked = pixels > 100
    height = inked.any(1).sum()
    upright = np.abs(np.diff(pixels / 255)).sum() / 2  # the strokes that each row crosses, summed
    level = (inked[1:] > inked[:-1]).sum() * max(aspect, 1)  # and each column, before it was narrowed
    from_top, from_bottom = inked.cumsum(0) > 0, inked[::-1].cumsum(0)[::-1] > 0
    from_left, from_right = inked.cumsum(1) > 0, inked[:, ::-1].cumsum(1)[:, ::-1] > 0
    room = (from_left & from_right & ~inked).sum() / height
    # How much shorter a column's ink is than the ink on both sides of it.
    waist = (np.minimum(from_left.sum(0), from_right.sum(0)) - (from_top & from_bottom).sum(0)).max()
    return bool(0.495 * upright + 0.148 * level + 0.3 * waist - 1.33 * room < height)
