"""The stack's training loop. A single run is a stack of one."""

import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from sigmoidlab.errors import Stopped, UserError
from sigmoidlab.models.dense import DenseNetwork
from sigmoidlab.runs.scores import Scores
from sigmoidlab.stack.feed import Block
from sigmoidlab.stack.network import StackedNetwork
from sigmoidlab.stack.trials import Report, Stack
from sigmoidlab.training.record import Record, Trained
from sigmoidlab.training.watcher import Watcher

# Between two saves: long enough that writing stays a small share, short enough that a kill loses little.
_SECONDS_EACH, _MOST_SECONDS = 0.5, 6.0
_USUAL_PARAMETERS = 120_000


@torch.inference_mode()
def fit_stack(records: Sequence[Record], watcher: Watcher) -> None:
    """Trains open records until they end or pause.

    A kill can leave them epochs apart, and so in several stacks.
    """
    _check_is_the_network(records[0].model.network)
    running = sorted((record for record in records if record.is_running), key=lambda r: r.progress.epochs)
    for _, group in groupby(running, lambda record: record.progress.epochs):
        Loop(Stack(list(group)), watcher).run()


class Loop:
    def __init__(self, stack: Stack, watcher: Watcher) -> None:
        self.stack, self.watcher = stack, watcher
        self.saved_at, self.is_saved = time.monotonic(), True
        self.interval = _SECONDS_EACH * len(stack.records) * max(1, stack.state.shape[2] / _USUAL_PARAMETERS)

    def run(self) -> None:
        try:
            while running := self._train_until_one_ends():
                self.stack = self.stack.only(running)
        except (Stopped, KeyboardInterrupt):
            if not self.is_saved:
                self._save(range(len(self.stack.records)))
            raise

    def _save(self, chosen: Sequence[int]) -> None:
        with _uninterrupted():
            self.stack.save(chosen)
            if len(chosen) == len(self.stack.records):
                self.saved_at, self.is_saved = time.monotonic(), True

    def _train_until_one_ends(self) -> list[int]:
        """Gives the trials that go on."""
        stack = self.stack
        first_epoch = stack.records[0].progress.epochs
        ahead = stack.records[0].has_spare_core and stack.state.is_cpu  # a GPU runs behind the host anyway
        with closing(stack.feed.blocks(first_epoch, stack.epoch_steps, stack.total_steps, ahead)) as blocks:
            while all(record.is_running for record in stack.records):
                began = time.monotonic()
                self._epoch(blocks)
                ended = [k for k, record in enumerate(stack.records) if not record.is_running]
                after_the_next_epoch = 2 * time.monotonic() - began
                is_due = after_the_next_epoch - self.saved_at > min(self.interval, _MOST_SECONDS)
                if is_due or ended:
                    self._save(range(len(stack.records)) if is_due else ended)
        return [k for k, record in enumerate(stack.records) if record.is_running]

    def _epoch(self, blocks: Iterator[Block]) -> None:
        stack, first = self.stack, self.stack.records[0]
        number = first.progress.epochs + 1
        steps = range((number - 1) * stack.epoch_steps, min(number * stack.epoch_steps, stack.total_steps))
        pauses = number == first.pause_after
        tallies: list[Tensor] = []
        samples: list[int] = []
        total, summed = torch.zeros_like(stack.state[0]) if pauses else None, 0
        while len(samples) < len(steps):
            block = next(blocks)
            if not samples:
                first_block = block
            tallies.append(stack.train(block))
            samples += [block.y.shape[2]] * len(block.x)
            if total is not None and 2 * len(samples) > len(steps):
                total += stack.state[0]
                summed += 1
            self.watcher.advanced(len(stack.records) * len(block.x) / len(steps))

        validates = steps.stop == stack.total_steps or not number % (
            stack.shared.trainer.check_val_every_n_epoch or 1
        )
        report = stack.report(stack.measure(tallies, first_block, validates))
        forecasts = None if total is None else stack.validate_with(total / summed).cpu().numpy()
        with _uninterrupted():
            self._record(report, steps, np.array(samples), forecasts)
        if report.val is not None and stack.feed.task.scores[0] == "accuracy":
            self.watcher.advanced(0, report.val[:, 0].tolist())

    def _record(
        self, report: Report, steps: range, samples: np.ndarray, forecasts: np.ndarray | None
    ) -> None:
        stack = self.stack
        factors, taken = stack.factors(steps), range(steps.start + 1, steps.stop + 1)
        improved = []
        for k, record in enumerate(stack.records):
            val = None if report.val is None else self._named(report.val[k])
            improved.append(val is not None and record.consider(val))
            trained = Trained(
                taken, samples, factors * stack.optimizers[k].rate, report.tallies[k], stack.passes
            )
            record.end_epoch(trained, val, {tag: values[k, 0] for tag, values in report.inside.items()})
            if steps.stop == stack.total_steps:
                record.progress.outcome = record.progress.outcome or "finished"
            if forecasts is not None and (forecast := self._named(forecasts[k]))["loss"] is not None:
                record.progress.forecast = {"epoch": record.progress.epochs} | forecast
        stack.settle(improved)
        self.is_saved = False

    def _named(self, scores: np.ndarray) -> Scores:
        named = zip(self.stack.feed.task.scores, scores.tolist(), strict=True)
        return {name: value if math.isfinite(value) else None for name, value in named}


def _check_is_the_network(network: torch.nn.Module) -> None:
    """The stack never calls the module, so it would miss an edit to mlp.py."""
    assert isinstance(network, DenseNetwork)
    row = parameters_to_vector(network.parameters()).cpu()
    x = torch.linspace(-1, 1, 2 * network.sizes[0], dtype=row.dtype).view(2, -1)
    stacked = StackedNetwork(row, network.sizes, network.activation)
    is_alike = sum(stacked.lengths) == len(row) and torch.allclose(
        stacked.feed_forward(x)[1], network(x), 1e-3, 1e-3
    )
    if not is_alike and network.activation != "step":  # rounding may flip a step
        raise UserError(
            f"{type(network).__name__} is not the dense network that the stack knows. Add engine=plain."
        )


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds back Ctrl-C and SIGTERM, so that they never find some trials an epoch ahead of their weights."""
    if threading.current_thread() is not threading.main_thread():  # signals do not come here
        yield
        return
    held: list[int] = []
    handlers = {
        n: signal.signal(n, lambda number, _: held.append(number)) for n in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if held:
        signal.raise_signal(held[0])
