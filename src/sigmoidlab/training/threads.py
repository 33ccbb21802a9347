"""How many CPU threads a stack uses.

A second thread makes the default network a third faster on an idle machine, and five times slower when it
has to wait for a busy core. Only the clock can tell which holds, but the clock must not change a result.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from sigmoidlab.settings import Settings

_LARGE_STEP = 75_000_000  # parameters times batch size


def thread_counts(settings: Settings, step_size: int) -> tuple[int, int]:
    """The count that defines the result, and one that may stand in for it while it is faster."""
    cores = torch.get_num_threads()
    if isinstance(settings.trainer.threads, int):
        return settings.trainer.threads, settings.trainer.threads
    if not settings.is_dense:
        return cores, cores
    if not settings.optimizer.uses_gradient:  # the probe does not cover these
        return 1, 1
    return (cores, 1) if step_size >= _LARGE_STEP else (1, min(cores, 2))


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    if count != before:
        torch.set_num_threads(count)
    try:
        yield
    finally:
        if count != before:
            torch.set_num_threads(before)


class Pacer:
    """Runs each block with the faster of two thread counts, and now and then tries the other again."""

    def __init__(self, usual: int, other: int, probe: Callable[[], list[Tensor]]) -> None:
        """`other` is used only if `probe` gives the same bits with it."""
        self.faster, self.slower = usual, other
        if other != usual:
            expected = probe()
            with using_threads(other):
                if not all(map(torch.equal, probe(), expected)):
                    self.slower = usual
        self.step_seconds = 0.0
        self.blocks_to_trial = 1.0

    @contextmanager
    def block(self, steps: int) -> Iterator[None]:
        trying = self.blocks_to_trial <= 0
        start = time.perf_counter()
        with using_threads(self.slower if trying else self.faster):
            yield
        seconds = (time.perf_counter() - start) / steps
        if not trying:
            # A count that has suddenly become slow is challenged at once.
            slowed = 0 < 1.5 * self.step_seconds < seconds
            self.blocks_to_trial = 0 if slowed else self.blocks_to_trial - 1
            self.step_seconds = seconds
            return
        if seconds < self.step_seconds:
            self.faster, self.slower = self.slower, self.faster
            seconds, self.step_seconds = self.step_seconds, seconds
        # The worse the loser, the longer its rest: trials cost about a twentieth of the time at most.
        self.blocks_to_trial = 20 * (seconds / self.step_seconds - 0.8)
