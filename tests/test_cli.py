import logging
import os
import pwd
import re
import shlex
import sys
import warnings
from importlib import import_module
from pathlib import Path

import hydra
import pytest
import torch
from helpers import SIGMOIDLAB, SMALL, TRAIN, assert_same_weights, command, retype, start
from hydra import version
from hydra.core.hydra_config import HydraConfig

import sigmoidlab
from sigmoidlab.runs import provenance
from sigmoidlab.runs.folder import Run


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
        ("model.activation=swish", "'sigmoid', 'tanh'"),
        ("optimizer.lr=nan", "finite"),
        ("data.batch_size=1.5", "data.batch_size=1.5 is not allowed"),
        ("data.fold=5", "Raise data.folds"),
        ("data=cifar", "mnist_5k"),
        ("seed=true", "seed=True"),
        ("seed=${nothing}", "nothing"),
        ("loss=[", "--help"),
        ("trainer.devices=2", "trainer.devices=2 needs a sweep"),
        ("trainer.precision=17", "Precision 17 is invalid"),
        ("trainer.strategy=ddp", "trainer.strategy is not a setting"),
        ("+trainer.strategy=ddp", "one device"),
        ("+trainer.fast_dev_rum=true", "Did you mean trainer.fast_dev_run"),
        ("model.name=logreg", "model=logreg"),
        ("model=logreg +model.hidden=128", "has no hidden"),
        ("model=lstm model.name=mlp", "only renames"),
        ("+model.code=3", "has no code"),
        ("model=lstm +model.activation=relu", "has no activation"),
        ("+data.size=8", "is for data=folder"),
        ("+logger.project=x", "logger._target_"),
        ("+callbacks.stop.patience=2", "callbacks.stop._target_"),
        ("monitor=mse", "no mse"),
        ("engine=stack model.dropout=0.1", "cannot serve model.dropout"),
        ("engine=plain optimizer=hill_climb", "needs the stack"),
        ("optimizer._target_=torch.optim.Adam optimizer.nope=1", "nope"),
        ("schedule._target_=torch.optim.lr_scheduler.StepLR", "step_size"),
        ("init=nowhere", "no run in"),
        ("+optimizer.momentum=0.5", "has no momentum"),
        ("trainer.limit_train_batches=0.001", "leaves none"),
    ],
)
def test_a_bad_setting_is_refused_by_name(train, tmp_path, override, message):
    with pytest.raises(sigmoidlab.UserError, match=message):
        train(*override.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_missing_gpu_is_named(train):
    with pytest.raises(sigmoidlab.UserError, match=r"trainer\.accelerator=cpu"):
        train("trainer.accelerator=gpu")


def test_a_diverged_run_exits_with_an_error(cli):
    answer = cli("train", "data=mnist_5k", "optimizer.lr=1e6")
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


def test_a_runs_stored_config_trains_the_same_run_again(train, cli):
    run = train("model.hidden=7", "seed=3")
    assert (
        cli(
            "train", "--config-path", run.folder.relative_to(Path.cwd()) / ".hydra", "--config-name", "config"
        ).returncode
        == 0
    )
    (again,) = Path("outputs").iterdir()
    assert_same_weights(again, run.folder)
    assert {path.name for path in again.iterdir()} == {path.name for path in run.folder.iterdir()}


def test_printed_commands_run_as_printed(cli):
    Path("my conf/experiment").mkdir(parents=True)
    Path("my conf/experiment/mine.yaml").write_text("# @package _global_\nmodel: {hidden: 5}")
    words = (
        "--config-dir",
        "my conf",
        "experiment=mine",
        *SMALL[:3],
        "optimizer.lr=0.01,0.02",
        "name=it's mine",
    )
    line = cli("train", "-m", *words).stdout.splitlines()[-1]
    again = sigmoidlab.train(retype(line))
    assert (again.read_config()["model"]["hidden"], again.results["name"]) == (5, "it's mine")
    assert again.folder.name.endswith("_its_mine")

    Path("t.csv").write_text("size,my kind\n" + "".join(f"{k % 3},{k % 2}\n" for k in range(60)))
    hint = cli("train", "data=csv", "data.path=t.csv").stderr.splitlines()[1]
    run = sigmoidlab.train(["data=csv", "data.path=t.csv", "trainer.max_epochs=1", *shlex.split(hint)])
    assert run.results["data"]["label"] == "my kind"


def test_training_from_inside_a_hydra_program_leaves_all_as_it_was(train, monkeypatch):
    import_module("optuna")  # it gives its own logger a level as it loads

    def state():
        levels = [logging.getLogger(name).level for name in ("", "lightning.pytorch", "optuna")]
        hydras = HydraConfig.get().job.name, hydra.compose(overrides=["+a=1"]), version.getbase()
        return (
            hydras,
            levels,
            list(warnings.filters),
            dict(os.environ),
            sys.argv[:],
            torch.get_rng_state().tolist(),
        )

    @hydra.main(version_base="1.2")
    def program(config):
        before = state()
        assert train("engine=plain").results["status"] == "finished"
        train("search=optuna", "search.trials=1", "model.hidden=4,5")
        seen.append(state() == before)

    seen = []
    monkeypatch.setenv("HYDRA_MAIN_MODULE", "__main__")
    monkeypatch.setattr(sys, "argv", ["mine.py", "hydra/job_logging=none", "hydra/hydra_logging=none"])
    program()
    assert seen == [True]


def test_a_backslash_in_a_path_stands():
    with pytest.raises(sigmoidlab.UserError, match=re.escape(r"C:\data\iris.csv does not exist")):
        sigmoidlab.train(r"data=csv data.path=C:\data\iris.csv")


def test_a_user_without_a_home_trains_and_predicts(train, monkeypatch):
    def no_entry(_):
        raise KeyError

    for name in ("HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", no_entry)
    assert sigmoidlab.load(train("model._target_=own_models.Flat")).predict(torch.zeros(784))
    assert [path.name for path in Path().iterdir()] == ["run0"]


def test_only_our_own_checkout_gives_the_commit(monkeypatch):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@b"]
    for words in (["init"], ["commit", "--allow-empty", "-m", "theirs"]):
        assert command(*words, program=git).returncode == 0
    Path(".venv/sigmoidlab/home").mkdir(parents=True)
    monkeypatch.setattr(provenance, "HOME", Path(".venv/sigmoidlab/home"))
    assert provenance.provenance.__wrapped__()["git_commit"] is None
    monkeypatch.setattr(provenance, "HOME", Path())
    assert len(provenance.provenance.__wrapped__()["git_commit"]) == 40
