"""Inside a worker process: lanes that each take a stack from their pipe, train it, and answer."""

import gc
import multiprocessing
import os
import signal
import threading
import traceback
from contextlib import nullcontext
from multiprocessing.connection import Connection
from typing import NamedTuple

import torch

from sigmoidlab.errors import UserError
from sigmoidlab.runs.folder import Trial
from sigmoidlab.sweep.stacks import Datasets
from sigmoidlab.training.stack import train_stack


class Task(NamedTuple):
    trials: list[Trial]
    pause_after: int | None
    threads: int


class Advanced(NamedTuple):
    epochs: float
    accuracies: list[float]


class Done(NamedTuple):
    problem: str | None = None
    details: str = ""


def serve(pipes: list[Connection], device: torch.device, datasets: Datasets) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the parent answers it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()  # a collection would touch, and so copy, the pages shared with the parent
    # New threads also get a new OpenMP pool. The one inherited through a fork would hang.
    for pipe in pipes:
        threading.Thread(target=_lane, args=(pipe, device, datasets), daemon=True).start()
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)  # an orphan would hold its trials' locks against a resume


def _lane(pipe: Connection, device: torch.device, datasets: Datasets) -> None:
    try:
        # A stream for each lane lets their kernels overlap on the GPU.
        with torch.cuda.stream(torch.cuda.Stream(device)) if device.type == "cuda" else nullcontext():
            while True:
                pipe.send(_train(pipe.recv(), pipe, device, datasets))
    finally:
        os._exit(1)  # so that the parent never waits for a lane that is gone


def _train(task: Task, pipe: Connection, device: torch.device, datasets: Datasets) -> Done:
    try:
        torch.set_num_threads(task.threads)
        dataset = datasets.of(task.trials[0].settings)
        train_stack(task.trials, dataset, device, lambda *news: pipe.send(Advanced(*news)), task.pause_after)
    except (UserError, OSError) as error:
        return Done(str(error))
    except Exception as error:
        return Done(f"{type(error).__name__}: {error}", traceback.format_exc())
    return Done()
