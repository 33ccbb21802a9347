"""Full disks, hostile folders, and input past the limits."""

import errno
import gzip
import io
import json
import resource
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, SIGMOIDLAB, assert_same_weights, checkpoint, command, idx_bytes
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import wavfile

import sigmoidlab
from sigmoidlab import UserError
from sigmoidlab.config import settings
from sigmoidlab.config.keys import changed
from sigmoidlab.data.readers import download, folder, mnist
from sigmoidlab.data.readers import table_files as tables
from sigmoidlab.data.readers.idx import parse_idx
from sigmoidlab.data.readers.pictures import UnreadableError, open_picture
from sigmoidlab.data.sources import load_dataset
from sigmoidlab.runs import trust
from sigmoidlab.unsupervised.signals import read_recording

FORMAT_1 = ROOT / "tests" / "format1"


def capped(kind, limit):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (limit, limit))}


def test_a_disk_that_fills_up_loses_nothing(train):
    """The cap lets best.ckpt through, and stops the larger last.ckpt half written."""
    words = ("data=mnist_5k", "trainer.accelerator=cpu", "trainer.max_epochs=2", "hydra.run.dir=full")
    answer = command(*words, **capped(resource.RLIMIT_FSIZE, 900_000))
    assert answer.returncode == 1
    assert all(text in answer.stderr for text in ("last.ckpt", "free space", "resume="))
    assert "Traceback" not in answer.stderr
    assert not list(Path("full").glob(".*.draft"))
    assert_same_weights(sigmoidlab.train("resume=full").folder, train().folder)


def test_a_read_only_data_folder_still_serves(monkeypatch):
    """Permissions do not bind root, so the refusal is put where the writing is."""

    def refuse(path, _):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    for module in (mnist, folder):
        monkeypatch.setattr(module, "write_atomically", refuse)
    Path("x.gz").write_bytes(gzip.compress(b"abc"))
    assert mnist._from_disk(Path("x"), "ba7816bf") == b"abc"
    for number in range(20):
        Path("pets", str(number % 2)).mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), number).save(f"pets/{number % 2}/{number}.png")
    assert len(load_dataset(settings.Data("folder", path="pets")).labels) == 20


def test_data_that_changed_stops_a_resume():
    shutil.copytree(FORMAT_1, "old")
    Path("old/table.csv").write_text(Path("old/table.csv").read_text().replace("low", "high", 1))
    with pytest.raises(UserError, match="data has changed"):
        sigmoidlab.train("resume=old/interrupted data.path=old/table.csv")


@pytest.mark.parametrize(
    "key",
    [
        *("model", "logger", "optimizer", "schedule", "callbacks.a", "metrics.a"),
        *("model.inner", "trainer.profiler", "trainer.plugins"),
    ],
)
def test_a_strangers_target_is_not_even_imported(train, monkeypatch, tmp_path, key):
    Path("trap.py").write_text("open('sprung', 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    run = train(
        "model._target_=own_models.Around", "+model.inner._target_=torch.nn.Tanh", "trainer.max_steps=1"
    )
    trap = {key: [{"_target_": "trap.Net"}]} if key.endswith("plugins") else {f"{key}._target_": "trap.Net"}
    config = changed(run.read_config(), trap)
    run.config_file.write_text(json.dumps(config))
    stored = checkpoint(run.folder, "best") | {"config": config}
    stored["hyper_parameters"]["network"] |= config["model"]
    torch.save(stored, run.best_checkpoint)
    run.update_results({"status": "interrupted"})

    attempts = [
        lambda: sigmoidlab.train([f"resume={run.folder}"]),
        lambda: sigmoidlab.train(["--config-path", f"{run.folder}/.hydra", "--config-name", "config"]),
    ]
    if key.startswith("model"):
        attempts += [
            lambda: sigmoidlab.load(run),
            lambda: sigmoidlab.Classifier.load_from_checkpoint(run.best_checkpoint),
            lambda: sigmoidlab.train([f"init={run.folder}"]),
        ]
    for attempt in attempts:
        with pytest.raises(UserError, match="SIGMOIDLAB_TRUST"):
            attempt()
    assert not Path("sprung").exists()


def test_a_stored_interpolation_is_never_resolved(train):
    run = train("model._target_=own_models.Fragile", "+model.fault=none", "trainer.max_steps=1")
    config = changed(run.read_config(), {"model.fault": "${oc.env:HOME}"})
    torch.save(checkpoint(run.folder, "best") | {"config": config}, run.best_checkpoint)
    with pytest.raises(UserError, match="holds the text"):
        sigmoidlab.load(run)


@pytest.mark.parametrize("given", [None, "http://127.0.0.1/mine"])
def test_a_strangers_mirrors_are_never_asked(train, monkeypatch, given):
    def refuse(url, name):
        asked.append(url)
        raise OSError

    asked, run = [], train("trainer.max_steps=1")
    theirs = {"data.name": "mnist", "data.mirrors": "http://127.0.0.1/theirs", "data.root": "their root"}
    run.config_file.write_text(json.dumps(changed(run.read_config(), theirs)))
    run.update_results({"status": "interrupted"})
    monkeypatch.setattr(download, "_read", refuse)
    with pytest.raises(UserError, match="could not be downloaded"):
        sigmoidlab.train([f"resume={run.folder}", *([f"data.mirrors={given}"] if given else [])])
    assert asked and all(("mine" in url) == bool(given) and "theirs" not in url for url in asked)
    assert not Path("their root").exists()


def test_a_search_on_a_full_disk_ends_in_the_usual_error():
    words = ("search=optuna", "data=mnist_5k", "model.hidden=2,3")
    answer = command(*words, **capped(resource.RLIMIT_FSIZE, 30_000))
    assert (answer.returncode, "free space" in answer.stderr, "Traceback" in answer.stderr) == (
        1,
        True,
        False,
    )


def test_vouching_opens_a_colleagues_module(train, monkeypatch, tmp_path):
    run = train("model._target_=own_models.Convolutional")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    monkeypatch.setattr(trust, "_given_here", set())
    with pytest.raises(UserError, match="SIGMOIDLAB_TRUST"):
        sigmoidlab.load(run)
    monkeypatch.setenv("SIGMOIDLAB_TRUST", "own_models.Convolutional")
    assert sigmoidlab.load(run).classes == list(mnist.DIGITS)


def test_a_pickle_runs_no_code_and_a_link_is_not_followed(train):
    class Trap:
        def __reduce__(self):
            return open, ("sprung", "w")

    run = train("model.hidden=4")
    torch.save({"format": 1, "trap": Trap()}, run.best_checkpoint)
    with pytest.raises(UserError, match="more than weights"):
        sigmoidlab.load(run)
    assert not Path("sprung").exists()

    Path("precious").write_text("x" * 9999)
    (run.folder / "metrics.csv").unlink()
    (run.folder / "metrics.csv").symlink_to(Path("precious").absolute())
    run.update_results({"status": "interrupted"})
    with pytest.raises(UserError, match="is a link"):
        sigmoidlab.train([f"resume={run.folder}"])
    assert Path("precious").stat().st_size == 9999


def test_a_stored_sweep_reaches_neither_other_folders_nor_the_slurm_script(sweep):
    swept = sweep("seed=0")
    swept.update(cluster={"name": "slurm", "partition": "a\nrm -rf x"})
    with pytest.raises(UserError, match="one line of text"):
        sigmoidlab.train([f"resume={swept.folder}"])
    swept.update(winner="../elsewhere")
    with pytest.raises(UserError, match="not inside"):
        sigmoidlab.load(swept)


def test_input_past_a_limit_is_refused_within_little_memory(train):
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    chunk = (13).to_bytes(4) + header + zlib.crc32(header).to_bytes(4)
    Path("huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\0IDAT")
    Path("images").write_bytes(bytes([0, 0, 8, 3]) + b"\x7f\xff\xff\xff" * 3)
    Path("labels").write_bytes(idx_bytes(np.zeros(9)))
    cases = {
        ("predict", train("model.hidden=4").folder, "huge.png"): "pixels",
        ("train", "data=mnist_5k", "model.hidden=100000"): "500,000,000 parameters",
        ("train", "-m", "seed=range(10000)", "data.batch_size=range(1,10000)"): "10,000 trials",
        ("train", "data=idx", "data.path=images"): "header promises",
    }
    for words, message in cases.items():
        answer = command(*words, program=SIGMOIDLAB, **capped(resource.RLIMIT_DATA, 3 << 30))
        assert (answer.returncode, message in answer.stderr, "Traceback" in answer.stderr) == (
            1,
            True,
            False,
        ), answer.stderr


def test_a_zipped_table_is_not_unpacked_past_the_limit(monkeypatch):
    monkeypatch.setattr(tables, "LARGEST_TABLE", 1000)
    Path("t.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 1_000_000)[:-8])  # reading to the end would fail
    with pytest.raises(UserError, match="larger than"):
        tables.read_table(Path("t.csv.gz"))


def sample_files():
    values = np.random.default_rng(0).integers(0, 200, (30, 4))
    Image.fromarray(values.astype(np.uint8)).save(picture := io.BytesIO(), "PNG")
    wavfile.write(sound := io.BytesIO(), 8000, values.astype(np.int16))
    text = pd.DataFrame(values / 8, columns=list("abcd")).assign(kind=["x", "y"] * 15).to_csv(index=False)
    return {
        "picture": (picture.getvalue(), lambda path: open_picture(path, 512).size),
        "wav": (sound.getvalue(), lambda path: read_recording([path]).values),
        "idx": (idx_bytes(values), lambda path: parse_idx(path.read_bytes(), "")),
        "table": (text.encode(), lambda path: load_dataset(settings.Data("csv", path=str(path))).samples),
        "signals": (text.encode(), lambda path: read_recording([path]).values),
    }


@pytest.mark.parametrize("kind", sample_files())
@given(seed=st.integers(0, 10_000))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(kind, seed):
    random, (content, read) = np.random.default_rng(seed), sample_files()[kind]
    for _ in range(12):
        damaged = bytearray(content[: random.integers(len(content))] if random.random() < 0.3 else content)
        for place in random.integers(0, random.choice([50, len(content)]), random.integers(1, 4)):
            damaged[place : place + random.integers(3)] = random.choice(
                [b"", b"\0", b",", b'"', b"\n", b";", b" ", b"\x7f", b"-"]
            )
        Path("file").write_bytes(damaged)
        try:
            assert np.isfinite(read(Path("file"))).all()
        except (UserError, UnreadableError) as error:
            assert str(error)
