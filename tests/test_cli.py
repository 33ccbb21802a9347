import sys
from pathlib import Path

import pytest
import torch
from helpers import SIGMOIDLAB, TRAIN, command, start

import sigmoidlab
from sigmoidlab.runs.folder import Run
from sigmoidlab.training.device import usable_gpus


def test_two_runs_at_once_get_a_folder_each_and_print_no_noise(tmp_path):
    words = ("data=mnist_5k", "trainer.max_epochs=1")
    for process in [start(*words), start("train", *words, program=SIGMOIDLAB)]:
        output, errors = process.communicate()
        assert process.returncode == 0, errors
        assert all(
            text in output for text in ("118,282", "5,000-digit sample", "tensorboard --logdir outputs/")
        )
        assert all("epochs [" in line for line in errors.splitlines() if line.strip())
    assert [Run(folder).results["status"] for folder in (tmp_path / "outputs").iterdir()] == ["finished"] * 2


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("--help", 0, "max_epochs: 10"),
        ("--cfg job model.hidden=7", 0, "hidden: 7"),
        ("optimizer.lrr=1", 1, "Did you mean optimizer.lr?"),
        ("optimizer.lr=-1", 1, "optimizer.lr=-1 is not allowed"),
        ("resume=nowhere", 1, "no run in nowhere"),
    ],
)
def test_quick_answers_need_no_torch(tmp_path, words, status, text):
    answer = command(*words.split(), program=[sys.executable, "-X", "importtime", TRAIN[1]])
    assert answer.returncode == status
    assert text in answer.stdout + answer.stderr
    assert "torch" not in answer.stderr
    assert "Traceback" not in answer.stderr
    assert not list(tmp_path.glob("outputs/*"))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.hidden=0", "model.hidden=0 is not allowed"),
        ("model.hidden=1000000000", "Lower model.hidden"),
        ("cluster=slurm", "Add -m"),
        ("data.path=x.csv", "needs both"),
        ("data.label=x", "Add data=csv"),
        ("data=csv", "needs both"),
        ("model.hidden=[8,0]", "model.hidden"),
        ("model.activation=swish", "Give sigmoid, tanh"),
        ("optimizer.lr=nan", "above 0"),
        ("data.batch_size=1.5", "whole number"),
        ("data.fold=5", "Raise data.folds"),
        ("data=cifar", "mnist_5k"),
        ("seed=true", "seed=True"),
        ("seed=${nothing}", "nothing"),
        ("loss=[", "--help"),
        ("trainer.devices=2", "trainer.devices=2"),
        ("trainer.precision=16-mixed", "trainer.precision"),
        ("trainer.strategy=ddp", "trainer.strategy is not a setting"),
        ("+trainer.accumulate_grad_batches=2", "trainer.accumulate_grad_batches is not a setting"),
        ("+optimizer.momentum=0.5", "has no momentum"),
        ("trainer.limit_train_batches=0.001", "leaves none"),
    ],
)
def test_a_bad_setting_is_refused_by_name(train, override, message):
    with pytest.raises(sigmoidlab.UserError, match=message):
        train(override)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_missing_gpu_is_named(train):
    with pytest.raises(sigmoidlab.UserError, match=r"trainer\.accelerator=cpu"):
        train("trainer.accelerator=gpu")


def test_a_gpu_with_too_old_a_driver_is_passed_over(monkeypatch):
    def refuse():
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "init", refuse)
    assert usable_gpus.__wrapped__() == 0


def test_a_diverged_run_exits_with_an_error():
    answer = command("data=mnist_5k", "optimizer.lr=1e6")
    assert answer.returncode == 1
    assert answer.stderr.splitlines()[-1] == "Error: The run diverged in epoch 1. Lower optimizer.lr."


@pytest.mark.parametrize("name", ["données (1), final", "007", "a=b [x]", "it's"])
def test_paths_and_column_names_need_no_quotes_for_hydra(name):
    Path(f"{name}.csv").write_text("x;Größe (cm)\n" + "".join(f"{k / 7};{k % 2}\n" for k in range(60)))
    words = [
        "data=csv",
        f"data.path={name}.csv",
        "data.label=Größe (cm)",
        "model=logreg",
        "trainer.max_epochs=1",
    ]
    run = sigmoidlab.train([*words, f"hydra.run.dir={name}"])
    assert (run.folder.name, run.results["data"]["label"]) == (name, "Größe (cm)")
    assert sigmoidlab.train([f"resume={name}"]).results == run.results
