"""Where a run trains: its device, its number type and its CPU threads."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import joblib
import torch

from sigmoidlab.config import settings
from sigmoidlab.errors import UserError

CPU = torch.device("cpu")
# Below either, a second thread gains little in a step, and stalls beside a busy core.
_MANY_PARAMETERS, _LARGE_STEP = 400_000, 75_000_000  # the second is parameters times batch size


def wanted_devices(trainer: settings.Trainer) -> list[torch.device]:
    """Found without starting CUDA, which a sweep leaves to its workers."""
    if trainer.accelerator in ("cpu", "mps"):
        if trainer.devices not in ("auto", 1) or trainer.cuda_graph:
            raise UserError(
                "trainer.devices and trainer.cuda_graph are for CUDA. "
                f"Remove trainer.accelerator={trainer.accelerator}."
            )
        if trainer.accelerator == "mps" and not torch.backends.mps.is_available():
            raise UserError(
                "trainer.accelerator=mps needs Apple's GPU, and there is none. Use trainer.accelerator=cpu."
            )
        return [torch.device(trainer.accelerator)]
    present = torch.cuda.device_count()
    if not present and not insists_on_gpu(trainer):
        return [CPU]
    given = trainer.devices
    indices = given if isinstance(given, tuple) else range(max(1, present) if given == "auto" else given)
    if max(indices) >= present:
        remedy = (
            f"Give trainer.devices=[N] with N below {present}." if present else "Use trainer.accelerator=cpu."
        )
        raise UserError(f"The GPU asked for is not there: torch sees {present} CUDA devices. {remedy}")
    return [torch.device("cuda", index) for index in dict.fromkeys(indices)]


def insists_on_gpu(trainer: settings.Trainer) -> bool:
    return trainer.accelerator in ("gpu", "cuda") or trainer.devices not in ("auto", 1) or trainer.cuda_graph


def choose_device(trainer: settings.Trainer) -> torch.device:
    """For a single run."""
    if trainer.devices not in ("auto", 1) and (isinstance(trainer.devices, int) or len(trainer.devices) > 1):
        raise UserError(
            f"A run uses one device, so trainer.devices={trainer.devices} needs a sweep. Add -m, "
            "or name one, like [2]."
        )
    device = wanted_devices(trainer)[0]
    return without_gpu(trainer, problem) if (problem := gpu_problem(device)) else device


def without_gpu(trainer: settings.Trainer, problem: str) -> torch.device:
    if insists_on_gpu(trainer):
        raise UserError(f"The GPU cannot be used: {problem}\nMend that, or use trainer.accelerator=cpu.")
    print(f"Warning: training on the CPU, since the GPU cannot be used: {problem}", file=sys.stderr)
    return CPU


@cache
def gpu_problem(device: torch.device) -> str | None:
    """Running a kernel finds an old driver, a card too old for this torch, and one that is taken."""
    if device.type == "cuda":
        try:
            torch.zeros(1, device=device).add_(1).item()
        except (RuntimeError, AssertionError) as error:
            return str(error).partition("\n")[0]
    return None


def choose_dtype(trainer: settings.Trainer) -> torch.dtype:
    return torch.float64 if trainer.is_double else torch.float32


def device_name(device: torch.device) -> str:
    return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type


def usable_cores() -> int:
    """joblib knows a container's quota."""
    return min(torch.get_num_threads(), joblib.cpu_count())


def choose_threads(parameters: int, batch_size: int, is_dense: bool, cores: int) -> int:
    is_large = parameters >= _MANY_PARAMETERS and parameters * batch_size >= _LARGE_STEP
    return cores if is_large or not is_dense else 1


@contextmanager
def computing(threads: int) -> Iterator[None]:
    """Also flushes denormals: saturated sigmoids produce numbers near 1e-40, on which CPUs are slow."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)
