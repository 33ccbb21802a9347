import os
import resource
import shlex
import shutil
import signal
from pathlib import Path
from statistics import mean, stdev

import psutil
import pytest
import yaml
from helpers import SMALL, assert_same_weights, command, start, table, wait_for

import sigmoidlab
from sigmoidlab import UserError
from sigmoidlab.runs.files import csv_text
from sigmoidlab.runs.folder import Run, Trial
from sigmoidlab.runs.sweep_folder import Sweep
from sigmoidlab.sweep.grouping import fit_to, group
from sigmoidlab.sweep.leaderboard import retraining_overrides
from sigmoidlab.training.fit import Datasets

LONG = (*SMALL, "trainer.max_epochs=12", "model.hidden=12,32", "optimizer.lr=0.01,0.02,0.04", "seed=0,1")


def statuses(swept):
    return [run.results["status"] for run in swept.runs]


def stacks_of(swept):
    return group([Trial.open(run.folder) for run in swept.runs], Datasets())


@pytest.mark.parametrize(
    "overrides",
    [
        "optimizer.lr=0.01,1e30 optimizer.weight_decay=0.1,0.2",
        "optimizer=sgd optimizer.momentum=0,0.9 seed=0,1 trainer.gradient_clip_val=0.5",
        "data.fold=0,3 optimizer.betas=[0.9,0.95],[0.5,0.9]",
    ],
)
def test_a_stacked_trial_follows_its_solo_run(sweep, train, overrides):
    swept = sweep("trainer.precision=64-true", "cluster.workers=1", *overrides.split())
    assert [len(stack.trials) for stack in stacks_of(swept)] == [4]
    assert statuses(swept).count("diverged") == (2 if "1e30" in overrides else 0)
    for name, words in swept.index["trials"].items():
        if swept.run(name).results["status"] == "finished":
            alone = train(*(word for word in words if not word.startswith("cluster")))
            assert_same_weights(swept.run(name).folder, alone.folder, 1e-9)


@pytest.mark.parametrize("cluster", ["cluster.workers=1", "cluster.overlap=2 cluster.stack_size=2"])
def test_in_float32_on_a_cpu_the_bits_are_the_same(sweep, train, cluster):
    swept = sweep(
        "model.hidden=50", "data.batch_size=100", "optimizer.lr=0.01,0.02", "seed=0,1,2", *cluster.split()
    )
    alone = train("model.hidden=50", "data.batch_size=100", "optimizer.lr=0.02", "seed=1")
    assert_same_weights(swept.runs[4].folder, alone.folder)


def test_trials_stack_where_they_can_and_fit_their_memory(sweep):
    stacks = stacks_of(sweep("model.hidden=8,16", "loss=bce,mse", "seed=range(5)", "trainer.max_steps=1"))
    assert [len(stack.trials) for stack in stacks] == [5] * 4
    budget = 2.5 * stacks[-1].bytes_each
    fitted = fit_to(stacks, budget, tallest=256, workers=1)
    assert sum(len(stack.trials) for stack in fitted) == 20
    assert all(len(stack.trials) * stack.bytes_each <= budget for stack in fitted)


def test_the_leaderboard_averages_seeds_and_only_the_winner_is_tested(cli):
    answer = cli("train", "-m", *SMALL, "optimizer.lr=0.0001,0.03,1e6", "seed=0,1", "hydra.sweep.dir=s")
    assert answer.returncode == 0, answer.stderr
    results = [run.results for run in Sweep(Path("s")).runs]
    best, slow, diverged = table("s/leaderboard.csv")
    accuracies = [r["val"]["accuracy"] for r in results[2:4]]
    assert (best["optimizer.lr"], best["trials"], slow["trials"], diverged["status"]) == (
        "0.03",
        "2 3",
        "0 1",
        "diverged",
    )
    assert float(best["val/accuracy"]) == pytest.approx(mean(accuracies))
    assert float(best["val/accuracy_std"]) == pytest.approx(stdev(accuracies))
    assert ["test" in r for r in results] == [False, False, True, True, False, False]

    retrained = sigmoidlab.train(shlex.split(answer.stdout.splitlines()[-1])[2:])
    winner = Sweep(Path("s")).winner
    assert retrained.results["test"] == winner.results["test"]
    assert_same_weights(retrained.folder, winner.folder)


def test_trials_get_what_hydras_own_launcher_gives_them(cli):
    words = (
        *("-m", *SMALL[:2], "trainer.max_steps=1", "model=glob(*)", "data.batch_size=range(8,10)"),
        *("seed=${hydra:job.num}", "data.folds=${data.batch_size}", "hydra.sweep.subdir=t${hydra.job.num}"),
    )
    assert cli("train", *words, "hydra.sweep.dir=theirs", "hydra/launcher=basic").returncode == 0
    swept = sigmoidlab.train([*words, "hydra.sweep.dir=ours"])
    assert len(swept.runs) >= 4
    for run in swept.runs:
        theirs = Run(Path("theirs", run.folder.name))
        assert run.read_config() == theirs.read_config()
        ours_said, they_said = (
            yaml.safe_load(r.config_file.with_stem("hydra").read_text())["hydra"] for r in (run, theirs)
        )
        assert ours_said["job"] == they_said["job"]
        assert ours_said["overrides"]["task"] == they_said["overrides"]["task"]


def test_another_sweeper_gets_a_return_for_each_job_in_order(cli):
    answer = cli(
        "train",
        "-m",
        *SMALL,
        "seed=range(3)",
        "hydra/sweeper=basic",
        "hydra.sweeper.max_batch_size=2",
        "hydra.sweep.dir=s",
    )
    assert answer.returncode == 0, answer.stderr
    assert [run.read_config()["seed"] for run in Sweep(Path("s")).runs] == [0, 1, 2]


@pytest.mark.parametrize(
    ("victim", "number"), [("parent", signal.SIGKILL), ("group", signal.SIGINT), ("worker", signal.SIGKILL)]
)
def test_a_killed_sweep_gives_the_same_leaderboard(sweep, victim, number):
    process = start("-m", *LONG, "cluster.workers=2", "cluster.stack_size=3", "hydra.sweep.dir=s")
    wait_for(lambda: sum(Run(Path("s", str(n))).results.get("epochs", 0) for n in range(12)) > 40, process)
    workers = psutil.Process(process.pid).children()
    os.kill({"parent": process.pid, "group": -process.pid, "worker": workers[0].pid}[victim], number)
    _, errors = process.communicate(timeout=60)  # the pipes close only when the workers are gone too
    assert "Traceback" not in errors
    assert (process.returncode == 0) == (victim == "worker")
    if victim == "group":
        assert "resume=" in errors
    if victim != "worker":
        finished = {
            run: run.last_checkpoint.stat().st_mtime_ns for run in Sweep(Path("s")).runs if run.has_ended
        }
        sigmoidlab.train(["resume=s"])
        assert {run: run.last_checkpoint.stat().st_mtime_ns for run in finished} == finished
    assert table("s/leaderboard.csv") == table(sweep(*LONG).leaderboard_file)


def test_failed_trials_are_marked_and_can_be_tried_again(cli):
    words = ("model._target_=own_models.Fragile", "+model.fault=raises,none,dies", "hydra.sweep.dir=s")
    answer = cli("train", "-m", *SMALL[:3], *words)
    assert answer.returncode == 1
    assert "broken on purpose" in answer.stderr
    assert "Traceback" not in answer.stderr
    assert statuses(Sweep(Path("s"))) == ["failed", "finished", "failed"]
    Path("mended").touch()
    assert statuses(sigmoidlab.train(["resume=s"])) == ["finished"] * 3


def test_a_sweep_in_which_nothing_finishes_is_an_error(cli):
    answer = cli("train", *SMALL, "-m", "optimizer.lr=1e6,1e7")
    assert answer.returncode == 1
    assert "no trial finished" in answer.stderr


def test_many_trials_need_few_open_files():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    answer = command("-m", *SMALL, "trainer.max_steps=1", "seed=range(100)", "test=false", preexec_fn=limit)
    assert answer.returncode == 0, answer.stderr


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("optimizer.lr=0.1,-1", "optimizer.lr=-1 is not allowed"),
        ("optimizer.lrr=0.1,0.2", "Did you mean optimizer.lr"),
        ("seed=range(1000000000)", "10,000 trials"),
        ("optimizer.lr=interval(0.1,1)", "search=optuna"),
        ("seed=0,1 hydra.sweep.subdir=same", "share a folder"),
        ("seed=0,1 cluster.workers=0", "cluster.workers=0"),
        ("model._target_=nope.Net seed=0,1", "Error locating target"),
        ("search=optuna", "no range"),
        ("search=optuna optimizer=adamw,sgd", "cannot vary the group"),
        ("search=optuna optimizer.lr=interval(-1,1)", "optimizer.lr=-1"),
        ("search=optuna optimizer.lr=0.1,0.2 optimizer.weight_decay=${optimizer.lr}", "interpolated"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_is_written(sweep, tmp_path, overrides, message):
    with pytest.raises(UserError, match=message):
        sweep(*overrides.split())
    assert not list(tmp_path.iterdir())


def test_a_sweep_never_overwrites_another(sweep):
    first = sweep("seed=0,1")
    with pytest.raises(UserError, match="already holds"):
        sweep("seed=2,3", f"hydra.sweep.dir={first.folder}")
    assert [run.read_config()["seed"] for run in first.runs] == [0, 1]


def test_text_stays_text_in_a_spreadsheet():
    assert (
        csv_text([["=1+1", "@a", "-x", "+model.k", "-1", -2.5, "a,b"]])
        == "'=1+1,'@a,'-x,'+model.k,-1,-2.5,\"a,b\"\n"
    )


def test_resume_passes_over_damaged_trials_and_keeps_other_cluster_settings(sweep):
    swept = sweep("optimizer.lr=0.001,0.002,0.03", "cluster.partition=gpu")
    shutil.rmtree(swept.runs[0].folder)
    swept.runs[1].results_file.write_text("")
    sigmoidlab.train([f"resume={swept.folder}", "cluster.minutes=120"])
    assert [row["status"] for row in table(swept.leaderboard_file)] == ["finished", "failed", "failed"]
    assert [swept.index["cluster"][key] for key in ("partition", "minutes")] == ["gpu", 120]


def test_after_k_fold_the_winner_retrains_on_no_single_fold(sweep):
    swept = sweep("data.fold=range(5)")
    assert [row["trials"] for row in table(swept.leaderboard_file)] == ["0 1 2 3 4"]
    assert retraining_overrides(swept, swept.index["winner"]) == list(SMALL)


def test_a_sweep_ranks_by_its_monitor_on_either_engine(sweep):
    swept = sweep("engine=stack,plain", "optimizer.lr=0.003,0.03,0.3", "monitor=loss")
    losses = [float(row["val/loss"]) for row in table(swept.leaderboard_file)]
    assert losses == sorted(losses) and "test/loss" in table(swept.leaderboard_file)[0]
    assert [run.results["engine"] for run in swept.runs] == ["stack"] * 3 + ["plain"] * 3
