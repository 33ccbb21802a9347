"""A stack's minibatches, prepared a block at a time. They are the DataModules' own.

Trials that see the same inputs share a stream. A stack has one stream, or one for each trial.
"""

import math
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sigmoidlab.data.batches import Epoch, Resident
from sigmoidlab.data.datamodule import DataModule
from sigmoidlab.data.scaling import PIXELS, Scaling
from sigmoidlab.stack.kernels import Sparse, compress
from sigmoidlab.training.tasks import Task, one_hot

_BLOCK_VALUES = 1_700_000  # of one stream: 16 of MNIST's batches, which a CPU's cache still holds
_LONGEST_BLOCK = 64  # steps


class Block(NamedTuple):
    """Minibatches of one size."""

    first_step: int  # from 0, since the run began
    x: Tensor | list[list[Sparse]]  # [steps, streams, samples, features]
    y: Tensor  # [steps, streams, samples, outputs]
    labels: Tensor  # [steps, streams, samples]


def block_steps(batch_size: int, features: int) -> int:
    return max(1, min(_LONGEST_BLOCK, _BLOCK_VALUES // (batch_size * features)))


class Feed:
    def __init__(
        self, trials: Sequence[DataModule], task: Task, outputs: int, sparse: bool, like: Tensor
    ) -> None:
        """`like` gives the device and the number type."""
        are_alike = len({(data.seed, data.settings) for data in trials}) == 1
        self.streams, self.first = trials[:1] if are_alike else trials, trials[0]
        self.task, self.outputs, self.sparse, self.device = task, outputs, sparse, like.device
        # Trials of one fold share their validation samples and their scaling.
        self.folds = trials if len({data.settings.fold for data in trials}) > 1 else trials[:1]
        scaling = self.first.scaling
        if scaling is not PIXELS:
            parts = zip(*(data.scaling for data in self.folds), strict=True)
            scaling = Scaling(*(np.stack(own)[:, None] for own in parts if own[0] is not None))
        upstrokes = any(data.settings.upstrokes for data in trials)
        self.resident = Resident(self.first.dataset, scaling, like.device, like.dtype, upstrokes)
        strengths = [data.settings.augment for data in self.streams]
        self.distorts = any(strengths)
        is_mixed = self.distorts and not all(strengths)
        self.spared = (torch.tensor(strengths) == 0).view(-1, 1, 1).to(like.device) if is_mixed else None

    def blocks(
        self, first_epoch: int, epoch_steps: int, total_steps: int, ahead: bool
    ) -> Generator[Block, None, None]:
        """To the end of the run. If `ahead`, another thread prepares each while the one before is in use."""
        blocks = (
            block
            for number in range(first_epoch, math.ceil(total_steps / epoch_steps))
            for block in self.epoch_blocks(
                [data.epoch(number, number * epoch_steps / total_steps) for data in self.streams],
                range(number * epoch_steps, min((number + 1) * epoch_steps, total_steps)),
            )
        )
        if not ahead:
            yield from blocks
            return
        with ThreadPoolExecutor(1) as helper:
            coming = helper.submit(next, blocks, None)
            while block := coming.result():
                coming = helper.submit(next, blocks, None)
                yield block

    def epoch_blocks(self, epochs: list[Epoch], steps: range) -> Iterator[Block]:
        size = self.first.batch_size
        order = torch.stack([epoch.rows[: len(steps) * size] for epoch in epochs]).to(
            self.device, non_blocking=True
        )
        whole = order.shape[1] // size * size
        length = size * block_steps(size, math.prod(self.first.shape))
        step = steps.start
        for rows in (*order[:, :whole].split(length, 1), order[:, whole:]):
            if samples := rows.shape[1]:
                count = math.ceil(samples / size)
                draws = torch.stack([epoch.draws(samples) for epoch in epochs]) if self.distorts else None
                yield self._block(
                    step, _by_step(rows, count), None if draws is None else _by_step(draws, count)
                )
                step += count

    def _block(self, first_step: int, rows: Tensor, draws: Tensor | None) -> Block:
        if self.sparse:  # straight from the bytes
            pixels, labels = self.resident.raw(rows)
            matrices, each = compress(pixels.flatten(0, 1), self.resident.scaling.scale), len(self.streams)
            y = one_hot(labels, self.outputs, self.resident.dtype)
            return Block(
                first_step, [matrices[k : k + each] for k in range(0, len(matrices), each)], y, labels
            )
        x, labels = self.resident.look_up(rows, draws)
        if self.spared is not None:  # exactly as they would be without stack-mates
            x = torch.where(self.spared, self.resident.look_up(rows)[0], x)
        return Block(first_step, x, self.task.targets(x, labels, self.outputs), labels)


def _by_step(values: Tensor, steps: int) -> Tensor:
    """From [streams, samples, ...] to [steps, streams, samples of a step, ...]."""
    return values.unflatten(1, (steps, -1)).transpose(0, 1).contiguous()
