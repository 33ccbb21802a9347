import shlex
import shutil
import signal

import pytest
import torch
from helpers import assert_same_weights, checkpoint, command, curve, start, table, wait_for

import sigmoidlab
from sigmoidlab import UserError
from sigmoidlab.runs import checkpoints
from sigmoidlab.runs.files import locked
from sigmoidlab.runs.folder import Run
from sigmoidlab.training import record

LONG = ("data=mnist_5k", "trainer.accelerator=cpu", "trainer.max_epochs=25")


class Crash(BaseException):
    pass


def assert_same_run(folder, reference):
    for name in ("last", "best"):
        assert_same_weights(folder, reference.folder, name=name)
    assert table(folder / "metrics.csv") == table(reference.folder / "metrics.csv")
    for tag in ("train/loss", "val/accuracy", "test/accuracy"):
        assert curve(folder, tag) == curve(reference.folder, tag)
    for key in ("status", "epochs", "best_epoch", "val", "test"):
        assert Run(folder).results[key] == reference.results[key]


@pytest.fixture
def crashed(train, tmp_path, monkeypatch):
    """Trains until just before the given write of a checkpoint."""

    def run(writes, *overrides):
        remaining = iter(range(writes))

        def save(*arguments):
            if next(remaining, None) is None:
                raise Crash
            checkpoints.save_checkpoint(*arguments)

        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(record, "save_checkpoint", save)
            train(*overrides, "hydra.run.dir=crashed")
        return tmp_path / "crashed"

    return run


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_signalled_run_resumes_to_the_result_of_one_left_alone(train, tmp_path, number):
    folder = tmp_path / "é run, 1"
    process = start(*LONG, f"hydra.run.dir='{folder}'")
    wait_for(lambda: Run(folder).results.get("epochs", 0) >= 2, process)
    process.send_signal(number)
    _, errors = process.communicate()
    assert process.returncode in (-signal.SIGKILL, 128 + number)
    assert Run(folder).results["status"] == "interrupted"

    if number == signal.SIGKILL:
        sigmoidlab.train([f"resume='{folder}'"])
    else:
        assert "Traceback" not in errors
        sigmoidlab.train(shlex.split(errors.splitlines()[-1])[2:])
    assert_same_run(folder, train(*LONG))


@pytest.mark.parametrize("writes", range(4))
def test_a_crash_between_two_writes_loses_nothing(train, crashed, writes):
    folder = crashed(writes, "trainer.max_epochs=3")
    moved = shutil.move(folder, folder.with_name("moved"))
    sigmoidlab.train([f"resume={moved}"])
    assert_same_run(moved, train("trainer.max_epochs=3"))


@pytest.mark.parametrize(
    "overrides",
    [
        "model._target_=own_models.Convolutional +model.channels=3",
        "data.augment=1 model.hidden=8",
        "model=lstm model.hidden=8",
        "optimizer=hill_climb model.hidden=8",
        "optimizer=sgd trainer.check_val_every_n_epoch=2 model.hidden=8",
    ],
)
def test_dropout_distortions_and_the_validation_beat_resume_too(train, crashed, overrides):
    words = ["trainer.max_epochs=5", *overrides.split()]
    folder = crashed(4, *words)
    sigmoidlab.train([f"resume={folder}"])
    assert_same_run(folder, train(*words))


def test_a_finished_run_is_left_as_it_is(train):
    run = train()
    before = {path: path.read_bytes() for path in run.folder.rglob("*") if path.is_file()}
    assert command(f"resume={run.folder}").returncode == 0
    with pytest.raises(UserError, match="already holds a run"):
        train(f"hydra.run.dir={run.folder}", "seed=1")
    assert "already holds a run" in command(f"hydra.run.dir={run.folder}", "seed=1").stderr
    assert {path: path.read_bytes() for path in run.folder.rglob("*") if path.is_file()} == before


def truncate(path):
    path.write_bytes(path.read_bytes()[:5000])


def flip_a_weight(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def change(**values):
    return lambda path: torch.save(checkpoint(path.parent) | values, path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "is missing"),
        (truncate, "is damaged"),
        (flip_a_weight, "is damaged"),
        (change(extra=Crash()), "more than weights"),
        (change(format=99), "Upgrade"),
        (change(data={"checksum": "other", "classes": []}), "data has changed"),
    ],
)
def test_a_bad_checkpoint_is_named_and_the_curves_are_kept(crashed, damage, message):
    folder = crashed(2)
    curves = (folder / "metrics.csv").read_text()
    damage(folder / "last.ckpt")
    with pytest.raises(UserError, match=message):
        sigmoidlab.train([f"resume={folder}"])
    assert (folder / "metrics.csv").read_text() == curves


def test_resume_refuses_a_second_writer_and_a_changed_recipe(crashed):
    folder = crashed(2)
    with locked(folder), pytest.raises(UserError, match="Another process"):
        sigmoidlab.train([f"resume={folder}"])
    with pytest.raises(UserError, match=r"optimizer\.lr cannot be given"):
        sigmoidlab.train([f"resume={folder}", "optimizer.lr=0.1"])
    assert sigmoidlab.train([f"resume={folder}", "trainer.threads=1"]).results["status"] == "finished"
