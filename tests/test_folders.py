import gzip
import hashlib
import io
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import torch
from helpers import idx_bytes
from PIL import Image, PngImagePlugin

import sigmoidlab
from sigmoidlab import UserError
from sigmoidlab.config import settings
from sigmoidlab.data.readers import download, folder, mnist, notmnist
from sigmoidlab.data.readers.class_folders import list_pictures
from sigmoidlab.data.readers.copies import copy_groups
from sigmoidlab.data.readers.idx import is_idx, read_idx
from sigmoidlab.data.readers.pictures import open_picture
from sigmoidlab.data.sources import load_dataset
from sigmoidlab.data.splits import TEST, TRAIN
from sigmoidlab.inference.evaluate import evaluate, own_part
from sigmoidlab.inference.export import export_weights
from sigmoidlab.inference.inputs import Inputs

RANDOM = np.random.default_rng(0)


def gather(source, data):
    (inputs := Inputs(data)).add(source)
    return inputs


def write_pictures(root, classes=("cat", "dog"), count=15, shape=(6, 8)):
    written = {}
    for brightness, name in enumerate(classes):
        Path(root, name).mkdir(parents=True)
        for number in range(count):
            path = Path(root, name, f"{number:02}.png")
            written[path] = (RANDOM.integers(0, 100, shape) + 70 * brightness).astype(np.uint8)
            Image.fromarray(written[path]).save(path)
    return written


def read(path="pets", **options):
    return load_dataset(settings.Data("folder", path=path, **options))


def test_size_and_classes_come_from_the_folder_and_clutter_changes_nothing():
    written = write_pictures("pets")
    clean = read()
    assert (clean.shape, clean.notes[0]) == ((1, 6, 8), "Classes: cat (15), dog (15)")
    assert np.array_equal(clean.samples, [pixels.flatten() for pixels in written.values()])
    for name in (".DS_Store", "cat/Thumbs.db", "dog/._00.png", "__MACOSX/cat/x", ".ipynb_checkpoints/x.png"):
        Path("pets", name).parent.mkdir(parents=True, exist_ok=True)
        Path("pets", name).write_bytes(b"junk")
    assert (read().checksum, read().notes) == (clean.checksum, clean.notes)


def test_unreadable_pictures_are_counted_and_named_from_the_cache_too():
    write_pictures("pets")
    Path("pets/cat/empty.png").touch()
    Path("pets/dog/cut.png").write_bytes(Path("pets/dog/00.png").read_bytes()[:60])
    for dataset in (read(), read()):
        assert len(dataset.labels) == 30
        assert all(text in dataset.notes[0] for text in ("Skipped 2", "cat/empty.png", "dog/cut.png"))


def test_the_cache_serves_until_a_file_changes(monkeypatch):
    write_pictures("pets")
    before = read().checksum
    with monkeypatch.context() as patch:
        patch.setattr(folder, "decode", None)
        assert read().checksum == before
    Image.new("L", (8, 6), 9).save("pets/cat/03.png")
    assert read().samples[3].tolist() == [9] * 48
    (cache,) = Path("data-root/cache").iterdir()
    cache.write_bytes(cache.read_bytes()[:100])
    assert read().samples[3].tolist() == [9] * 48


def test_given_parts_are_kept_and_a_copy_of_a_test_picture_does_not_train():
    write_pictures("pets/seg_Train")
    tests = write_pictures("pets/test", count=3)
    Path("pets/seg_Train/cat/copy.png").write_bytes(Path("pets/test/cat/00.png").read_bytes())
    dataset = read()
    assert [len(rows) for rows in dataset.split()] == [27, 3, 6]
    assert np.array_equal(
        dataset.samples[dataset.split().test], [pixels.flatten() for pixels in tests.values()]
    )
    assert "Left out 1" in "".join(dataset.notes)


def test_a_class_may_be_called_train():
    write_pictures("pets", ("bus", "train"))
    assert read().classes == ("bus", "train")


def test_large_colour_pictures_are_prepared_alike_in_training_and_prediction():
    written = write_pictures("pets", ("a", "b", "c"), shape=(60, 80, 3))
    dataset = read(size=16)
    assert dataset.shape == (3, 12, 16)
    model = sigmoidlab.load(sigmoidlab.train("data=folder data.path=pets data.size=16 data.augment=0.3"))
    assert np.array_equal(model.probabilities("pets"), model.probabilities(dataset.samples))
    assert np.array_equal(model.probabilities(np.stack(list(written.values()))), model.probabilities("pets"))


@pytest.mark.parametrize(("path", "message"), [("nowhere", "does not exist"), ("pets/cat", "class folders")])
def test_a_wrong_folder_is_named(path, message):
    write_pictures("pets")
    with pytest.raises(UserError, match=message):
        read(path)


def test_idx_files_load_zipped_or_not():
    images, labels = RANDOM.integers(0, 256, (60, 5, 4)), np.arange(60) % 3 + 1
    Path("train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx_bytes(images[:50])))
    Path("train-labels-idx1-ubyte").write_bytes(idx_bytes(labels[:50]))
    Path("t10k-images-idx3-ubyte").write_bytes(idx_bytes(images[50:]))
    Path("t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx_bytes(labels[50:])))
    dataset = load_dataset(settings.Data("idx", path="."))
    assert (dataset.shape, dataset.classes) == ((1, 5, 4), ("1", "2", "3"))
    assert np.array_equal(dataset.samples[dataset.split().test], images[50:].reshape(10, -1))

    Path("letters-train-images-idx3-ubyte").touch()
    with pytest.raises(UserError, match="more than one dataset"):
        load_dataset(settings.Data("idx", path="."))
    Path("letters-train-images-idx3-ubyte").unlink()
    Path("t10k-images-idx3-ubyte").write_bytes(idx_bytes(images[50:])[:-1])
    with pytest.raises(UserError, match="header promises"):
        load_dataset(settings.Data("idx", path="."))


def test_notmnist_is_fetched_once_and_again_when_damaged(monkeypatch):
    write_pictures("notMNIST_small", ("A", "B"), shape=(28, 28))
    Path("notMNIST_small/A/empty.png").touch()
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        tar.add("notMNIST_small")
    requests = []
    monkeypatch.setattr(download, "_read", lambda url, name: requests.append(url) or archive.getvalue())
    monkeypatch.setattr(notmnist, "MD5", hashlib.md5(archive.getvalue()).hexdigest())
    monkeypatch.setattr(notmnist, "FILES", 31)

    data = settings.Data("notmnist", mirrors="http://127.0.0.1")
    dataset = load_dataset(data)
    assert (dataset.classes, len(dataset.labels), load_dataset(data).checksum) == (
        ("A", "B"),
        30,
        dataset.checksum,
    )
    assert len(requests) == 1
    Path("data-root/notMNIST", notmnist.ARCHIVE).write_bytes(archive.getvalue()[:5000])
    assert load_dataset(data).checksum == dataset.checksum
    assert len(requests) == 2


def test_dark_ink_on_large_white_pages_learns_by_default_and_exports():
    sample = mnist.load_sample()
    for row in range(0, 5000, 10):
        Path("pages", str(sample.labels[row])).mkdir(parents=True, exist_ok=True)
        page = Image.fromarray(255 - sample.samples[row].reshape(28, 28)).resize((64, 64))
        page.save(f"pages/{sample.labels[row]}/{row}.png")
    run = sigmoidlab.train("data=folder data.path=pages")
    model = sigmoidlab.load(run)
    assert evaluate(model, own_part(model, "test"))["accuracy"] == run.results["test"]["accuracy"] > 0.75

    exec(export_weights(model, Path("m.pt")), names := {})
    x = torch.tensor(np.asarray(page)).view(1, -1) / 255
    np.testing.assert_allclose(names["model"](x).detach(), model.probabilities(page), atol=1e-4)


def samples(path="pets", like=None):
    return folder.read_folder(Path(path), 64, Path("cache"), like)


def described(found):
    return {"form": "picture", "shape": list(found.values.shape[1:]), **found.schema}


def noise(*shape, top=256, dtype=np.uint8):
    return np.random.default_rng(1).integers(0, top, shape).astype(dtype)


def put(name, picture, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(picture, bytes):
        Path(name).write_bytes(picture)
    else:
        (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(name, **options)


@pytest.mark.parametrize("kind", ["noise", "digits"])
def test_copies_in_other_formats_and_sizes_share_a_group(kind):
    originals = (
        noise(80, 28, 28, 3) if kind == "noise" else mnist.load_sample().samples[::63].reshape(-1, 28, 28)
    )
    for k, pixels in enumerate(originals):
        put(f"pets/{k % 2}/a{k:02}.png", pixels)
        put(f"pets/{k % 2}/b{k:02}.jpg", pixels)
        put(f"pets/{k % 3 % 2}/c{k:02}.png", Image.fromarray(pixels).resize((56, 56) if k % 2 else (16, 16)))
    for found in (samples(), samples()):
        of = {Path(name).stem: group for name, group in zip(found.names, found.groups, strict=True)}
        assert all(of[f"a{k:02}"] == of[f"b{k:02}"] == of[f"c{k:02}"] for k in range(80))
        assert len(set(found.groups)) == 80
        assert "160 of 240" in found.notes[0]


def test_a_shared_stem_makes_a_copy_and_a_mere_likeness_does_not():
    names = ["a/x.png", "a/x.JPG", "b/x.png", "b/scan.001", "b/scan.002"]
    assert copy_groups(noise(5, 1, 9, 9), names, list("aabbb")).tolist() == [0, 0, 1, 2, 3]
    digits = mnist.load_sample()
    groups = copy_groups(digits.samples.reshape(-1, 1, 28, 28), list(map(str, range(5000))), digits.labels)
    assert len(set(groups)) > 4980 and np.bincount(groups).max() < 5
    write_pictures("pets", count=5)
    assert len(set(samples().groups)) == 10


def lay_out(folders):
    for name in folders.split():
        for k, pixels in enumerate(noise(2, 4, 4)):
            put(f"my data/{name}/{k}.png", pixels)
    put("my data/docs/notes.txt", b"no pictures here")
    return Path("my data")


def classes_by_side(pictures):
    found = {picture.side: set() for picture in pictures}
    for picture in pictures:
        if picture.path.suffix == ".png":
            found[picture.side].add(picture.label)
    return found


@pytest.mark.parametrize(
    ("folders", "sides", "note"),
    [
        ("all/set/a all/set/b", [TRAIN], "Reading my data/all/set"),
        ("all/train/a all/train/b all/test/a all/test/b", [TRAIN, TEST], "Reading my data/all"),
        (
            "seg_train/seg_train/a seg_train/seg_train/b seg_test/seg_test/a seg_test/seg_test/b "
            "seg_pred/seg_pred",
            [TRAIN, TEST],
            "seg_pred/: it has no class folders",
        ),
        (
            "train/a train/b test",
            [TRAIN],
            "test/: it has no class folders, so it is for `sigmoidlab predict`",
        ),
        ("train/a/images train/b/images test/images val/images", [TRAIN], "val/: it has no class folders"),
        ("train/a train/b test/a test/b extra/c extra/d", [TRAIN, TEST], "extra/: it is not named"),
        ("a/siamese b/poodle", [TRAIN], "Each is one class"),
        ("a/siamese a/persian b/poodle b/pug", [TRAIN], "Each is one class"),
        ("a/train a/test b/train b/test", [TRAIN], "Each is one class"),
        ("a b .", [TRAIN], "Left out 2 pictures"),
    ],
)
def test_the_classes_are_found_where_they_lie(folders, sides, note):
    pictures = list_pictures(lay_out(folders), notes := [])
    assert classes_by_side(pictures) == {side: {"a", "b"} for side in sides}
    assert note in "\n".join(notes)


@pytest.mark.parametrize(
    ("folders", "readings"),
    [
        ("Dataset/a Dataset/b Examples", ["a b", "Dataset Examples"]),
        ("colour/a colour/b grey/a grey/b", ["a b", "a b", "colour grey"]),
        ("bus train/steam train/diesel", ["diesel steam", "bus train"]),
    ],
)
def test_each_plausible_reading_is_offered_ready_to_paste(folders, readings):
    with pytest.raises(UserError, match="not clear") as refusal:
        samples(lay_out(folders))
    for line, expected in zip(str(refusal.value).splitlines()[1:], readings, strict=True):
        (word,) = shlex.split(line.partition(":")[2])
        assert sorted(set(samples(word.removeprefix("data.path=")).labels)) == expected.split()


def test_parts_without_classes_are_not_taken_for_classes():
    with pytest.raises(UserError, match="my data/train/CLASS/"):
        samples(lay_out("train test"))


def test_a_networks_classes_settle_a_folder_that_it_is_scored_on():
    pictures = list_pictures(lay_out("a/siamese a/persian"), known=["a", "b"])
    assert classes_by_side(pictures) == {TRAIN: {"a"}}


WIDE_FILES = {
    "grey PNG": lambda values: imagecodecs.png_encode(values[..., 0].copy()),
    "colour PNG": imagecodecs.png_encode,
    "PNG with alpha": lambda values: imagecodecs.png_encode(np.insert(values, 3, 65_535, 2)),
    "TIFF": lambda values: imagecodecs.tiff_encode(values, photometric="rgb", compression="lzw"),
    "PPM": lambda values: b"P6\n# wide\n8 6\n65535\n" + values.astype(">u2").tobytes(),
}


@pytest.mark.parametrize("kind", WIDE_FILES)
def test_wide_pictures_share_one_white_in_training_and_prediction(kind):
    values = [noise(6, 8, 3, top=top, dtype=np.uint16) for top in (230, 3700)]
    files = ["pets/a/dim", "pets/b/bright"]
    for file, picture in zip(files, values, strict=True):
        put(file, WIDE_FILES[kind](picture))
    for found in (samples(), samples()):
        assert (found.schema, found.names) == ({"white": 4095}, ["a/dim", "b/bright"])
        assert "White is 4,095" in found.notes[0]
    expected = (np.array(values) * (255 / 4095)).round().transpose(0, 3, 1, 2)
    assert np.array_equal(found.values, expected[:, : 1 if "grey" in kind else 3])
    with Image.open(files[0]) as opened:
        for source in (files[0], opened):
            assert np.array_equal(gather(source, described(found)).values[0], found.values[0].flatten())

    tuned = samples(like={**described(found), "white": 1023})
    assert tuned.schema == {"white": 1023} and tuned.values[0].max() > 50
    assert "read as white" in tuned.notes[1]


@pytest.mark.parametrize(("peak", "white"), [(1.001, 1), (1.25, 1.25), (2**-10, 2**-10), (1e6, 1e6)])
def test_floating_point_pictures_keep_their_shades(peak, white):
    for name, share in (("a", 1), ("b", 0.4)):
        put(f"pets/{name}/0.tif", np.linspace(0, peak * share, 48, dtype=np.float32).reshape(6, 8))
    found = samples()
    assert (found.schema["white"], found.values.max((1, 2, 3)).tolist()) == (white, [255, 102])
    if peak > 1:
        assert gather("pets/a/0.tif", {"form": "picture", "shape": [1, 6, 8]}).values.max() == 255


def turned_files():
    """The options of `Image.save` that store the orientation 6."""
    xmp = '<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    (exif := Image.Exif())[0x0112] = 6
    (in_xmp := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", xmp)
    (in_text := PngImagePlugin.PngInfo()).add_text(
        "Raw profile type exif", f"\nexif\n0\n{exif.tobytes().hex()}"
    )
    return {
        "xmp.png": {"pnginfo": in_xmp},
        "text.png": {"pnginfo": in_text},
        "xmp.webp": {"xmp": xmp.encode(), "lossless": True},
        "xmp.jpg": {"xmp": xmp.encode(), "quality": 100},
        "exif.tif": {"exif": exif},
    }


@pytest.mark.parametrize("name", turned_files())
def test_orientation_is_honoured_wherever_it_is_stored(name):
    put(name, np.rot90(upright := noise(6, 8)), **turned_files()[name])
    np.testing.assert_allclose(open_picture(Path(name), 512).convert("L"), upright.astype(int), atol=2)


def test_wide_colour_is_turned_upright_and_damaged_orientation_loses_no_picture():
    put("narrow.png", noise(8, 6, 4), **turned_files()["text.png"])
    narrow, upright = Path("narrow.png").read_bytes(), noise(6, 8, 4, dtype=np.uint16)
    upright[..., 3], upright[0, 0, 3] = 65_535, 0
    wide = imagecodecs.png_encode(np.rot90(upright).copy())
    put("wide.png", wide[:33] + narrow[33 : narrow.index(b"IDAT") - 4] + wide[33:])  # after the header
    upright[0, 0] = 255
    assert np.array_equal(open_picture(Path("wide.png"), 512), upright[..., :3])

    (damaged := PngImagePlugin.PngInfo()).add_text("Raw profile type exif", "\nexif\n0\nnot hex")
    put("damaged.png", noise(6, 8), pnginfo=damaged)
    assert open_picture(Path("damaged.png"), 512).size == (8, 6)


@pytest.mark.parametrize(("name", "is_turned"), [("emnist-letters", True), ("tissuemnist", False)])
def test_emnist_is_turned_upright_except_for_a_run_of_format_1(name, is_turned):
    stored = noise(6, 5, 5)
    put(f"{name}-train-images-idx3-ubyte.gz", gzip.compress(idx_bytes(stored)))
    put(f"{name}-train-labels-idx1-ubyte", idx_bytes(np.arange(6) % 2))
    found = read_idx(Path())
    assert np.array_equal(found.values[:, 0], stored.swapaxes(1, 2) if is_turned else stored)
    assert found.schema.get("transposed", False) == bool(found.notes) == is_turned
    assert np.array_equal(read_idx(Path(), {"format": 1, "resumed": True}).values[:, 0], stored)


def test_idx_files_are_found_in_one_way():
    put("set/images/0.png", noise(4, 4))
    put("set/images.csv", b"1,2")
    assert not is_idx(Path("set"))
    put("set/my-images", gzip.compress(idx_bytes(noise(6, 5, 5))))
    put("set/my-labels", idx_bytes(np.arange(6) % 2))
    assert is_idx(Path("set")) and len(read_idx(Path("set")).labels) == 6


def test_the_cache_serves_no_other_version(monkeypatch):
    write_pictures("pets", count=2)
    samples()
    monkeypatch.setattr(folder, "_CACHE_VERSION", 0)
    monkeypatch.setattr(folder, "decode", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        samples()


def test_a_run_of_format_1_finds_its_folder_as_it_left_it():
    pixels = noise(28, 28)
    put("pets/Dataset/a/0.png", pixels, **turned_files()["xmp.png"])
    put("pets/Dataset/b/0.png", pixels.astype(np.uint16))
    put("pets/Examples/0.png", imagecodecs.png_encode(np.dstack([pixels.astype(np.uint16) * 256] * 3)))
    like = {"format": 1, "form": "digit", "shape": [1, 28, 28]}
    samples("pets/*", like)
    found = samples(like={**like, "resumed": True})
    assert np.array_equal(found.values, [[pixels]] * 3)
    assert (found.labels, found.groups, found.schema) == (["Dataset", "Dataset", "Examples"], None, {})


def test_the_folder_reader_imports_its_heavy_libraries_only_when_needed():
    code = "import sys, sigmoidlab.data.readers.folder; assert not {'scipy', 'imagecodecs'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_pictures_saved_twice_with_random_labels_score_chance():
    random = np.random.default_rng(0)
    for number, pixels in enumerate(random.integers(0, 256, (300, 16, 16), np.uint8)):
        (folder := Path("twice", "ab"[number % 2])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number}.png")
        Image.fromarray(pixels).save(folder / f"copy of {number}.jpg", quality=90)
    run = sigmoidlab.train("data=folder data.path=twice trainer.max_epochs=30 monitor=accuracy")
    assert run.results["test"]["accuracy"] < 0.72 and run.results["test_intervals"]["accuracy"][0] < 0.55


def test_an_autoencoder_learns_dark_on_white_as_it_does_the_inverse():
    sample, errors = mnist.load_sample(), []
    for name, invert in (("black", lambda pixels: pixels), ("white", lambda pixels: 255 - pixels)):
        for row in range(0, 5000, 25):
            Path(name, str(row // 2500)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(invert(sample.samples[row].reshape(28, 28)[2:, 2:])).save(
                f"{name}/{row // 2500}/{row}.png"
            )
        run = sigmoidlab.train(
            f"data=folder data.path={name} model=autoencoder model.hidden=32 trainer.max_epochs=5"
        )
        errors.append(run.results["test"]["mse"])
    assert errors[1] == pytest.approx(errors[0], rel=0.02)
