"""Pictures for TensorBoard. Drawn with Pillow: a Matplotlib figure takes as long as an epoch."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_MOST_LABELLED_CLASSES = 30
_LONGEST_NAME = 14
_INK, _RED = np.array([8, 64, 129]), np.array([178, 24, 43])


def confusion_picture(confusion: Sequence[Sequence[int]], classes: Sequence[str]) -> Image.Image:
    """Rows are true classes and columns predictions. A cell's shade shows its share of its row."""
    counts = np.array(confusion)
    # The root keeps rare mistakes visible beside the diagonal.
    shade = np.sqrt(counts / np.maximum(counts.sum(1, keepdims=True), 1))
    cells = Image.fromarray((255 + shade[..., None] * (_INK - 255)).astype(np.uint8))
    if len(classes) > _MOST_LABELLED_CLASSES:
        side = len(classes) * max(1, 600 // len(classes))
        return cells.resize((side, side), Image.Resampling.NEAREST)

    names = [name[:_LONGEST_NAME] for name in classes]
    cell = max(30, _text(str(counts.max())).width + 6)
    margin = 32 + max(_text(name).width for name in names)
    side = cell * len(classes)
    picture = Image.new("RGB", (margin + side + 8, margin + side + 8), "white")
    picture.paste(cells.resize((side, side), Image.Resampling.NEAREST), (margin, margin))

    def write(text: str, x: int, y: int, colour: str = "black", upright: bool = False) -> None:
        mask = _text(text).rotate(90, expand=True) if upright else _text(text)
        picture.paste(colour, (x - mask.width // 2, y - mask.height // 2), mask)

    centres = range(margin + cell // 2, margin + side, cell)
    write("predicted", margin + side // 2, 10)
    write("true", 10, margin + side // 2, upright=True)
    for name, centre in zip(names, centres, strict=True):
        beside = margin - 6 - _text(name).width // 2
        write(name, beside, centre)
        write(name, centre, beside, upright=len(name) > 2)
    for row, column in np.argwhere(counts):
        colour = "white" if shade[row, column] > 0.55 else "black"
        write(str(counts[row, column]), centres[column], centres[row], colour)
    return picture


def as_picture(pixels: np.ndarray) -> Image.Image:
    """`pixels` is [channels, height, width], from 0 to 255."""
    return Image.fromarray(pixels.round().astype(np.uint8).repeat(3 // len(pixels), 0).transpose(1, 2, 0))


def tiled(pictures: np.ndarray, columns: int, gap: float = 255) -> np.ndarray:
    """[count, channels, height, width] as one picture, with a line of `gap` between neighbours."""
    framed = np.pad(pictures, ((0, -len(pictures) % columns), (0, 0), (0, 1), (0, 1)), constant_values=gap)
    _, channels, height, width = framed.shape
    grid = framed.reshape(-1, columns, channels, height, width).transpose(2, 0, 3, 1, 4)
    return grid.reshape(channels, -1, columns * width)[:, :-1, :-1]


def above_each_other(*rows: np.ndarray, shape: Sequence[int]) -> Image.Image:
    """Each of `rows` is [pictures, pixels], from 0 to 255."""
    return as_picture(tiled(np.concatenate(rows).reshape(-1, *shape), len(rows[0])))


def weights_picture(weights: np.ndarray, shape: Sequence[int], columns: int = 6) -> Image.Image:
    """Each row of `weights` in the input's shape, on a scale of its own: red above zero, blue below."""
    scaled = (
        (weights / (np.abs(weights).max(1, keepdims=True) + 1e-30)).reshape(-1, *shape).mean(1, keepdims=True)
    )
    # A palette of few shades keeps the file small.
    shades = np.linspace(-1, 1, 31)[:, None]
    palette = 255 + np.abs(shades) * (np.where(shades > 0, _RED, _INK) - 255)
    indices = tiled((scaled * 15 + 15).round().astype(np.uint8), min(columns, len(weights)), gap=len(shades))
    picture = Image.fromarray(indices[0])
    picture.putpalette([*palette.astype(int).flatten().tolist(), 170, 170, 170])
    return picture


@cache
def _text(text: str) -> Image.Image:
    font = _font()
    mask = Image.new("L", (int(font.getlength(text.replace("\n", " "))) + 1, 15))
    ImageDraw.Draw(mask).text((0, 0), text, 255, font)
    return mask


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(11)
