"""Picture files as people have them, decoded to plain grey or RGB."""

import os
import warnings
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from sigmoidlab.data.dataset import Description
from sigmoidlab.data.readers.wide import Wide, first_bytes, has_wide_colour, own_white, wide_colour

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".ppm",
    ".pgm",
    ".pbm",
)
_TURNS = {  # that undo each of EXIF's orientations
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
LARGEST_PICTURE = 120_000_000  # pixels


class UnreadableError(Exception):
    pass


def open_picture(source: Path | IO[bytes], at_least: int, format_1: bool = False) -> Image.Image:
    """The content decides the format, not the name. A large JPEG is decoded small, to `at_least` a side."""
    try:
        # Given a path, Pillow before 13.1 maps a TIFF into memory, and scrambles one that is turned.
        with (
            warnings.catch_warnings(action="ignore"),
            source.open("rb") if isinstance(source, Path) else nullcontext(source) as file,
            Image.open(file, formats=_FORMATS) as picture,
        ):
            if picture.width * picture.height > LARGEST_PICTURE:
                raise ValueError(f"more than {LARGEST_PICTURE:,} pixels")
            picture.draft(None, (at_least, at_least))
            if format_1:
                return _as_in_format_1(picture)
            return _plain_colour(picture, source) if has_wide_colour(picture, source) else _plain(picture)
    except Image.UnidentifiedImageError:
        if first_bytes(source, 4) in (b"II*\0", b"MM\0*"):
            raise UnreadableError("a TIFF that is damaged, or has 64 bits or floating-point colour") from None
        raise UnreadableError("not a PNG, JPEG, BMP, GIF, TIFF, WebP or PPM picture") from None
    except Exception as error:  # each of Pillow's decoders has errors of its own
        raise UnreadableError(str(error)) from None


def is_picture(path: Path) -> bool:
    """By its name, or else by its first bytes."""
    if path.name.lower().endswith(SUFFIXES):
        return True
    with suppress(Exception), warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS):
        return True
    return False


def plain_picture(picture: Image.Image) -> Image.Image:
    """Upright, opaque, and with eight bits for grey or for each of R, G and B.

    A wide picture is scaled to its own white, and keeps its values in `info["wide"]` for `with_white`.
    """
    file = Path(os.fsdecode(getattr(picture, "filename", "")))
    if file.is_file() and has_wide_colour(picture, file):
        with Image.open(file) as stored:
            is_unedited = stored.tobytes() == picture.tobytes()
        if is_unedited:  # then its file still has the low bytes
            return open_picture(file, max(picture.size))
    return _plain(picture)


def with_white(picture: Image.Image, white: float | None) -> Image.Image:
    """A plain picture, scaled anew if it was wide and its dataset has a white."""
    wide = picture.info.get("wide")
    return _opaque(wide.narrowed(white)) if white and isinstance(wide, Wide) else picture


def _plain(picture: Image.Image) -> Image.Image:
    picture.load()
    picture = _turned(picture, _orientation(picture))
    if picture.mode[0] not in "IF":  # Pillow's own conversion would clip these
        return _opaque(picture)
    return _from_wide(Wide(np.nan_to_num(np.atleast_3d(np.asarray(picture)), posinf=0, neginf=0)))


def _plain_colour(picture: Image.Image, source: Path | IO[bytes]) -> Image.Image:
    orientation = _orientation(picture)  # first, because loading turns a TIFF and drops its tag
    planes = np.moveaxis(wide_colour(picture, source), 2, 0).astype(np.float32)
    values = np.dstack([np.asarray(_turned(Image.fromarray(plane), orientation)) for plane in planes])
    if picture.mode == "RGB":
        return _from_wide(Wide(values))
    alpha = picture.getchannel("A")  # this loads it, so a TIFF's is upright already
    return _from_wide(Wide(values, _turned(alpha, _orientation(picture))))


def _from_wide(wide: Wide) -> Image.Image:
    picture = _opaque(wide.narrowed(own_white(float(wide.values.max()))))
    picture.info["wide"] = wide
    return picture


def _as_in_format_1(picture: Image.Image) -> Image.Image:
    """Runs of that format have a checksum of exactly these pixels."""
    picture.load()
    if "exif" in picture.info or picture.format == "TIFF":
        picture = ImageOps.exif_transpose(picture)
    if picture.mode[0] not in "IF":
        return _opaque(picture)
    values = np.nan_to_num(np.atleast_3d(np.asarray(picture)))
    return Wide(values).narrowed(next((top for top in (1, 255, 4095) if values.max() <= top), 65_535))


def _orientation(picture: Image.Image) -> int:
    """From EXIF, XMP or a PNG's text. Damage there is no reason to lose the picture."""
    with suppress(Exception):
        return int(picture.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _turned(picture: Image.Image, orientation: int) -> Image.Image:
    return picture.transpose(_TURNS[orientation]) if orientation in _TURNS else picture


def _opaque(picture: Image.Image) -> Image.Image:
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
    picture = with_white(picture, data.get("white"))
    if data["form"] != "digit":
        return resized(picture, data["shape"])
    from sigmoidlab.data.readers.handwriting import prepare_digit  # only digits pay for importing SciPy

    return prepare_digit(picture)[None]


def resumes_format_1(like: Description | None) -> bool:
    """Such a run must find its data as it was read then, faults and all."""
    return bool(like and like.get("resumed") and like.get("format") == 1)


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
