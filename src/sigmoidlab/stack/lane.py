"""Trials that take their steps together: all of a stack on a GPU, and as many as fit the cache on a CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sigmoidlab.config import settings
from sigmoidlab.models.activations import ACTIVATIONS
from sigmoidlab.models.losses import Loss
from sigmoidlab.stack.feed import Block
from sigmoidlab.stack.gradient_free import GRADIENT_FREE, GradientFree
from sigmoidlab.stack.graphs import Graphs
from sigmoidlab.stack.kernels import cost
from sigmoidlab.stack.network import StackedNetwork
from sigmoidlab.stack.optimizers import make_optimizer
from sigmoidlab.training.tasks import Task


class Lane:
    def __init__(
        self,
        place: int | slice,
        state: Tensor,
        layout: StackedNetwork,
        optimizers: Sequence[settings.Optimizer],
        trainer: settings.Trainer,
        task: Task,
        loss: Loss,
    ) -> None:
        """`place` picks its trials from the stack's `state`. A number leaves no trial axis."""
        self.place, self.task, self.loss = place, task, loss
        self.trials = place if isinstance(place, slice) else slice(place, place + 1)
        own, chosen = state[:, place, : sum(layout.lengths)], optimizers[self.trials]
        self.network = StackedNetwork(own[0], layout.sizes, layout.activation, layout.sparse)
        self.graphs = Graphs(own) if trainer.cuda_graph else None
        self.search: GradientFree | None = None
        if chosen[0].uses_gradient:
            self.optimizer = make_optimizer(own, chosen, trainer.gradient_clip_val, layout.lengths)
        else:
            self.search = GRADIENT_FREE[chosen[0].name](self.network, chosen[0])

    def train(self, block: Block, factors: np.ndarray) -> Tensor:
        """Gives each step's tally: [steps, trials, tallied]. Nothing here waits for the device."""
        steps = block.first_step + 1 + np.arange(len(factors))
        plan = factors if self.search else self.optimizer.plan(steps, factors)
        x, y, labels = (self.own(values, axis=1) for values in (block.x, block.y, block.labels))
        if self.graphs:
            return self.graphs.replay(self._steps, x, y, labels, plan)  # type: ignore[arg-type]
        return self._steps(x, y, labels, plan)

    def _steps(self, inputs: Any, targets: Tensor, labels: Tensor, plan: Any) -> Tensor:
        if isinstance(inputs, Tensor) and not inputs.is_cpu:  # once for the block, and not in each product
            inputs = inputs.expand(-1, len(self.network.parameters), -1, -1)
        logits = torch.stack(list(map(self.step, inputs, targets, plan)))
        tallies = self.task.tally(cost(self.loss, logits, targets), logits, labels)
        return tallies.view(len(logits), -1, tallies.shape[-1])

    def step(self, x: Any, y: Tensor, planned: Any) -> Tensor:
        if self.search:
            return self.search.step(x, y, self.loss, planned)
        logits, gradients = self.network.backpropagate(x, y, self.loss.name)
        self.optimizer.step(self.network.as_stored(gradients), planned)
        return logits

    def logits(self, x: Tensor) -> Tensor:
        """[trials, samples, outputs], of `x` [streams, samples, features]."""
        z = self.network.feed_forward(self.own(x))[1]
        return z.view(-1, *z.shape[-2:])

    def look_inside(self, block: Block) -> dict[str, Tensor]:
        """As the plain engine's `look_inside`, with a value for each trial."""
        x, y = (self.own(values, axis=1)[0] for values in (block.x, block.y))
        hidden, logits = self.network.feed_forward(x)
        saturated = [ACTIVATIONS[self.network.activation].is_saturated(a) for a in hidden]
        if self.loss.output_function == "sigmoid":
            saturated.append(ACTIVATIONS["sigmoid"].is_saturated(logits.sigmoid()))
        gradients = self.network.backpropagate(x, y, self.loss.name)[1][::2]
        values = {
            f"saturated/layer{k}": units.to(y.dtype).mean((-2, -1)) for k, units in enumerate(saturated, 1)
        }
        values |= {f"gradient_norm/layer{k}": g.norm(dim=(-2, -1)) for k, g in enumerate(gradients, 1)}
        return {tag: value.view(-1) for tag, value in values.items()}

    def own(self, values: Any, axis: int = 0) -> Any:
        """This lane's streams."""
        if isinstance(values, list):  # sparse inputs, which only lanes of one trial get
            return [streams[self.trials.start % len(streams)] for streams in values]
        is_shared = values.shape[axis] == 1
        if isinstance(self.place, int):
            return values.select(axis, 0 if is_shared else self.place)
        return values if is_shared else values[(slice(None),) * axis + (self.place,)]
