import gzip
import hashlib
import io
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import idx_bytes
from PIL import Image

import sigmoidlab
from sigmoidlab import UserError
from sigmoidlab.config import settings
from sigmoidlab.data.readers import download, folder, mnist, notmnist
from sigmoidlab.data.sources import load_dataset
from sigmoidlab.inference.evaluate import evaluate, own_part
from sigmoidlab.inference.export import export_weights

RANDOM = np.random.default_rng(0)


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
    assert (clean.shape, clean.classes, clean.notes) == ((1, 6, 8), ("cat", "dog"), ())
    assert np.array_equal(clean.samples, [pixels.flatten() for pixels in written.values()])
    for name in (".DS_Store", "cat/Thumbs.db", "dog/._00.png", "__MACOSX/cat/x", ".ipynb_checkpoints/x.png"):
        Path("pets", name).parent.mkdir(parents=True, exist_ok=True)
        Path("pets", name).write_bytes(b"junk")
    assert (read().checksum, read().notes) == (clean.checksum, ())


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
    assert "Left out 1" in dataset.notes[0]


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

    Path("letters-train-images").touch()
    with pytest.raises(UserError, match="more than one dataset"):
        load_dataset(settings.Data("idx", path="."))
    Path("letters-train-images").unlink()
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
