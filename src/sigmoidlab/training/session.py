"""What surrounds a fit on either engine: the folders' locks, the threads, and Lightning's manners."""

import logging
import math
import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from hydra.core.utils import env_override
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from sigmoidlab.errors import UserError
from sigmoidlab.runs.files import locked
from sigmoidlab.runs.folder import check_unused
from sigmoidlab.training.build import layer_counts
from sigmoidlab.training.device import computing
from sigmoidlab.training.record import Record
from sigmoidlab.training.schedules import count_steps
from sigmoidlab.training.watcher import Start, Watcher


@contextmanager
def recording(records: Sequence[Record], watcher: Watcher) -> Iterator[None]:
    """Opens the runs' folders, new or old, and afterwards concludes the runs that have ended."""
    first = records[0]
    start = _start(first)
    watcher.noted(first.data.dataset.notes)
    with ExitStack() as held:
        for record in records:
            held.enter_context(locked(record.run.folder))
            if record.trial.job:
                check_unused(record.run.folder)
                record.run.create(record.trial.job)
            record.open()
            held.push(partial(_close, record))
        watcher.run_started(replace(start, epochs_done=first.progress.epochs))
        held.enter_context(torch.random.fork_rng([first.device] if first.device.type == "cuda" else []))
        with computing(first.threads), quiet_lightning(), hiding_unusable_gpus(first.device):
            with _lightnings_exits_as_usual():
                yield
            for record in records:
                if record.progress.outcome:
                    record.conclude()


def _start(record: Record) -> Start:
    data, settings = record.data, record.settings
    epoch_steps, total = count_steps(settings.trainer, math.ceil(len(data.split.train) / data.batch_size))
    layers, parts = layer_counts(record.model.network), record.facts["samples"]
    return Start(
        record.run.folder,
        settings,
        layers,
        parts,
        record.facts["device"],
        record.threads,
        0,
        math.ceil(total / epoch_steps),
    )


def _close(record: Record, kind: object, error: BaseException | None, traceback: object) -> None:
    # A fault in the code, the user's or ours, keeps its traceback.
    if isinstance(error, Exception) and not isinstance(error, OSError) and not record.run.has_ended:
        record.run.update_results({"status": "failed", "problem": f"{type(error).__name__}: {error}"})
    record.further.close(failed=error is not None or record.progress.outcome == "diverged")


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Its notes repeat what the run prints, and its advice is about loaders.

    A profiler reports through them, though.
    """
    loggers = {
        logger: logger.level for logger in map(logging.getLogger, ("lightning.pytorch", "lightning.fabric"))
    }
    reports = logging.getLogger("lightning.pytorch.profilers")
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    loggers[reports] = reports.level
    reports.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        for logger, level in loggers.items():
            logger.setLevel(level)


def hiding_unusable_gpus(device: torch.device) -> Any:
    """Lightning saves the random state of each GPU that NVML lists.

    With this it asks CUDA, which may not start.
    """
    return env_override({"PYTORCH_NVML_BASED_CUDA_CHECK": "0"} if device.type != "cuda" else {})


@contextmanager
def _lightnings_exits_as_usual() -> Iterator[None]:
    """Lightning answers Ctrl-C by ignoring further ones and exiting, and SIGTERM by exiting with status 0."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as exit:
        if not isinstance(exit.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, on_interrupt)
        raise exit.__context__ from None
    except MisconfigurationException as error:
        raise UserError(f"Lightning refuses the settings: {error}") from None
