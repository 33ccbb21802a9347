"""Where a stack trains: the device, the number type and the CPU's threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from sigmoidlab import settings
from sigmoidlab.errors import UserError

# Below this a step is too short to share: a second thread gains nothing on an idle machine, and
# loses fivefold when it has to wait for a busy core.
_THREADED_FROM_MULTIPLICATIONS = 75_000_000


def choose_device(trainer: settings.Trainer) -> torch.device:
    index = trainer.devices[0] if isinstance(trainer.devices, tuple) else None
    wanted = trainer.accelerator in ("gpu", "cuda") or index is not None or trainer.cuda_graph
    if trainer.accelerator == "cpu":
        if wanted:
            raise UserError(
                "trainer.devices=[N] and trainer.cuda_graph need a GPU. Remove trainer.accelerator=cpu."
            )
        return torch.device("cpu")
    gpus = torch.cuda.device_count()
    if (index or 0) < gpus:
        return torch.device("cuda", index or 0)
    if wanted:
        remedy = f"Give trainer.devices=[N] with N below {gpus}." if gpus else "Use trainer.accelerator=cpu."
        raise UserError(f"The GPU asked for is not there: torch sees {gpus} CUDA devices. {remedy}")
    return torch.device("cpu")


def choose_dtype(trainer: settings.Trainer) -> torch.dtype:
    return torch.float64 if trainer.precision in ("64-true", 64) else torch.float32


def choose_threads(run: settings.Settings, parameters: int) -> int:
    if isinstance(run.trainer.threads, int):
        return run.trainer.threads
    small = parameters * run.data.batch_size < _THREADED_FROM_MULTIPLICATIONS
    return 1 if small and isinstance(run.model, settings.Model) else torch.get_num_threads()


def device_name(device: torch.device) -> str:
    return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "cpu"


@contextmanager
def cpu_tuned(threads: int) -> Iterator[None]:
    """Also flushes denormal numbers, which saturated sigmoids produce and CPUs are slow at."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)
