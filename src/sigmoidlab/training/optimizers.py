"""AdamW and SGD as torch.optim defines them, with a setting of its own for each trial of a stack."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from sigmoidlab import settings

EPSILON = 1e-8


class StackOptimizer(ABC):
    """Parameters, gradients and state are [trials, rows, columns]; a setting is [trials, 1, 1]."""

    def __init__(self, parameters: list[Tensor], trials: Sequence[settings.Optimizer]) -> None:
        self.parameters = parameters
        self.trials = trials
        self.lr = self._each(trial.lr for trial in trials)
        self.weight_decay = self._each(trial.weight_decay for trial in trials)
        self.state: dict[str, Tensor] = {}

    @abstractmethod
    def step(self, gradients: list[Tensor], factor: Tensor) -> None:
        """Moves each trial at `factor` times its learning rate."""

    def state_of(self, trial: int) -> dict[str, Tensor]:
        return {name: tensor[trial] for name, tensor in self.state.items()}

    def load_state(self, trial: int, state: dict[str, Tensor]) -> None:
        for name, view in self.state_of(trial).items():
            view.copy_(state[name])

    def _each(self, values: Iterable[float]) -> Tensor:
        return self.parameters[0].new_tensor(list(values)).view(-1, 1, 1)

    def _buffers(self, name: str) -> list[Tensor]:
        buffers = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.state |= {f"{name}.{index}": buffer for index, buffer in enumerate(buffers)}
        return buffers


class SGD(StackOptimizer):
    def __init__(self, parameters: list[Tensor], trials: Sequence[settings.Optimizer]) -> None:
        super().__init__(parameters, trials)
        self.momentum = self._each(trial.momentum for trial in trials)
        self.velocities = self._buffers("velocity")
        self.decays = any(trial.weight_decay for trial in trials)

    def step(self, gradients: list[Tensor], factor: Tensor) -> None:
        lr = self.lr * factor
        for w, g, v in zip(self.parameters, gradients, self.velocities, strict=True):
            if self.decays:
                g = g + self.weight_decay * w
            v.mul_(self.momentum).add_(g)
            w.sub_(torch.mul(v, lr, out=g))


class AdamW(StackOptimizer):
    def __init__(self, parameters: list[Tensor], trials: Sequence[settings.Optimizer]) -> None:
        super().__init__(parameters, trials)
        self.beta1, self.beta2 = (self._each(trial.betas[k] for trial in trials) for k in (0, 1))
        self.means, self.squares = self._buffers("mean"), self._buffers("square")
        self.steps = self.state["steps"] = torch.zeros_like(self.lr, dtype=torch.float32)

    def step(self, gradients: list[Tensor], factor: Tensor) -> None:
        self.steps += 1
        lr = self.lr * factor
        shrink = 1 - lr * self.weight_decay
        # Both averages start at zero, and these divisions take that bias out.
        rate = lr / (1 - self.beta1**self.steps)
        correction = (1 - self.beta2**self.steps).sqrt()
        weight1, weight2 = 1 - self.beta1, 1 - self.beta2
        for w, g, m, v in zip(self.parameters, gradients, self.means, self.squares, strict=True):
            m.lerp_(g, weight1)
            v.lerp_(g * g, weight2)
            spread = v.sqrt().div_(correction).add_(EPSILON)
            w.mul_(shrink).addcdiv_(m * rate, spread, value=-1)


class FusedAdamW(AdamW):
    """The same update by torch's one-pass kernel, which takes one trial's settings at a time.

    On a CPU the passes are what costs. On a GPU it is the calls, so there `AdamW` moves all trials at once.
    """

    def __init__(self, parameters: list[Tensor], trials: Sequence[settings.Optimizer]) -> None:
        super().__init__(parameters, trials)
        groups = (self.parameters, self.means, self.squares, [self.steps] * len(parameters))
        self.slices = [[[tensor[t] for tensor in group] for group in groups] for t in range(len(trials))]

    def step(self, gradients: list[Tensor], factor: Tensor) -> None:
        self.steps.add_(1)
        scale = float(factor)
        by_trial = (
            [gradients] if len(self.trials) == 1 else zip(*(g.unbind() for g in gradients), strict=True)
        )
        for trial, (w, m, v, steps), g in zip(self.trials, self.slices, by_trial, strict=True):
            torch._fused_adamw_(
                w, list(g), m, v, [], steps,
                lr=trial.lr * scale, beta1=trial.betas[0], beta2=trial.betas[1], eps=EPSILON,
                weight_decay=trial.weight_decay, amsgrad=False, maximize=False,
            )  # fmt: skip


def make_optimizer(parameters: list[Tensor], trials: Sequence[settings.Optimizer]) -> StackOptimizer:
    if trials[0].name == "sgd":
        return SGD(parameters, trials)
    return (FusedAdamW if parameters[0].is_cpu else AdamW)(parameters, trials)


def clip_(gradients: list[Tensor], limit: float) -> None:
    """Scales each trial's gradient down to the norm `limit`, as `clip_grad_norm_` does."""
    norm = torch.stack([g.square().sum((1, 2), keepdim=True) for g in gradients]).sum(0).sqrt()
    scale = (limit / (norm + 1e-6)).clamp(max=1)
    for g in gradients:
        g.mul_(scale)


def rate_factor(schedule: settings.Schedule, step: int, total: int) -> float:
    """The share of the learning rate that `step`, counted from 0, uses in a run of `total` steps."""
    warmup = int(schedule.warmup * total)
    if step < warmup:
        return (step + 1) / warmup
    done = (step - warmup) / (total - warmup)
    return {"constant": 1.0, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}[schedule.name]
