"""Run by `make test-slurm`, against the cluster that scripts/slurm starts on loopback."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import SMALL, command, start, table, wait_for

from sigmoidlab.runs.folder import Run

pytestmark = pytest.mark.slurm
GRID = (*SMALL, "trainer.max_epochs=60", "model.hidden=12,24", "optimizer.lr=0.01,0.03")
ON_SLURM = ("-m", *GRID, "cluster=slurm", "hydra.sweep.dir='s é'")


@pytest.fixture(autouse=True)
def only_our_own_cluster():
    assert "ClusterName=sigmoidlab" in Path(os.environ["SLURM_CONF"]).read_text()


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout.split()


def wait_for_training(process):
    wait_for(lambda: all(Run(Path("s é", name)).results.get("epochs") for name in "02"), process)
    return slurm("squeue", "--noheader", "--array", "--format=%i")


@pytest.mark.parametrize("ending", ["cancelled", "pre-empted", "timed out"])
def test_a_job_that_ends_early_resumes_from_its_checkpoints(sweep, ending):
    process = start(*ON_SLURM)
    jobs = wait_for_training(process)
    assert sorted(slurm("squeue", "--noheader", "--format=%N")) == ["n1", "n2"]
    if ending == "cancelled":
        slurm("scancel", jobs[0])
    elif ending == "pre-empted":  # in Slurm's mode CANCEL; REQUEUE only runs the same job again
        slurm("scancel", "--signal=KILL", "--full", jobs[0])
    else:  # what the time limit sends, without the minute's wait
        slurm("scancel", "--signal=USR2", jobs[0])
        slurm("scancel", "--signal=TERM", jobs[0])
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    assert len(list(Path("s é/.slurm").glob("*_log.out"))) == 3
    assert table("s é/leaderboard.csv") == table(sweep(*GRID).leaderboard_file)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_resumes_on_the_cluster(sweep, number):
    process = start(*ON_SLURM)
    wait_for_training(process)
    process.send_signal(number)
    process.communicate()
    answer = command("resume='s é'")
    assert answer.returncode == 0, answer.stderr
    assert slurm("squeue", "--noheader") == []
    assert table("s é/leaderboard.csv") == table(sweep(*GRID).leaderboard_file)


def test_jobs_that_cannot_start_do_not_hang_the_sweep(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os\nif 'SLURM_JOB_ID' in os.environ: os._exit(1)")
    answer = command(*ON_SLURM, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert answer.returncode == 1
    assert "See the logs" in answer.stderr


def test_a_refused_submission_is_one_message():
    answer = command(*ON_SLURM, "cluster.partition=nowhere")
    assert answer.returncode == 1
    assert "invalid partition" in answer.stderr
    assert "Traceback" not in answer.stderr


def test_jobs_that_can_never_start_end_the_command():
    slurm("scontrol", "update", "PartitionName=main", "MaxTime=100")
    answer = command(*ON_SLURM, "cluster.minutes=500")
    assert answer.returncode == 1
    assert re.search("will not start the jobs: Partition(TimeLimit|Config)", answer.stderr)


def test_more_jobs_than_an_array_holds_run_clean_of_an_outer_allocation(sweep, monkeypatch):
    monkeypatch.setattr("sigmoidlab.sweep.slurm._LARGEST_ARRAY", 2)
    monkeypatch.setenv("SLURM_NTASKS", "7")  # with which srun would refuse to start
    swept = sweep("seed=range(3)", "cluster=slurm", "cluster.stack_size=1")
    assert [run.results["status"] for run in swept.runs] == ["finished"] * 3
    arrays = {log.name.split("_")[0] for log in swept.folder.glob(".slurm/*_log.out")}
    assert len(arrays) == 2
