"""A stack's trials on the device: their weights, their optimizers' state, and each one's best weights."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sigmoidlab.config import settings
from sigmoidlab.data.batches import derived_seed
from sigmoidlab.data.scaling import PIXELS
from sigmoidlab.models.dense import DenseNetwork
from sigmoidlab.stack.feed import Block, Feed
from sigmoidlab.stack.lane import Lane
from sigmoidlab.stack.network import StackedNetwork
from sigmoidlab.stack.optimizers import BUFFERS
from sigmoidlab.stack.scores import Validation
from sigmoidlab.training.record import Record, Weights
from sigmoidlab.training.schedules import count_steps, rate_factor
from sigmoidlab.training.tasks import CLASSIFICATION

_LANE_PARAMETERS = 220_000  # on a CPU; with more, sharing calls gains less than leaving the cache costs
_CACHE_LINE = 16  # numbers. A row that begins in the middle of one is much slower to read
_SPARSE_BELOW = 0.25  # the share of inputs that are not zero


class Report(NamedTuple):
    """An epoch's figures on the host, each with a row for each trial."""

    tallies: np.ndarray  # [trials, steps, tallied]
    val: np.ndarray | None  # [trials, scores]
    inside: dict[str, np.ndarray]


class Stack:
    def __init__(
        self, records: Sequence[Record], state: Tensor | None = None, best: Tensor | None = None
    ) -> None:
        """Without `state`, the trials start from their networks or from their checkpoints."""
        self.records, first = records, records[0]
        self.shared = first.settings  # speaks for the settings in which stack-mates cannot differ
        network, self.optimizers = first.model.network, [_optimizer(record) for record in records]
        assert isinstance(network, DenseNetwork)
        self.buffers = BUFFERS.get(self.optimizers[0].name, ())
        count = sum(parameter.numel() for parameter in network.parameters())
        self.layout = StackedNetwork(
            torch.empty(0, count), network.sizes, network.activation, _is_sparse(first)
        )

        # [1 + buffers, trials, parameters]
        self.state = self._gathered().to(first.device) if state is None else state
        self.best = torch.empty_like(self.state[0]) if best is None else best
        self.settled = self.state.clone()  # as it was after the last whole epoch

        places: Iterable[int | slice] = [slice(None)]
        if first.device.type == "cpu" and self.shared.uses_gradient:
            height, starts = _LANE_PARAMETERS // count, range(len(records))
            places = [slice(start, start + height) for start in starts[::height]] if height > 1 else starts
        shared = self.layout, self.optimizers, self.shared.trainer, first.model.task, first.model.loss
        self.lanes = [Lane(place, self.state, *shared) for place in places]
        self.feed = Feed(
            [r.data for r in records], first.model.task, network.outputs, self.layout.sparse, self.state
        )
        self.validation = Validation(self.feed, first.model.loss)
        batches = math.ceil(len(first.data.split.train) / first.data.batch_size)
        self.epoch_steps, self.total_steps = count_steps(self.shared.trainer, batches)

    @property
    def passes(self) -> int:
        """Forward, for each sample."""
        return self.lanes[0].search.passes if self.lanes[0].search else 1

    def factors(self, steps: Iterable[int]) -> np.ndarray:
        schedule = self.shared.schedule
        assert isinstance(schedule, settings.Schedule)
        return np.array(
            [rate_factor(schedule.name, schedule.warmup, step, self.total_steps) for step in steps]
        )

    def train(self, block: Block) -> Tensor:
        """Gives each step's tally: [steps, trials, tallied]."""
        epoch, within = divmod(block.first_step, self.epoch_steps)
        if (search := self.lanes[0].search) and not within:
            search.generator.manual_seed(derived_seed(self.shared.seed, epoch, 2))
        factors = self.factors(range(block.first_step, block.first_step + len(block.x)))
        return torch.cat([lane.train(block, factors) for lane in self.lanes], 1)

    def validate(self) -> Tensor:
        return self.validation(lambda x: torch.cat([lane.logits(x) for lane in self.lanes]))

    def validate_with(self, parameters: Tensor) -> Tensor:
        own = self.state[0].clone()
        self.state[0] = parameters
        scores = self.validate()
        self.state[0] = own
        return scores

    def measure(self, tallies: list[Tensor], first: Block, validates: bool) -> dict[str, Tensor]:
        """What an epoch reports, still on the device: [trials, any] by name."""
        inside = [lane.look_inside(first) for lane in self.lanes]
        measures = {tag: torch.cat([own[tag] for own in inside])[:, None] for tag in inside[0]}
        measures["tallies"] = torch.cat(tallies).transpose(0, 1).flatten(1)
        return measures | ({"val": self.validate()} if validates else {})

    def report(self, measures: dict[str, Tensor]) -> Report:
        """In one copy to the host."""
        whole = torch.cat([values.double() for values in measures.values()], 1).cpu().numpy()
        ends = np.cumsum([0, *(values.shape[1] for values in measures.values())])
        named = {
            name: whole[:, start:end] for name, (start, end) in zip(measures, pairwise(ends), strict=True)
        }
        tallies = named.pop("tallies").reshape(len(whole), -1, len(self.feed.task.tallied))
        return Report(tallies, named.pop("val", None), named)

    def settle(self, improved: list[bool]) -> None:
        """At an epoch's end, keeps its state for saving, and the weights of the trials that have improved."""
        self.settled.copy_(self.state)
        mask = torch.tensor(improved).to(self.state.device, non_blocking=True)
        torch.where(mask[:, None], self.state[0], self.best, out=self.best)

    def save(self, chosen: Sequence[int]) -> None:
        """Writes those trials as they were when last settled."""
        rows = torch.tensor(chosen).to(self.state.device)
        settled, best = self.settled[:, rows].cpu(), self.best[rows].cpu()
        for k, record in enumerate(self.records[trial] for trial in chosen):
            step = {"step": torch.tensor(float(record.progress.steps))} if "exp_avg" in self.buffers else {}
            buffers = zip(*map(self._tensors, settled[1:, k]), strict=True)
            state = {n: step | dict(zip(self.buffers, own, strict=True)) for n, own in enumerate(buffers)}
            best_weights = None if record.best_is_saved else self._weights(record, best[k])
            record.save(self._weights(record, settled[0, k]), best_weights, {"optimizer": {"state": state}})

    def only(self, kept: Sequence[int]) -> "Stack":
        rows = torch.tensor(kept).to(self.state.device)
        return Stack([self.records[k] for k in kept], self.state[:, rows].contiguous(), self.best[rows])

    def _gathered(self) -> Tensor:
        first = next(self.records[0].model.parameters())
        width = math.ceil(sum(self.layout.lengths) / _CACHE_LINE) * _CACHE_LINE
        state = torch.zeros(1 + len(self.buffers), len(self.records), width, dtype=first.dtype)
        for k, record in enumerate(self.records):
            weights = record.resumed["state_dict"] if record.resumed else record.model.network.state_dict()
            stored = record.resumed["optimizer"].get("state", {}) if record.resumed else {}
            for view, tensor in zip(self.layout.unflatten(state[0, k]), weights.values(), strict=True):
                view.copy_(tensor)
            for name, row in zip(self.buffers, state[1:, k], strict=True):
                for n, view in enumerate(self.layout.unflatten(row)):
                    if (tensor := stored.get(n, {}).get(name)) is not None:
                        view.copy_(tensor.reshape(view.shape))
        return state

    def _tensors(self, row: Tensor) -> list[Tensor]:
        """Copies, since saving a view would store the whole stack that it looks into."""
        return [view.clone(memory_format=torch.contiguous_format) for view in self.layout.unflatten(row)]

    def _weights(self, record: Record, row: Tensor) -> Weights:
        return dict(zip(record.model.network.state_dict(), self._tensors(row), strict=True))


def _optimizer(record: Record) -> settings.Optimizer:
    assert isinstance(record.settings.optimizer, settings.Optimizer)
    return record.settings.optimizer


def _is_sparse(record: Record) -> bool:
    """Decided by the trial alone, never by its stack-mates, since the two kernels round differently."""
    data, network = record.data, record.model.network
    assert isinstance(network, DenseNetwork)
    # Narrow layers do better side by side in one dense product.
    pays = 2 * record.facts["parameters"] > _LANE_PARAMETERS
    keeps_zeros = data.scaling is PIXELS and not data.settings.augment
    descends = record.settings.uses_gradient and record.model.task is CLASSIFICATION
    if not (pays and keeps_zeros and descends and record.device.type == "cpu"):
        return False
    some = data.dataset.samples[:: max(1, len(data.dataset.labels) // 200)]
    return bool(np.count_nonzero(some) < _SPARSE_BELOW * some.size)
