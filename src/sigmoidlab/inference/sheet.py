"""A picture of what the network saw, each input beside its likeliest classes."""

import io
import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from sigmoidlab.errors import UserError
from sigmoidlab.inference.inputs import Inputs
from sigmoidlab.runs.files import write_atomically
from sigmoidlab.runs.pictures import as_picture

MOST_SHOWN = 60
_SIDE, _WIDTH, _HEIGHT, _BAR, _LINE = 112, 340, 146, 90, 22


def write_sheet(path: Path, inputs: Inputs, outputs: np.ndarray) -> None:
    if inputs.data["form"] == "table":
        raise UserError("--show draws pictures, and this network was trained on a table. Remove it.")
    count = min(len(outputs), MOST_SHOWN)
    columns = min(count, 4)
    sheet = Image.new("RGB", (columns * _WIDTH, math.ceil(count / columns) * _HEIGHT), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    rows = ((item, place) for item in inputs.items for place in range(len(item.lines)))
    for index, (values, (item, place)) in enumerate(zip(inputs.values[:count], rows, strict=False)):
        x, y = index % columns * _WIDTH + 8, index // columns * _HEIGHT + 26
        draw.text(
            (x, y - 19), (item.name + f", digit {place + 1}" * (len(item.lines) > 1))[-46:], "black", font
        )
        seen = as_picture(values.reshape(inputs.data["shape"]))
        sheet.paste(ImageOps.contain(seen, (_SIDE, _SIDE), Image.Resampling.NEAREST), (x, y))
        x += _SIDE + 8
        if item.verdict and len(item.lines) == 1:
            draw.text((x, y), item.verdict, "black", font)
            continue
        for line, k in enumerate(np.argsort(-outputs[index])[: _SIDE // _LINE]):
            top, share = y + line * _LINE, float(outputs[index, k])
            draw.text((x, top), inputs.data["classes"][k][:10], "black", font)
            draw.rectangle((x + 72, top + 2, x + 72 + share * _BAR, top + 14), "#2166ac")
            draw.text((x + 78 + share * _BAR, top), f"{share:.0%}", "black", font)
    sheet.save(png := io.BytesIO(), "PNG")
    write_atomically(path, png.getbuffer())
