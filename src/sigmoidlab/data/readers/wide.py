"""Pictures with more than eight bits a sample, and the value in them that counts as white."""

import re
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image

_USUAL_WHITES = (1, 255, 4095, 65_535)  # wide samples often hold fewer bits than they could
_OVERSHOOT = 1.5  # sharpening and resizing push values past white
_PPM_HEADER = re.compile(rb"P6" + rb"(?:\s|#.*\n)+(\d+)" * 3 + rb"\s")  # width, height, largest value


class Wide(NamedTuple):
    values: np.ndarray  # [height, width, 1 or 3]
    alpha: Image.Image | None = None

    def narrowed(self, white: float) -> Image.Image:
        pixels = (self.values * (255 / white)).round().clip(0, 255).astype(np.uint8)
        picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        if self.alpha:
            picture.putalpha(self.alpha)
        return picture


def own_white(peak: float) -> float:
    """A guess from one picture's brightest value."""
    return next((white for white in _USUAL_WHITES if peak <= white * _OVERSHOOT), peak)


def decide_white(
    ranges: dict[Path, tuple[float, float]], given: float | None
) -> tuple[float | None, list[str]]:
    """One white for pictures with these least and greatest values, unless one is `given`; and notes."""
    if not ranges:
        return given, []
    lows, peaks = np.array(list(ranges.values())).T
    peak, brightest = float(peaks.max()), list(ranges)[peaks.argmax()]
    usual = own_white(peak)
    # A usual white will not do if it clips the peak, or leaves the pictures few shades.
    white = given or (usual if peak <= 0 or usual / 4 < peak <= usual * 1.01 else peak)
    notes = [
        f"{len(ranges):,} pictures have more than 8 bits. White is {white:,g} for all of them, "
        f"{'as in the run in init=' if given else 'and in prediction'}. "
        f"The brightest value is {peak:,g}, in {brightest}."
    ]
    losses = {
        "have values below 0, which read as black": lows < -0.01 * white,
        "have values above white, which read as white": peaks > 1.01 * white,
        "are so much dimmer that they read as black": (peaks > 0) & (peaks < white / 255),
    }
    notes += [
        f"{rows.sum():,} of them {loss}, such as {list(ranges)[rows.argmax()]}."
        for loss, rows in losses.items()
        if rows.any()
    ]
    return white, notes


def has_wide_colour(picture: Image.Image, source: Path | IO[bytes]) -> bool:
    """Whether the file has 16-bit colour, of which Pillow keeps only the high byte."""
    if picture.mode not in ("RGB", "RGBA"):
        return False
    if picture.format == "TIFF":
        return 16 in np.ravel(picture.getexif().get(ExifTags.Base.BitsPerSample, 8))
    if picture.format == "PPM":
        return bool((header := _PPM_HEADER.match(first_bytes(source, 1000))) and int(header[3]) > 255)
    return picture.format == "PNG" and first_bytes(source, 25)[24:] == bytes([16])  # the header's bit depth


def wide_colour(picture: Image.Image, source: Path | IO[bytes]) -> np.ndarray:
    """[height, width, 1 or 3] as the file stores them, not yet turned upright."""
    content = first_bytes(source, -1)
    if header := _PPM_HEADER.match(content):
        width, height, largest = map(int, header.groups())
        values = np.frombuffer(content, ">u2", height * width * 3, header.end()).reshape(height, width, 3)
        return values * (65_535 / largest)  # as Pillow reads a grey one
    import imagecodecs  # only these files pay for importing it

    values = imagecodecs.png_decode(content) if picture.format == "PNG" else imagecodecs.tiff_decode(content)
    if picture.format == "TIFF" and picture.getexif().get(ExifTags.Base.PlanarConfiguration) == 2:
        values = np.moveaxis(values, 0, 2)
    return values[..., : 1 if values.shape[2] == 2 else 3]


def first_bytes(source: Path | IO[bytes], size: int) -> bytes:
    """All of them for a `size` of -1."""
    if not isinstance(source, Path):
        source.seek(0)
        return source.read(size)
    if not source.is_file():  # a pipe cannot be read twice
        return b""
    with source.open("rb") as file:
        return file.read(size)
