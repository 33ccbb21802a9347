"""Training groups of trials on this machine, in worker processes. Only they touch a GPU."""

import multiprocessing
import sys
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import psutil
import torch

from sigmoidlab.config import settings
from sigmoidlab.errors import UserError
from sigmoidlab.runs.files import locked
from sigmoidlab.runs.folder import Run, Trial
from sigmoidlab.sweep.grouping import TALLEST, Group, fit_to, group
from sigmoidlab.sweep.worker import Advanced, Done, Ready, Task, serve
from sigmoidlab.training.device import usable_cores, wanted_devices, without_gpu
from sigmoidlab.training.fit import Datasets
from sigmoidlab.training.watcher import Watcher

_CPU_STACK_BYTES = 100_000_000
_TALLEST_ON_A_CPU = 32
_WORKER_BYTES = 300_000_000
_ON_EACH_GPU = 2  # one writes its trials' files while the other trains
_SECONDS_TO_SAVE = 20
_CGROUP = Path("/sys/fs/cgroup")


class Worker:
    def __init__(self, device: torch.device, datasets: Datasets) -> None:
        self.device, self.datasets = device, datasets
        self.group: Group | None = None  # that it is training
        self.start()

    def start(self, may_fork: bool = True) -> None:
        # A fork shares the imports and the data. CUDA does not survive one, and only Linux is safe for it.
        forks = may_fork and sys.platform == "linux" and self.device.type == "cpu"
        forks = forks and not torch.cuda.is_initialized()
        context: Any = multiprocessing.get_context("fork" if forks else "spawn")
        self.pipe, theirs = context.Pipe()
        arguments = (theirs, self.device, self.datasets if forks else Datasets())
        self.process = context.Process(target=serve, args=arguments, daemon=True)
        self.process.start()
        theirs.close()

    def ready(self) -> Ready:
        try:
            self.has_autograd = (answer := self.pipe.recv()).has_autograd
            return answer
        except (EOFError, OSError):
            self.process.join()
            raise UserError(
                f"A worker ended as it started, with status {self.process.exitcode}; its error is above. "
                'In a script, call sigmoidlab.train under `if __name__ == "__main__":`.'
            ) from None

    def give(self, task: Task, trials: Group) -> None:
        if not self.has_autograd and not task.trials[0].settings.on_stack:
            self.stop()
            self.start(may_fork=False)
            self.ready()
        self.group = trials
        with suppress(OSError):  # a dead worker shows at the next read
            self.pipe.send(task)

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()
        self.group = None


class LocalWorkers:
    """The workers last until `close`, so that a search does not start them anew at each rung."""

    def __init__(self, cluster: settings.Cluster, datasets: Datasets, watcher: Watcher) -> None:
        self.cluster, self.datasets, self.watcher = cluster, datasets, watcher
        self.teams: dict[tuple[torch.device, ...], list[Worker]] = {}
        self.free_bytes = 0  # on the fullest GPU

    def train(self, trials: Sequence[Trial], pause_after: int | None = None) -> None:
        by_devices: dict[tuple[torch.device, ...], list[Group]] = {}
        for own in group(trials, self.datasets):
            by_devices.setdefault(tuple(wanted_devices(own.trials[0].settings.trainer)), []).append(own)
        for devices, groups in by_devices.items():
            if devices not in self.teams:
                self._hire(self.teams.setdefault(devices, []), devices, groups)
            team = self.teams[devices]
            self._work(team, deque(self._fit(groups, team)), pause_after)

    def close(self) -> None:
        """Those that are training get a moment to save."""
        workers = [worker for team in self.teams.values() for worker in team]
        busy = [worker for worker in workers if worker.group]
        for worker in busy:
            worker.process.terminate()
        deadline = time.monotonic() + _SECONDS_TO_SAVE
        try:
            for worker in busy:
                with suppress(EOFError, OSError):  # it has ended
                    while worker.pipe.poll(max(0, deadline - time.monotonic())):
                        if isinstance(worker.pipe.recv(), Done):
                            break
        finally:
            for worker in workers:
                worker.stop()

    def _hire(self, team: list[Worker], devices: Sequence[torch.device], groups: list[Group]) -> None:
        cluster, on_gpu = self.cluster, devices[0].type == "cuda"
        if isinstance(cluster.workers, int):
            count = cluster.workers
        elif devices[0].type == "cpu":
            needed = _WORKER_BYTES + 2 * max(own.bytes_each for own in groups)
            count = min(usable_cores(), max(1, available_memory() // needed))
        else:
            count = len(devices)
        overlap = cluster.overlap if isinstance(cluster.overlap, int) else _ON_EACH_GPU if on_gpu else 1
        places = [devices[k % len(devices)] for k in range(count)] * overlap
        for device in places[: sum(len(own.trials) for own in groups)]:
            team.append(Worker(device, self.datasets))

        answers = {worker: worker.ready() for worker in team}
        problems = [answer.problem for answer in answers.values() if answer.problem]
        for worker in (worker for worker, answer in answers.items() if answer.problem):
            worker.stop()
            team.remove(worker)
        if not team:
            self._hire(team, [without_gpu(groups[0].trials[0].settings.trainer, problems[0])], groups)
        elif on_gpu:
            self.free_bytes = min(answers[worker].free_bytes for worker in team)
            if problems:  # such as a card in exclusive mode, which takes one process
                self.watcher.noted(
                    [f"{len(problems)} of {len(answers)} workers could not use their GPU: {problems[0]}"]
                )

    def _fit(self, groups: list[Group], team: list[Worker]) -> list[Group]:
        budget: float = _CPU_STACK_BYTES
        tallest = _TALLEST_ON_A_CPU
        if team[0].device.type == "cuda":  # half is left for temporaries and the data
            budget, tallest = (
                self.free_bytes / 2 * len({worker.device for worker in team}) / len(team),
                TALLEST,
            )
        if isinstance(self.cluster.stack_size, int):
            budget, tallest = sys.maxsize, min(self.cluster.stack_size, TALLEST)
        return fit_to(groups, budget, tallest, len(team))

    def _work(self, team: list[Worker], queue: deque[Group], pause_after: int | None) -> None:
        killed_alone: set[Run] = set()

        def retry(failed: Group, done: Done, killed: bool) -> None:
            """Halving finds the trial at fault, or a stack that fits. A kill may be nobody's fault."""
            run = failed.trials[0].run
            if len(failed.trials) > 1:
                queue.extend(failed.split((len(failed.trials) + 1) // 2))
            elif killed and run not in killed_alone:
                killed_alone.add(run)
                queue.append(failed)
            else:
                mark_failed(run, done)

        cores = max(1, usable_cores() // len(team))
        while queue or any(worker.group for worker in team):
            for worker in team:
                if queue and not worker.group:
                    worker.give(Task(queue[0].trials, pause_after, cores), queue.popleft())
            owners = {worker.pipe: worker for worker in team if worker.group}
            worker, killed = owners[wait(list(owners))[0]], False
            try:
                message = worker.pipe.recv()
            except (EOFError, OSError):
                message, killed = Done("Its worker was killed twice. Is memory short?"), True
            if isinstance(message, Advanced):
                self.watcher.advanced(*message)
                continue
            finished, worker.group = worker.group, None
            assert finished
            # A CUDA error can spoil a whole process.
            if is_spoilt := killed or (message.details and worker.device.type == "cuda"):
                worker.stop()  # which frees its locks
            if message.problem:
                retry(finished, message, killed)
            if is_spoilt:
                worker.start()
                if problem := worker.ready().problem:
                    raise UserError(f"The GPU {worker.device} has stopped working: {problem}")


def mark_failed(run: Run, done: Done) -> None:
    # If the folder is locked, the failure was that another process is training there: its results stand.
    with suppress(UserError), locked(run.folder):
        if not run.has_ended:
            details = {"traceback": done.details} if done.details else {}
            run.update_results({"status": "failed", "problem": done.problem, **details})


def available_memory() -> int:
    """psutil sees the whole host. A container or a Slurm job has a limit in one of its control groups."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            own = Path(line.split(":", 2)[2].lstrip("/"))
            for folder in (own, *own.parents):
                for file in (
                    _CGROUP / folder / "memory.max",
                    _CGROUP / "memory" / folder / "memory.limit_in_bytes",
                ):
                    with suppress(OSError, ValueError):  # absent, or "max"
                        limits.append(int(file.read_text()) - psutil.Process().memory_info().rss)
    return min(limits)
