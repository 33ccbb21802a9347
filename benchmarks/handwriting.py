"""Real handwriting, alone and composed into numbers.

Set HANDWRITING to a folder of <set>/<digit>/ pictures, and RUN to a trained run to save training one.
Numbers are composed from the largest set, which should be clean scans.
"""

import os
import tempfile
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

import sigmoidlab
from sigmoidlab.data.readers.handwriting import WORKING_SIDE, prepare_digit
from sigmoidlab.data.readers.numbers import find_digits
from sigmoidlab.data.readers.pictures import files_under, open_picture

NUMBERS = 200
LAYOUTS = {
    "2 to 6 digits": {},
    "gaps of 2 to 6 pixels": {"gaps": (2, 6)},
    "wide gaps": {"gaps": (40, 150)},
    "two lines": {"lines": 2},
    "turned by up to 10 degrees": {"turn": 10},
    "12 digits in a strip": {"lengths": (12, 12), "scale": 1.5, "gaps": (30, 110)},
    "thin pen that skips": {"scale": 3, "gaps": (12, 90), "is_thin": True},
    "grey, noisy photo": {"is_photo": True},
}


def load_sets(folder):
    return {
        part.name: [(open_picture(path, WORKING_SIDE), path.parent.name) for path in files_under(part)]
        for part in sorted(folder.iterdir())
        if part.is_dir()
    }


def cut_out(scan, scale):
    """Light ink on black, without the margin and its specks."""
    scan = ImageOps.invert(scan.convert("L"))
    ink = np.asarray(scan) > 127
    parts, _ = ndimage.label(ndimage.maximum_filter(ink, 9))
    sizes = np.bincount(parts[ink])
    box = Image.fromarray(ink & (sizes > 0.03 * sizes.max())[parts]).getbbox()
    scan = scan.crop(box)
    return scan.resize([max(1, round(side * scale)) for side in scan.size], Image.Resampling.BILINEAR)


def compose(
    scans, random, lengths=(2, 6), lines=1, gaps=(4, 30), scale=1, turn=0, is_thin=False, is_photo=False
):
    """A picture of uneven digits, and its text."""
    page, text = Image.new("L", (3000, round(150 * scale * lines))), []
    for line in range(lines):
        left, chosen = 0, random.choice(len(scans), random.integers(*lengths, endpoint=True))
        for k in chosen:
            digit = cut_out(scans[k][0], scale * random.uniform(0.8, 1.2))
            middle = scale * (75 + 100 * line + random.uniform(-8, 8))
            page.paste(digit, (left, round(middle - digit.height / 2)))
            left += digit.width + random.integers(*gaps, endpoint=True)
        text.append("".join(scans[k][1] for k in chosen))
    page = ImageOps.expand(page.crop(page.getbbox()), 20)
    ink = np.asarray(page.rotate(random.uniform(-turn, turn), Image.Resampling.BILINEAR, expand=True)) / 255
    if is_thin:  # only the ridge of each stroke
        ink = ndimage.gaussian_filter(ink, scale)
        ink = (ink > 0.15) & (ink > 0.9 * ndimage.maximum_filter(ink, 5))
    grey = 255 * (1 - ink)
    if is_photo:
        light = np.linspace(*random.uniform(100, 190, 2), ink.shape[1])
        grey = light * (1 - 0.6 * ndimage.gaussian_filter(ink, 0.8)) + random.normal(0, 4, ink.shape)
    return Image.fromarray(grey.clip(0, 255).astype(np.uint8)), " ".join(text)


def touching(scans, random):
    """Two digits, pushed together until their ink meets, and their text."""
    chosen = random.choice(len(scans), 2)
    layers = np.zeros((2, 200, 400), np.uint8)
    for layer, k, left in zip(layers, chosen, (20, 200), strict=True):
        digit = np.asarray(cut_out(scans[k][0], random.uniform(0.8, 1.2)))
        top = 100 - len(digit) // 2 + random.integers(-5, 6)
        layer[top : top + len(digit), left : left + digit.shape[1]] = digit
    while layers.min(0).max() < 128:
        layers[1] = np.roll(layers[1], -1, 1)
    return Image.fromarray(255 - layers.max(0)[:, :240]), "".join(scans[k][1] for k in chosen)


def read(model, picture):
    """With a space between lines, and ? for a mark that is not clear."""
    lines = {}
    for mark in find_digits(picture):
        lines[mark.line] = lines.get(mark.line, "") + (label(model, mark.pixels) if mark.is_clear else "?")
    return " ".join(lines.values())


def label(model, pixels):
    return model.classes[model.outputs(pixels.reshape(1, -1)).argmax()]


def shares(*columns):
    return "".join(f" {np.mean(column):.1%} |" for column in columns)


def handwriting(rounds):
    """Each round composes other numbers."""
    if not (folder := os.environ.get("HANDWRITING")):
        print("\nSet HANDWRITING to a folder of <set>/<digit>/ pictures to measure reading them.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        run = os.environ.get("RUN") or sigmoidlab.train(f"experiment=accurate hydra.run.dir={scratch}").folder
        model = sigmoidlab.load(run)
    sets = load_sets(Path(folder))
    scans = max(sets.values(), key=len)

    print("\n| Single digits | Pictures | Right, taken as one digit | Right, as one clear mark |")
    print("|---" * 4 + "|")
    for name, cases in (sets | {"all": list(chain(*sets.values()))}).items():
        alone = [label(model, prepare_digit(picture)) == text for picture, text in cases]
        found = [read(model, picture) == text for picture, text in cases]
        print(f"| {name} | {len(cases)} |{shares(alone, found)}", flush=True)

    print(f"\n| {NUMBERS} numbers a round | Wholly right | Not clear | Wrong | Wrong, and miscounted |")
    print("|---" * 5 + "|")
    makers = {name: partial(compose, **layout) for name, layout in LAYOUTS.items()}
    for name, make in (makers | {"two digits that touch": touching}).items():
        random = np.random.default_rng(1)
        cases = (make(scans, random) for _ in range(NUMBERS * rounds))
        got, texts = np.array([(read(model, picture), text) for picture, text in cases]).T
        unclear = np.char.count(got, "?") > 0
        wrong = (got != texts) & ~unclear
        miscounted = wrong & (np.char.str_len(got) != np.char.str_len(texts))
        print(f"| {name} |{shares(got == texts, unclear, wrong, miscounted)}", flush=True)
