import tracemalloc

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

from sigmoidlab.data.readers import mnist
from sigmoidlab.data.readers.handwriting import prepare_digit
from sigmoidlab.data.readers.numbers import find_digits

PIXELS = np.random.default_rng(0).permutation(mnist.load_sample().samples.reshape(-1, 28, 28))[:300]
BLURRED = ndimage.gaussian_filter(PIXELS[:12] / 255, (0, 1, 1)).reshape(-1, 784)


def enlarged(k, side=84):
    digit = Image.fromarray(PIXELS[k]).resize((side, side), Image.Resampling.BICUBIC)
    return digit.crop(digit.point(lambda value: value > 64).getbbox())


def written(lines, gap=15, slope=0.0):
    """Dark on white. Each line lists positions in PIXELS."""
    page, random = Image.new("L", (3000, 600)), np.random.default_rng(0)
    for row, line in enumerate(lines):
        left = 0
        for k in line:
            digit = enlarged(k, random.integers(70, 100))
            page.paste(digit, (left, round(250 + 100 * row + slope * left) + random.integers(-6, 7)))
            left += digit.width + gap
    return ImageOps.invert(ImageOps.expand(page.crop(page.getbbox()), 20))


def read(picture):
    """The position in PIXELS of the digit that each mark is most like, by line; None if it is not clear."""
    lines = {}
    for mark in find_digits(picture):
        blurred = ndimage.gaussian_filter(mark.pixels / 255, 1).ravel()
        likeness = BLURRED @ blurred / np.linalg.norm(BLURRED, axis=1)
        lines.setdefault(mark.line, []).append(likeness.argmax() if mark.is_clear else None)
    return [lines[line] for line in range(len(lines))]


def drawn(*strokes, size=(300, 200), width=5):
    page = Image.new("L", size, 255)
    for stroke in strokes:
        ImageDraw.Draw(page).line(stroke, 0, width)
    return page


def clarity(picture):
    return [mark.is_clear for mark in find_digits(picture)]


def test_a_picture_in_mnists_form_comes_back_unchanged():
    for pixels in PIXELS:
        for form in (pixels, 255 - pixels):
            ((got, line, is_clear),) = find_digits(Image.fromarray(form))
            assert np.array_equal(got, pixels) and line == 0 and is_clear


@pytest.mark.parametrize("frame", [0, 3])
def test_a_lone_digit_is_one_clear_mark_like_prepare_digits(frame):
    alike = []
    for k in range(len(PIXELS)):
        page = ImageOps.invert(ImageOps.expand(enlarged(k), (15, 50, 70, 20)))
        page = ImageOps.expand(ImageOps.expand(page, frame, 0), 10, 255)
        marks, expected = find_digits(page), prepare_digit(page) / 255
        assert marks[0].pixels.dtype == np.uint8
        is_close = np.abs(marks[0].pixels / 255 - expected).sum() < 0.1 * expected.sum()
        alike.append((len(marks) == 1 and marks[0].is_clear, is_close))
    assert (np.mean(alike, 0) > [0.985, 0.8]).all()


def test_a_closely_cropped_digit_is_one_clear_mark():
    assert np.mean([clarity(enlarged(k)) == [True] for k in range(len(PIXELS))]) > 0.97


@pytest.mark.parametrize(("gap", "slope"), [(4, 0), (150, 0), (15, 0.2), (15, -0.2)])
def test_digits_come_in_reading_order(gap, slope):
    lines = [[0, 1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 11]]
    assert read(written(lines, gap, slope)) == lines


def test_a_long_strip_in_dim_uneven_light_and_in_a_box():
    strip = written([range(12)], gap=120)
    light = np.linspace(90, 170, strip.width)
    noise = np.random.default_rng(0).normal(0, 3, (strip.height, strip.width))
    photo = Image.fromarray((light * (0.4 + 0.6 * np.asarray(strip) / 255) + noise).astype(np.uint8))
    assert read(photo) == read(ImageOps.expand(ImageOps.expand(strip, 3, 0), 10, 255)) == [list(range(12))]


def test_hats_and_broken_strokes_stay_with_their_digits():
    body, hat = (50, 60, 45, 100, 90, 110, 90, 150, 40, 155), (62, 48, 115, 42)
    halves = (160, 45, 205, 50, 200, 90, 175, 96), (182, 106, 210, 115, 205, 150, 160, 155)
    five, three = find_digits(drawn(body, hat, *halves))
    assert np.array_equal(five.pixels, prepare_digit(drawn(body, hat)))
    assert np.array_equal(three.pixels, prepare_digit(drawn(*halves)))


def test_specks_an_underline_and_the_papers_edge_are_not_digits():
    page = ImageOps.expand(written([[0, 1, 2, 3]]), 30, 255)
    pen = ImageDraw.Draw(page)
    pen.line((50, page.height - 42, page.width - 50, page.height - 42), 0, 3)
    pen.line((page.width - 1, 10, page.width - 1, 110), 0, 3)
    for x in range(10, page.width - 50, 40):
        pen.circle((x, 15), 2, 0)
    assert read(page) == [[0, 1, 2, 3]]


def test_touching_digits_are_seldom_one_clear_mark():
    slipped = []
    for k in range(0, 200, 2):
        layers = np.zeros((2, 100, 220), np.uint8)
        for layer, digit, left in zip(layers, (enlarged(k), enlarged(k + 1)), (10, 110), strict=True):
            layer[20 : 20 + digit.height, left : left + digit.width] = digit
        while layers.min(0).max() < 128:
            layers[1] = np.roll(layers[1], -1, 1)
        slipped.append(clarity(Image.fromarray(layers.max(0))) == [True])
    assert np.mean(slipped) < 0.3


def test_scribbles_dashes_and_blots_are_not_clear():
    scribble = np.random.default_rng(0).integers(30, 170, 40).tolist()
    for page in (drawn(scribble), drawn((50, 100, 250, 110)), drawn((100, 60, 100, 140), width=80)):
        assert clarity(page) == [False]


def test_blank_pictures_have_no_marks():
    grain = np.random.default_rng(0).normal(150, 4, (200, 300)).astype(np.uint8)
    dust = drawn((100, 100, 102, 100), width=2)
    for page in (Image.new("L", (28, 28)), Image.new("RGB", (1, 1)), Image.fromarray(grain), dust):
        assert find_digits(page) == []


@pytest.mark.parametrize("kind", ["text", 0.0005, 0.03, 0.5])
def test_a_crowded_page_is_one_unclear_mark_in_bounded_memory(kind):
    page = Image.new("L", (700, 700), 255)
    if kind == "text":
        ImageDraw.Draw(page).text((10, 10), ("the quick brown fox jumps " * 4 + "\n") * 35, 0, font_size=14)
    else:
        page = Image.fromarray(np.random.default_rng(0).random((700, 700)) > kind).convert("L")
    tracemalloc.start()
    try:
        assert clarity(page) == [False]
        assert tracemalloc.get_traced_memory()[1] < 100 * 700 * 700
    finally:
        tracemalloc.stop()
