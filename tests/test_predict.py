import io
import json
import shutil
import sys
from itertools import product
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from helpers import SIGMOIDLAB, command, table
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

import sigmoidlab
from sigmoidlab import UserError
from sigmoidlab.cli import predict
from sigmoidlab.data.readers import mnist
from sigmoidlab.data.readers.handwriting import prepare_digit
from sigmoidlab.data.readers.pictures import open_picture
from sigmoidlab.inference.evaluate import evaluate, from_path, own_part
from sigmoidlab.inference.export import export_onnx

SAMPLE = mnist.load_sample()
PIXELS, LABELS = SAMPLE.samples[SAMPLE.split().test].reshape(-1, 28, 28), SAMPLE.labels[SAMPLE.split().test]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    return sigmoidlab.train(f"data=mnist_5k data.augment=1 trainer.max_epochs=40 hydra.run.dir={folder}")


@pytest.fixture(scope="module")
def model(run):
    return sigmoidlab.load(run.folder)


def accuracy(model, pictures, labels=LABELS):
    return np.mean([p.label == str(label) for p, label in zip(model.predict(pictures), labels, strict=True)])


def difference(first, second):
    """As a share of the ink. Rounding the centre of mass may move either by a pixel."""
    moved = (np.roll(first, shift, (0, 1)) for shift in product((-1, 0, 1), repeat=2))
    return min(np.abs(one / 1.0 - second).sum() for one in moved) / second.sum()


def on_a_page(pixels, scale=4, corner=(9, 50)):
    page = Image.new("L", (200, 170))
    page.paste(Image.fromarray(pixels).resize((28 * scale,) * 2, Image.Resampling.BICUBIC), corner)
    return page


def photographed(pixels, random):
    """A blue pen on grainy paper, lit unevenly, under the edge of a shadow, with a speck of dirt."""
    ink = np.asarray(on_a_page(pixels).resize((400, 340))) / 255
    y, x = np.mgrid[:340, :400]
    light = (1 - x / 1500) * ndimage.gaussian_filter(np.where(x + y > random.integers(250, 500), 0.55, 1), 8)
    ink[20:23, 370:373] = 1
    colours = np.array([225, 220, 205]) * (1 - ink[..., None] * [0.8, 0.75, 0.35]) * light[..., None]
    return Image.fromarray((colours + random.normal(0, 3, colours.shape)).clip(0, 255).astype(np.uint8))


def test_arrays_and_pictures_in_the_datasets_form_give_the_runs_own_score(run, model):
    expected = run.results["test"]["accuracy"]
    for form in (PIXELS, PIXELS / 255, PIXELS[:, None], PIXELS.reshape(-1, 784), torch.tensor(PIXELS)):
        assert accuracy(model, form) == expected
    assert accuracy(model, [Image.fromarray(255 - pixels) for pixels in PIXELS]) == expected
    assert all(np.array_equal(prepare_digit(Image.fromarray(pixels)), pixels) for pixels in PIXELS)


@pytest.mark.parametrize("polarity", [ImageOps.invert, lambda picture: picture])
def test_enlarged_off_centre_digits_lose_at_most_a_point(run, model, polarity):
    assert accuracy(model, [polarity(on_a_page(p)) for p in PIXELS]) >= run.results["test"]["accuracy"] - 0.01


def test_photos_under_shadows_read_like_the_digits_on_them(model):
    random = np.random.default_rng(0)
    photos = [photographed(pixels, random) for pixels in PIXELS[::12]]
    assert accuracy(model, photos, LABELS[::12]) >= accuracy(model, PIXELS[::12], LABELS[::12]) - 0.05


def test_a_thin_and_a_broad_pen_give_one_picture():
    def ring(width):
        page, out = Image.new("L", (400, 400), 255), width // 2  # both pens follow one line
        ImageDraw.Draw(page).ellipse((120 - out, 50 - out, 300 + out, 350 + out), outline=0, width=width)
        return prepare_digit(page) / 255

    assert difference(ring(2), ring(36)) < 0.25


def saved_as(form, page):
    """`page` is dark ink on white."""
    file = io.BytesIO()
    if form == "16 bits":
        Image.fromarray(np.asarray(page).astype(np.uint16) * 257).save(file, "PNG")
    elif form == "turned":
        (exif := Image.Exif())[0x0112] = 6
        page.rotate(90, expand=True).save(file, "JPEG", exif=exif, quality=98)
    elif form.endswith("on nothing"):
        (clear := Image.new("RGB", page.size, form.split()[0])).putalpha(ImageOps.invert(page))
        clear.save(file, "PNG")
    else:
        page.convert(form).save(file, {"P": "GIF", "CMYK": "TIFF", "RGB": "BMP"}[form])
    return file


@pytest.mark.parametrize(
    "form", ["16 bits", "turned", "black on nothing", "white on nothing", "P", "CMYK", "RGB"]
)
def test_every_kind_of_file_gives_the_same_digit(form):
    page = ImageOps.invert(on_a_page(PIXELS[210]))
    got, expected = prepare_digit(open_picture(saved_as(form, page), 512)), prepare_digit(page)
    assert difference(got, expected) < 0.1


def test_blank_pictures_are_reported_as_blank(model):
    empty_page = photographed(np.zeros((28, 28), np.uint8), np.random.default_rng(0))
    blanks = [
        Image.new("L", (28, 28)),
        Image.new("RGB", (90, 70), "white"),
        Image.new("RGBA", (50, 50)),
        empty_page,
    ]
    assert {(p.label, p.confidence) for p in model.predict(blanks)} == {("(blank)", None)}


def test_the_command_labels_a_folder_from_a_moved_run_without_lightning(run, model):
    shutil.copytree(run.folder, "moved")
    Path("in").mkdir()
    on_a_page(PIXELS[0]).save("in/really a PNG.jpg", "PNG")
    Path("in/notes.png").write_text("hello")
    Path("in/.DS_Store").touch()
    shutil.copy("in/really a PNG.jpg", "=1+1.png")
    program = [sys.executable, "-X", "importtime", *SIGMOIDLAB]
    words = ("predict", "moved", "in", "=1+1.png", "--output", "out.csv", "--show", "seen.png")
    answer = command(*words, program=program)
    assert answer.returncode == 0, answer.stderr
    assert "Skipped 1 unreadable files:\n  in/notes.png" in answer.stderr
    assert not any(name in answer.stderr for name in ("lightning", "torchmetrics"))
    (expected,) = model.predict("=1+1.png")
    assert [(r["input"], r["label"]) for r in table("out.csv")] == [
        ("in/really a PNG.jpg", expected.label),
        ("'=1+1.png", expected.label),
    ]
    assert float(table("out.csv")[0]["confidence"]) == pytest.approx(expected.confidence, abs=1e-5)
    assert Image.open("seen.png").width > 600
    assert "--overwrite" in command(*words, program=SIGMOIDLAB).stderr


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("nowhere.png", "does not exist"),
        (np.zeros(5), "shape"),
        (np.full(784, np.nan), "finite"),
        (-np.ones(784), "Pixels"),
    ],
)
def test_bad_inputs_are_named(model, inputs, message):
    with pytest.raises(UserError, match=message):
        model.predict(inputs)


def test_a_sweeps_folder_means_its_winner(sweep):
    swept = sweep("optimizer.lr=0.00001,0.03")
    assert sigmoidlab.load(swept.folder).settings.optimizer.lr == 0.03


def test_evaluation_repeats_the_test_score_and_matches_classes_by_name(run, model, cli):
    assert evaluate(model, own_part(model, "test"))["confusion"] == run.results["test_confusion"]
    for row in np.flatnonzero(np.isin(LABELS, (3, 8))):
        Path("some", str(LABELS[row])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(PIXELS[row]).save(f"some/{LABELS[row]}/{row}.png")
    assert cli("evaluate", run.folder, "some", "--output", "s.json").returncode == 0
    expected = [row if k in (3, 8) else [0] * 10 for k, row in enumerate(run.results["test_confusion"])]
    assert json.loads(Path("s.json").read_text())["confusion"] == expected

    pd.DataFrame(np.column_stack([LABELS, PIXELS.reshape(-1, 784)])).to_csv(
        "t.csv", header=False, index=False
    )
    assert evaluate(model, from_path(model, Path("t.csv")))["confusion"] == run.results["test_confusion"]
    Path("some/3").rename("some/three")
    with pytest.raises(UserError, match="no class 'three'"):
        from_path(model, Path("some"))


@pytest.mark.parametrize("kind", ["digits", "table", "own module"])
def test_exports_give_the_products_probabilities(run, train, cli, kind):
    x = PIXELS[:9].reshape(-1, 784).astype(np.float32) / 255
    if kind == "table":
        x = np.random.default_rng(0).normal([0, 500, -3], [1, 100, 0.1], (90, 3)).astype(np.float32)
        pd.DataFrame(x, columns=list("abc")).assign(label=x[:, 0] > 0).to_csv("t.csv", index=False)
        run = train("data=csv", "data.path=t.csv", "loss=cross_entropy", "model.activation=tanh")
    elif kind == "own module":
        run = train("model._target_=own_models.Convolutional")
    model = sigmoidlab.load(run)
    expected = model.probabilities(x)

    export_onnx(model, Path("m.onnx"))
    np.testing.assert_allclose(
        onnxruntime.InferenceSession("m.onnx").run(None, {"inputs": model.encode(x)})[0], expected, atol=2e-5
    )
    if kind != "own module":
        exec(cli("export", run.folder, "--output", "m.pt").stdout, names := {})
        np.testing.assert_allclose(names["model"](torch.from_numpy(x)).detach(), expected, atol=2e-5)
        assert names["classes"] == model.classes


@pytest.mark.parametrize("frame", ["border", "tile", "box"])
def test_a_frame_is_not_part_of_the_digit(model, frame):
    def framed(pixels):
        if frame == "tile":
            return ImageOps.expand(Image.fromarray(pixels).resize((140, 140)), (40, 10, 40, 10), 255)
        bordered = ImageOps.expand(ImageOps.invert(on_a_page(pixels, corner=(40, 30))), 3, 0)
        return bordered if frame == "border" else ImageOps.expand(bordered, 30, 255)

    got = accuracy(model, [framed(pixels) for pixels in PIXELS[::10]], LABELS[::10])
    assert got >= accuracy(model, PIXELS[::10], LABELS[::10]) - 0.04


def test_arrays_in_other_ranges_shapes_and_containers_read_alike(model):
    some, expected = PIXELS[::50], [p.label for p in model.predict(PIXELS[::50])]
    large = [np.stack([np.asarray(on_a_page(pixels))] * 3) for pixels in some]
    forms = (
        some / 255 * 1.0001,
        255 - some.reshape(-1, 784),
        torch.tensor(some / 255, requires_grad=True),
        (Image.fromarray(pixels.astype(np.uint16) * 16) for pixels in some),
        [Image.fromarray(pixels / np.float32(255)) for pixels in some],
    )
    assert all([p.label for p in model.predict(form)] == expected for form in forms)
    assert len(model.predict(large)) == len(some)


def test_an_input_is_never_replaced_by_its_labels(run):
    Path("rows.csv").write_text("1,2\n")
    with pytest.raises(UserError, match="also an input"):
        predict.main([str(run.folder), "rows.csv", "--output", "./rows.csv", "--overwrite"])


def test_each_arrays_scale_is_judged_alone_and_a_standardised_one_is_refused(model):
    rows = PIXELS[:20].reshape(-1, 784) / 255
    mixed = np.vstack([rows, np.full(784, 2.0), PIXELS[0].flatten()])
    np.testing.assert_allclose(model.probabilities(mixed)[:20], model.probabilities(rows), atol=1e-6)
    for standardised in ((rows - 0.1307) / 0.3081, (PIXELS[:20] / 255 - 0.1307) / 0.3081, rows * 2 - 1):
        with pytest.raises(UserError, match="Undo any other scaling"):
            model.predict(standardised)


def test_a_whole_number_is_read_in_order_with_the_confidence_of_the_whole(run, model, cli):
    page, chosen = Image.new("L", (400, 260)), [PIXELS[digit == LABELS][1] for digit in (3, 0, 6, 1)]
    for pixels, corner in zip(chosen, ((10, 10), (120, 14), (240, 8), (20, 140)), strict=True):
        page.paste(Image.fromarray(pixels).resize((112, 112), Image.Resampling.BICUBIC), corner)
    (whole,) = model.predict(page)
    assert whole.label == "306 1"
    assert whole.confidence == pytest.approx(model.outputs(model.gather(page).values).max(1).prod())
    page.save("number.png")
    assert ",306 1," in cli("predict", run.folder, "number.png", "--show", "seen.png").stdout
    assert Image.open("seen.png").width > 1200

    tangle = Image.fromarray(np.hstack([pixels[:, 9:19] for pixels in [chosen[1]] * 5])).resize((300, 168))
    assert [(p.label, p.confidence) for p in model.predict(ImageOps.expand(tangle, 20))] == [
        ("(unclear)", None)
    ]
