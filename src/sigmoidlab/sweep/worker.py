"""Inside a worker process: it takes a group of trials from its pipe, trains it, and answers."""

import gc
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import NamedTuple

import torch

from sigmoidlab.errors import Stopped, UserError
from sigmoidlab.runs.folder import Trial
from sigmoidlab.stack.fit import fit_stack
from sigmoidlab.training.device import gpu_problem
from sigmoidlab.training.fit import Datasets, make_data, make_model, make_trainer
from sigmoidlab.training.record import Record
from sigmoidlab.training.session import recording
from sigmoidlab.training.watcher import Watcher

_SECONDS_BETWEEN_NEWS = 0.1


class Ready(NamedTuple):
    free_bytes: int = 0  # on its GPU
    problem: str | None = None  # that makes its GPU useless
    has_autograd: bool = True


class Task(NamedTuple):
    trials: list[Trial]
    pause_after: int | None
    cores: int


class Advanced(NamedTuple):
    epochs: float
    accuracies: Sequence[float]


class Done(NamedTuple):
    problem: str | None = None
    details: str = ""


class Reporter(Watcher):
    """Passes progress to the parent, and is where training learns that it is to stop."""

    def __init__(self, pipe: Connection) -> None:
        self.pipe, self.stopping = pipe, False
        self.epochs, self.best, self.sent_at = 0.0, 0.0, 0.0

    def advanced(self, epochs: float, accuracies: Sequence[float] = ()) -> None:
        if self.stopping:
            raise Stopped
        self.epochs, self.best = self.epochs + epochs, max([self.best, *accuracies])
        if time.monotonic() - self.sent_at > _SECONDS_BETWEEN_NEWS:
            self.send()

    def send(self) -> None:
        self.pipe.send(Advanced(self.epochs, [self.best] if self.best else []))
        self.epochs, self.sent_at = 0.0, time.monotonic()


def serve(pipe: Connection, device: torch.device, datasets: Datasets) -> None:
    reporter = Reporter(pipe)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the parent answers it
    signal.signal(signal.SIGTERM, lambda *_: setattr(reporter, "stopping", True))
    gc.freeze()  # a collection would touch, and so copy, the pages shared with the parent
    # A new thread gets a new OpenMP pool. The one inherited through a fork would hang.
    threading.Thread(target=_work, args=(reporter, device, datasets), daemon=True).start()
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)  # an orphan would hold its trials' locks against a resume


def _work(reporter: Reporter, device: torch.device, datasets: Datasets) -> None:
    pipe = reporter.pipe
    try:
        pipe.send(_start(device))
        while True:
            done = _train(pipe.recv(), reporter, device, datasets)
            reporter.send()
            pipe.send(done)
    finally:
        os._exit(1)  # so that the parent never waits for a thread that is gone


def _start(device: torch.device) -> Ready:
    if device.type != "cuda":
        return Ready(has_autograd=_has_autograd())
    if problem := gpu_problem(device):
        return Ready(problem=problem)
    torch.cuda.set_device(device)
    return Ready(torch.cuda.mem_get_info(device)[0])


def _has_autograd() -> bool:
    """On a machine with an accelerator, it does not survive a fork once the parent has used it."""
    try:
        torch.ones((), requires_grad=True).backward()
    except RuntimeError:
        return False
    return True


def _train(task: Task, watcher: Watcher, device: torch.device, datasets: Datasets) -> Done:
    try:
        torch.set_num_threads(task.cores)
        records = []
        for trial in task.trials:
            data = make_data(trial, datasets)
            records.append(Record(trial, make_model(trial, data), data, device, task.cores, task.pause_after))
        first = records[0]
        with recording(records, watcher):
            if first.settings.on_stack:
                fit_stack(records, watcher)
            else:
                make_trainer(first, watcher).fit(first.model, first.data, ckpt_path=first.resume_from)
    except (UserError, OSError) as error:
        return Done(str(error))
    except Exception as error:
        return Done(f"{type(error).__name__}: {error}", traceback.format_exc())
    return Done()
