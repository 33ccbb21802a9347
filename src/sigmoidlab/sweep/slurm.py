"""Training stacks as a Slurm job array.

The trials' folders are the only record of what is done, and `squeue` of what still runs. So however a job
ends, by time limit, pre-emption or scancel, its unfinished trials go into the next array.
"""

import getpass
import hashlib
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from sigmoidlab.config.settings import Cluster
from sigmoidlab.errors import UserError
from sigmoidlab.runs.folder import Trial
from sigmoidlab.sweep.grouping import fit_to, group
from sigmoidlab.sweep.local import LocalWorkers, mark_failed
from sigmoidlab.sweep.worker import Done
from sigmoidlab.training.fit import Datasets
from sigmoidlab.training.watcher import Watcher

_FRUITLESS_ARRAYS = 3
_LONGEST_POLL_SECONDS = 15
_SILENT_POLLS = 8
_LARGEST_ARRAY = 1000  # within Slurm's default MaxArraySize; the rest go into the next
# Reasons for pending that waiting does not cure, and those that only mean a queue.
_HOPELESS = re.compile("PartitionTimeLimit|PartitionConfig|PerJob|BadConstraints|QOSMin|NotAllowed")
_ORDINARY = {"None", "Priority", "Resources", "JobArrayTaskLimit"}
_SECONDS_TO_LAST = 30  # after which any other reason is shown. Some, like InvalidAccount, may pass


def check_slurm() -> None:
    if not find_spec("submitit"):
        raise UserError("cluster=slurm needs submitit. Run: pip install submitit")
    if not all(map(shutil.which, ("sbatch", "srun", "squeue", "scancel"))):
        raise UserError("cluster=slurm found no Slurm commands. Run it on the cluster, or use cluster=local.")


class SlurmWorkers:
    def __init__(self, cluster: Cluster, datasets: Datasets, watcher: Watcher, folder: Path) -> None:
        self.cluster, self.datasets, self.watcher = cluster, datasets, watcher
        self.logs = folder.resolve() / ".slurm"
        self.name = f"sigmoidlab-{hashlib.sha256(bytes(self.logs)).hexdigest()[:12]}"
        self.ours = [f"--name={self.name}", f"--user={getpass.getuser()}"]
        # Jobs may have outlived an earlier command that was killed.
        self.close()
        self._wait([])

    def train(self, trials: Sequence[Trial], pause_after: int | None = None) -> None:
        waiting, fruitless = list(trials), 0
        for trial in waiting:
            if trial.run.results.get("status") == "failed":  # it gets another try
                trial.run.update_results({"status": "interrupted"})
        while waiting and fruitless < _FRUITLESS_ARRAYS:
            self._submit(waiting, pause_after)
            fruitless = 0 if self._wait(waiting) else fruitless + 1
            waiting = [trial for trial in waiting if _is_waiting(trial, pause_after)]
        for trial in waiting:
            mark_failed(
                trial.run, Done(f"Its jobs ended without finishing an epoch. See the logs in {self.logs}")
            )

    def close(self) -> None:
        subprocess.run(["scancel", *self.ours], capture_output=True)

    def _submit(self, trials: list[Trial], pause_after: int | None) -> None:
        import submitit

        cluster = self.cluster
        tallest = cluster.stack_size if isinstance(cluster.stack_size, int) else 64 if cluster.gpus else 16
        stacks = fit_to(group(trials, self.datasets), sys.maxsize, tallest, workers=1)[:_LARGEST_ARRAY]
        executor = submitit.SlurmExecutor(self.logs)
        executor.update_parameters(
            job_name=self.name,
            time=cluster.minutes,
            ntasks_per_node=1,
            cpus_per_task=cluster.cpus,
            gpus_per_node=cluster.gpus or None,
            mem=f"{cluster.memory_gb}G" if cluster.memory_gb else None,
            array_parallelism=cluster.at_once,
            partition=cluster.partition,
            account=cluster.account,
            qos=cluster.qos,
            constraint=cluster.constraint,
            wckey=None,
            signal_delay_s=0,
        )
        # Inside an allocation, its variables would describe that job to ours. The user's own settings stay.
        kept = {
            name: v for name, v in os.environ.items() if name == "SLURM_CONF" or name.startswith("SBATCH_")
        }
        try:
            with submitit.helpers.clean_env():
                os.environ.update(kept)
                executor.map_array(
                    lambda trials: _job(trials, pause_after), [stack.trials for stack in stacks]
                )
        except submitit.core.utils.FailedJobError as error:
            raise UserError(
                f"Slurm refused the jobs: {str(error).strip()}\nCheck the cluster settings."
            ) from None

    def _wait(self, trials: list[Trial]) -> int:
        """Until none of our jobs is left. Gives the epochs that `trials` gained."""

        def epochs() -> int:
            return sum(trial.run.results.get("epochs", 0) for trial in trials)

        first = last = epochs()
        pause, silent = 0.5, 0
        since: dict[str, float] = {}
        while True:
            queue = subprocess.run(
                ["squeue", "--all", "--noheader", "--format=%r", *self.ours], capture_output=True, text=True
            )
            silent = silent + 1 if queue.returncode else 0
            if silent > _SILENT_POLLS or (silent and not trials):
                raise UserError(f"Slurm does not answer: {queue.stderr.strip()}\nTry again when it is back.")
            reasons = set(queue.stdout.splitlines())
            if trials and reasons and all(map(_HOPELESS.search, reasons)):
                raise UserError(
                    f"Slurm will not start the jobs: {', '.join(reasons)}. "
                    "Check cluster.minutes, cpus, gpus and memory_gb against the limits of the "
                    "partition and QOS."
                )
            since = {reason: since.get(reason, time.monotonic()) for reason in reasons - _ORDINARY}
            for reason in (r for r, start in since.items() if time.monotonic() - start > _SECONDS_TO_LAST):
                self.watcher.noted([f"Jobs are waiting because of: {reason}. Ctrl-C cancels them."])
                since[reason] = math.inf  # it is shown once
            self.watcher.advanced((now := epochs()) - last)
            last = now
            if not silent and not queue.stdout.strip():
                return last - first
            time.sleep(pause := min(pause * 1.2, _LONGEST_POLL_SECONDS))


def _is_waiting(trial: Trial, pause_after: int | None) -> bool:
    results = trial.run.results
    paused = pause_after is not None and results.get("epochs", 0) >= pause_after
    return results.get("status", "interrupted") == "interrupted" and not paused


def _job(trials: list[Trial], pause_after: int | None) -> None:
    """Runs on a node, where the stack is cut again to the cores or GPUs that the job got."""
    # submitit would outlast scancel, and give up at the warning that precedes the time limit.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    with closing(LocalWorkers(Cluster(), Datasets(), Watcher())) as workers:
        workers.train([trial for trial in trials if not trial.run.has_ended], pause_after)
