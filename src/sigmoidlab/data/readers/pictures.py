"""Picture files as people have them, decoded to plain grey or RGB."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from sigmoidlab.data.dataset import Description

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
LARGEST_PICTURE = 120_000_000  # pixels


class UnreadableError(Exception):
    pass


def open_picture(source: Path | IO[bytes], at_least: int) -> Image.Image:
    """The content decides the format, not the name. A large JPEG is decoded small, to `at_least` a side."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(source, formats=_FORMATS) as picture:
            if picture.width * picture.height > LARGEST_PICTURE:
                raise ValueError(f"more than {LARGEST_PICTURE:,} pixels")
            picture.draft(None, (at_least, at_least))
            return plain_picture(picture)
    except Image.UnidentifiedImageError:
        raise UnreadableError("not a PNG, JPEG, BMP, GIF, TIFF, WebP or PPM picture") from None
    except Exception as error:  # each of Pillow's decoders has errors of its own
        raise UnreadableError(str(error)) from None


def plain_picture(picture: Image.Image) -> Image.Image:
    """Upright, opaque, and with eight bits for grey or for each of R, G and B."""
    picture.load()
    if "exif" in picture.info or picture.format == "TIFF":
        picture = ImageOps.exif_transpose(picture)
    if picture.mode[0] in "IF":  # Pillow's own conversion would clip these
        values = np.nan_to_num(np.asarray(picture))
        # Wide samples often hold fewer bits than they could.
        white = next((top for top in (1, 255, 4095) if values.max() <= top), 65_535)
        return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        grey, alpha = np.asarray(picture.convert("LA")).transpose(2, 0, 1)
        # Light strokes on nothing need a dark ground. Light paper with clear corners does not.
        is_light_ink = 0 < alpha.mean() < 128 and np.average(grey, weights=alpha) > 200
        ground = Image.new("RGBA", picture.size, "black" if is_light_ink else "white")
        picture = Image.alpha_composite(ground, picture)
    return picture.convert("L" if picture.mode in ("1", "L") else "RGB")


def resized(picture: Image.Image, shape: tuple[int, ...]) -> np.ndarray:
    """Pixels of the given (channels, height, width). Training and prediction both come through here."""
    channels, height, width = shape
    picture = picture.convert("L" if channels == 1 else "RGB").resize(
        (width, height), Image.Resampling.BILINEAR
    )
    return np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1)


def prepared(picture: Image.Image, data: Description) -> np.ndarray:
    """Pixels in the form of the pictures that a network was trained on."""
    if data["form"] != "digit":
        return resized(picture, data["shape"])
    from sigmoidlab.data.readers.handwriting import prepare_digit  # only digits pay for importing SciPy

    return prepare_digit(picture)[None]


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """In a fixed order, without what systems leave behind."""
    with os.scandir(folder) as found:
        kept = [entry for entry in found if entry.name[0] != "." and entry.name.lower() not in _CLUTTER]
    return sorted(kept, key=lambda entry: entry.name)


def files_under(folder: Path) -> Iterator[Path]:
    for entry in entries(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from files_under(Path(entry.path))
        elif not entry.is_dir():
            yield Path(entry.path)


def skipped_note(skipped: list[str]) -> list[str]:
    listed = [*skipped[:20], *([f"and {len(skipped) - 20:,} more"] if len(skipped) > 20 else [])]
    return [f"Skipped {len(skipped):,} unreadable files:\n  " + "\n  ".join(listed)] if skipped else []
