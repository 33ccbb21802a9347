"""A page as plain values, and its one HTML file. All text is escaped, and every picture embedded."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from PIL import Image


@dataclass(frozen=True)
class Picture:
    source: str  # a data: address
    caption: str
    kind: str = "plot"  # its CSS class: plot, small, wide or tile; sharp keeps pixels square


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Layer:
    title: str
    lines: Sequence[str]
    units: int = 0


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    layers: Sequence[Layer] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    code: str = ""


@dataclass(frozen=True)
class Page:
    title: str
    notices: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    def html(self) -> str:
        template = files("sigmoidlab.report").joinpath("page.html").read_text(encoding="utf-8")
        return Environment(autoescape=True, undefined=StrictUndefined).from_string(template).render(page=self)


def embedded(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def from_image(image: Image.Image, caption: str, kind: str) -> Picture:
    image.save(png := io.BytesIO(), "PNG")
    return Picture(embedded(png.getvalue(), "image/png"), caption, kind)
