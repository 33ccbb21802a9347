import shlex
import shutil
import signal
from pathlib import Path

import pytest
import torch
from helpers import Crash, assert_same_weights, checkpoint, curve, start, table, wait_for

import sigmoidlab
from sigmoidlab import UserError
from sigmoidlab.runs import checkpoints
from sigmoidlab.runs.files import locked
from sigmoidlab.runs.folder import Run
from sigmoidlab.stack import fit
from sigmoidlab.training import record

LONG = ("data=mnist_5k", "trainer.accelerator=cpu", "trainer.max_epochs=120", "model.hidden=32")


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
            patch.setattr(fit, "_SECONDS_EACH", 0)  # so that it saves after each epoch
            patch.setattr(record, "save_checkpoint", save)
            train(*overrides, "hydra.run.dir=crashed")
        return tmp_path / "crashed"

    return run


@pytest.mark.parametrize(
    ("number", "overrides"),
    [(signal.SIGKILL, ""), (signal.SIGINT, ""), (signal.SIGTERM, "engine=plain trainer.max_epochs=25")],
)
def test_a_signalled_run_resumes_to_the_result_of_one_left_alone(train, tmp_path, number, overrides):
    folder = tmp_path / "é run, 1"
    process = start(*LONG, *overrides.split(), f"hydra.run.dir='{folder}'")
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
    assert_same_run(folder, train(*LONG, *overrides.split()))


@pytest.mark.parametrize("writes", range(4))
@pytest.mark.parametrize("engine", ["stack", "plain"])
def test_a_crash_between_two_writes_loses_nothing(train, crashed, engine, writes):
    words = ("trainer.max_epochs=2", f"engine={engine}", "model.hidden=32")
    folder = crashed(writes, *words)
    moved = shutil.move(folder, folder.with_name("moved"))
    sigmoidlab.train([f"resume={moved}"])
    assert_same_run(moved, train(*words))


@pytest.mark.parametrize(
    "overrides",
    [
        "model._target_=own_models.Convolutional +model.channels=3",
        "data.augment=1 model.hidden=8",
        "model=lstm model.hidden=8",
        "optimizer=hill_climb model.hidden=8",
        "optimizer=sgd trainer.check_val_every_n_epoch=2 model.hidden=8",
        "model=logreg engine=plain trainer.max_steps=140 trainer.check_val_every_n_epoch=2",
        "model.hidden=8 model.dropout=0.2 +trainer.accumulate_grad_batches=3 +trainer.val_check_interval=20",
        "model=logreg optimizer._target_=torch.optim.RMSprop "
        "schedule._target_=torch.optim.lr_scheduler.ReduceLROnPlateau schedule.patience=0 "
        "schedule.threshold=0.5",
        "model=logreg +callbacks.stop._target_=lightning.pytorch.callbacks.EarlyStopping "
        "+callbacks.stop.monitor=val/loss +callbacks.stop.min_delta=9",
    ],
)
def test_dropout_distortions_and_the_validation_beat_resume_too(train, crashed, overrides):
    words = ["trainer.max_epochs=5", *overrides.split()]
    folder = crashed(4, *words)
    sigmoidlab.train([f"resume={folder}"])
    assert_same_run(folder, train(*words))


@pytest.mark.parametrize("engine", ["stack", "plain"])
def test_ctrl_c_in_python_is_a_keyboard_interrupt_and_keeps_the_last_epoch(train, monkeypatch, engine):
    words, end_epoch = ("model=logreg", "trainer.max_epochs=4", f"engine={engine}"), record.Record.end_epoch

    def interrupting(self, *arguments):
        if self.progress.epochs == 2:
            signal.raise_signal(signal.SIGINT)
        end_epoch(self, *arguments)

    handler = signal.getsignal(signal.SIGINT)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(record.Record, "end_epoch", interrupting)
        train(*words, "hydra.run.dir=stopped")
    assert signal.getsignal(signal.SIGINT) is handler
    assert checkpoint("stopped")["epoch"] == {"stack": 3, "plain": 2}[engine]
    assert_same_run(sigmoidlab.train("resume=stopped").folder, train(*words))


def test_a_further_logger_keeps_one_run_across_a_resume_and_a_pause(train, sweep):
    service = "logger._target_=own_models.Service"
    with pytest.raises(KeyboardInterrupt):
        train(
            service, "model=logreg", "+callbacks.stop._target_=own_models.Interrupt", "hydra.run.dir=stopped"
        )
    Path("mended").touch()
    sigmoidlab.train("resume=stopped")
    (log,) = Path().glob("*.service")
    lines = log.read_text().split()
    assert (lines.count("started"), lines.count("validated"), lines[-1]) == (1, 2, "success")
    log.unlink()

    swept = sweep(service, "search=optuna", "search.trials=2", "search.keep=0.5", "optimizer.lr=0.001,0.03")
    assert sorted(run.results["status"] for run in swept.runs) == ["finished", "pruned"]
    logs = [log.read_text().split() for log in Path().glob("*.service")]
    assert sorted(lines.count("validated") for lines in logs) == [1, 2]
    assert not any("failed" in lines for lines in logs)


def test_a_finished_run_is_left_as_it_is(train, cli):
    run = train()
    before = {path: path.read_bytes() for path in run.folder.rglob("*") if path.is_file()}
    assert cli("train", f"resume={run.folder}").returncode == 0
    with pytest.raises(UserError, match="already holds a run"):
        train(f"hydra.run.dir={run.folder}", "seed=1")
    assert "already holds a run" in cli("train", f"hydra.run.dir={run.folder}", "seed=1").stderr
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
