"""Where a stack trains: the device and the number type."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from sigmoidlab import settings
from sigmoidlab.errors import UserError


def choose_device(trainer: settings.Trainer) -> torch.device:
    index = trainer.devices[0] if isinstance(trainer.devices, tuple) else None
    wanted = trainer.accelerator in ("gpu", "cuda") or index is not None or trainer.cuda_graph
    if trainer.accelerator == "cpu":
        if wanted:
            raise UserError(
                "trainer.devices=[N] and trainer.cuda_graph need a GPU. Remove trainer.accelerator=cpu."
            )
        return torch.device("cpu")
    gpus = usable_gpus()
    if (index or 0) < gpus:
        return torch.device("cuda", index or 0)
    if wanted:
        remedy = f"Give trainer.devices=[N] with N below {gpus}." if gpus else "Use trainer.accelerator=cpu."
        raise UserError(f"The GPU asked for is not there: torch can use {gpus} CUDA devices. {remedy}")
    return torch.device("cpu")


@cache
def usable_gpus() -> int:
    """Under Lightning, torch counts GPUs without asking whether its CUDA can run on their driver."""
    if torch.cuda.device_count():
        try:
            torch.cuda.init()
        except RuntimeError as error:
            print(f"Warning: the GPU cannot be used. {str(error).splitlines()[0]}", file=sys.stderr)
            return 0
    return torch.cuda.device_count()


def choose_dtype(trainer: settings.Trainer) -> torch.dtype:
    return torch.float64 if trainer.is_double else torch.float32


def device_name(device: torch.device) -> str:
    return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "cpu"


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Saturated sigmoids produce numbers near 1e-40, on which CPUs are slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
