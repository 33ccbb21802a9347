"""Training stacks on this machine, in a worker process for each GPU or CPU core."""

import multiprocessing
import sys
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

import psutil
import torch

from sigmoidlab.errors import UserError
from sigmoidlab.runs.files import locked
from sigmoidlab.runs.folder import Run, Trial
from sigmoidlab.settings import Cluster
from sigmoidlab.sweep.stacks import TALLEST, Datasets, Stack, fit_to, group
from sigmoidlab.sweep.worker import Advanced, Done, Task, serve
from sigmoidlab.training.device import choose_device, usable_gpus
from sigmoidlab.training.recorder import OnProgress

_CPU_STACK_BYTES = 10_000_000  # a stack that outgrows the cache is slower than two that do not
_TALLEST_ON_A_CPU = 32
_WORKER_BYTES = 300_000_000
_GPU_LANES = 3  # three stacks of the tallest kind hold 768 locks, within the usual limit of 1,024 files


class Worker:
    def __init__(self, device: torch.device, lanes: int, datasets: Datasets) -> None:
        self.device, self.lanes, self.datasets = device, lanes, datasets
        self.process: BaseProcess | None = None
        self.idle: list[Connection] = []
        self.busy: dict[Connection, Stack] = {}

    def give(self, stack: Stack, pause_after: int | None, threads: int) -> None:
        if self.process is None:
            self._start()
        self.busy[pipe := self.idle.pop()] = stack
        with suppress(OSError):  # a dead worker shows at the next read
            pipe.send(Task(stack.trials, pause_after, threads))

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()
        for pipe in [*self.idle, *self.busy]:
            pipe.close()
        self.process, self.idle, self.busy = None, [], {}

    def _start(self) -> None:
        # A fork shares the imports and the data. CUDA does not survive one, and only Linux is safe for it.
        forks = self.device.type == "cpu" and sys.platform == "linux"
        context: Any = multiprocessing.get_context("fork" if forks else "spawn")
        ours, theirs = zip(*(context.Pipe() for _ in range(self.lanes)), strict=True)
        arguments = (list(theirs), self.device, self.datasets if forks else Datasets())
        process = context.Process(target=serve, args=arguments, daemon=True)
        process.start()
        self.process, self.idle = process, list(ours)
        for pipe in theirs:
            pipe.close()


class LocalWorkers:
    """The workers last until `close`, so that a search does not start them anew at each rung."""

    def __init__(self, cluster: Cluster, datasets: Datasets, on_progress: OnProgress) -> None:
        self.cluster, self.datasets, self.on_progress = cluster, datasets, on_progress
        self.workers: dict[tuple[torch.device, ...], list[Worker]] = {}

    def train(self, trials: Sequence[Trial], pause_after: int | None = None) -> None:
        by_devices: dict[tuple[torch.device, ...], list[Stack]] = {}
        for stack in group(trials, self.datasets):
            by_devices.setdefault(_devices(stack), []).append(stack)
        for devices, stacks in by_devices.items():
            if devices not in self.workers:
                self.workers[devices] = self._hire(devices, stacks)
            workers = self.workers[devices]
            self._work(workers, deque(self._fit(stacks, workers)), pause_after)

    def close(self) -> None:
        for workers in self.workers.values():
            for worker in workers:
                worker.stop()

    def _hire(self, devices: tuple[torch.device, ...], stacks: list[Stack]) -> list[Worker]:
        cores, on_gpu = torch.get_num_threads(), devices[0].type == "cuda"
        count = self.cluster.workers
        if not isinstance(count, int):
            needed = _WORKER_BYTES + 2 * max(stack.bytes_each for stack in stacks)
            count = (
                len(devices) if on_gpu else min(cores, max(1, psutil.virtual_memory().available // needed))
            )
        count = min(count, sum(len(stack.trials) for stack in stacks))

        lanes = self.cluster.overlap if isinstance(self.cluster.overlap, int) else _GPU_LANES if on_gpu else 1
        # Trials that stand alone may use global state, and recording a graph needs the device to itself.
        shared = [stack.trials[0].settings for stack in stacks]
        if any(not s.stacks or s.trainer.cuda_graph for s in shared):
            lanes = 1
        return [Worker(devices[k % len(devices)], lanes, self.datasets) for k in range(count)]

    def _fit(self, stacks: list[Stack], workers: list[Worker]) -> list[Stack]:
        devices = {worker.device for worker in workers}
        if workers[0].device.type == "cuda":
            # A third, for the temporaries of a step and of validation.
            free = min(torch.cuda.mem_get_info(device)[0] for device in devices) / 3
            budget, tallest = free * len(devices) / len(workers) / workers[0].lanes, TALLEST
        else:
            budget, tallest = _CPU_STACK_BYTES, _TALLEST_ON_A_CPU
        if isinstance(self.cluster.stack_size, int):
            budget, tallest = sys.maxsize, min(self.cluster.stack_size, TALLEST)
        return fit_to(stacks, budget, tallest, len(workers))

    def _work(self, workers: list[Worker], queue: deque[Stack], pause_after: int | None) -> None:
        killed_alone: set[Run] = set()

        def retry(stack: Stack, done: Done, killed: bool = False) -> None:
            """Halving finds the trial at fault, or a stack that fits. A kill may be nobody's fault."""
            run = stack.trials[0].run
            if len(stack.trials) > 1:
                queue.extend(stack.split((len(stack.trials) + 1) // 2))
            elif killed and run not in killed_alone:
                killed_alone.add(run)
                queue.append(stack)
            else:
                mark_failed(run, done)

        while queue or any(worker.busy for worker in workers):
            while queue and len((worker := min(workers, key=lambda w: len(w.busy))).busy) < worker.lanes:
                sharing = min(len(workers), len(queue) + sum(len(w.busy) for w in workers))
                worker.give(queue.popleft(), pause_after, threads=max(1, torch.get_num_threads() // sharing))
            owners = {pipe: worker for worker in workers for pipe in worker.busy}
            pipe: Any = wait(list(owners))[0]
            worker = owners[pipe]
            try:
                message = pipe.recv()
            except (EOFError, OSError):
                lost = list(worker.busy.values())
                worker.stop()
                for stack in lost:
                    retry(stack, Done("Its worker was killed twice. Is memory short?"), killed=True)
                continue
            if isinstance(message, Advanced):
                self.on_progress(*message)
                continue
            stack = worker.busy.pop(pipe)
            worker.idle.append(pipe)
            if message.problem:
                retry(stack, message)
            if message.details and worker.device.type == "cuda":  # a CUDA error can spoil the whole process
                queue.extend(worker.busy.values())
                worker.stop()


def mark_failed(run: Run, done: Done) -> None:
    # If the folder is locked, the failure was that another process is training there: its results stand.
    with suppress(UserError), locked(run.folder):
        if not run.has_ended:
            details = {"traceback": done.details} if done.details else {}
            run.update_results({"status": "failed", "problem": done.problem, **details})


def _devices(stack: Stack) -> tuple[torch.device, ...]:
    """Every visible GPU, unless the settings name one."""
    trainer = stack.trials[0].settings.trainer
    device = choose_device(trainer)
    if device.type == "cpu" or isinstance(trainer.devices, tuple):
        return (device,)
    return tuple(torch.device("cuda", index) for index in range(usable_gpus()))
