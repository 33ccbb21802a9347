"""SGD and AdamW as torch.optim defines them, with settings of its own for each trial.

`state` is [1 + buffers, trials, parameters]: the weights, then what the optimizer keeps for each.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sigmoidlab.config import settings

EPSILON = 1e-8
BUFFERS = {"sgd": ("momentum_buffer",), "adamw": ("exp_avg", "exp_avg_sq")}  # by torch.optim's names


class StackOptimizer(ABC):
    def __init__(self, state: Tensor, trials: Sequence[settings.Optimizer], clip: float | None) -> None:
        self.state, self.trials, self.clip = state.unbind(), trials, clip
        self.gradient = state.new_empty(state.shape[1:])
        self.lr = np.array([trial.lr for trial in trials])
        self.weight_decay = np.array([trial.weight_decay for trial in trials])

    @abstractmethod
    def plan(self, steps: np.ndarray, factors: np.ndarray) -> Any:
        """An entry for each of `steps`, which count from 1: what changes with the schedule's `factors`."""

    @abstractmethod
    def step(self, gradients: list[Tensor], planned: Any) -> None: ...

    def flat(self, gradients: list[Tensor]) -> Tensor:
        """In one row for each trial, clipped as by `clip_grad_norm_`."""
        axes = self.gradient.ndim - 1
        g = torch.cat(
            [one if one.ndim == axes + 1 else one.flatten(axes) for one in gradients], -1, out=self.gradient
        )
        if self.clip:
            g.mul_((self.clip / (g.norm(dim=-1, keepdim=True) + 1e-6)).clamp_(max=1))
        return g

    def column(self, values: Any) -> Tensor:
        """[..., trials] as [..., trials, 1] on the device."""
        column = torch.tensor(np.asarray(values), dtype=self.gradient.dtype)
        return (column[..., None] if self.gradient.ndim > 1 else column).to(
            self.gradient.device, non_blocking=True
        )


class SGD(StackOptimizer):
    def __init__(self, state: Tensor, trials: Sequence[settings.Optimizer], clip: float | None) -> None:
        super().__init__(state, trials, clip)
        self.momentum = self.column([trial.momentum for trial in trials])
        self.decay = self.column(self.weight_decay) if self.weight_decay.any() else None

    def plan(self, steps: np.ndarray, factors: np.ndarray) -> Tensor:
        return self.column(factors[:, None] * self.lr)

    def step(self, gradients: list[Tensor], planned: Tensor) -> None:
        (w, v), g, lr = self.state, self.flat(gradients), planned
        if self.decay is not None:
            g.add_(self.decay * w)
        v.mul_(self.momentum).add_(g)
        w.sub_(torch.mul(v, lr, out=g))


class AdamW(StackOptimizer):
    def __init__(self, state: Tensor, trials: Sequence[settings.Optimizer], clip: float | None) -> None:
        super().__init__(state, trials, clip)
        self.beta1, self.beta2 = np.array([trial.betas for trial in trials]).T
        self.weight1, self.weight2 = self.column(1 - self.beta1), self.column(1 - self.beta2)

    def plan(self, steps: np.ndarray, factors: np.ndarray) -> Tensor:
        lr, t = factors[:, None] * self.lr, steps[:, None]
        # Both averages start at zero, and these divisions take that bias out.
        rate, correction = lr / (1 - self.beta1**t), np.sqrt(1 - self.beta2**t)
        return self.column(np.stack([1 - lr * self.weight_decay, rate * correction, EPSILON / rate], 1))

    def step(self, gradients: list[Tensor], planned: Tensor) -> None:
        (w, m, v), g = self.state, self.flat(gradients)
        shrink, rate, epsilon = planned.unbind()
        m.lerp_(g, self.weight1)
        v.lerp_(g.mul_(g), self.weight2)
        spread = torch.addcdiv(epsilon, torch.sqrt(v, out=g), rate, out=g)  # (√v + ε) / rate
        w.mul_(shrink).addcdiv_(m, spread, value=-1)


class FusedAdamW(StackOptimizer):
    """The same update by torch's one-pass kernel, which takes one set of settings at a time.

    On a CPU the passes are what costs. On a GPU it is the calls, so there `AdamW` moves all trials at once.
    """

    def __init__(
        self, state: Tensor, trials: Sequence[settings.Optimizer], clip: float | None, lengths: list[int]
    ) -> None:
        super().__init__(state, trials, clip)
        self.alike: dict[settings.Optimizer, list[list[Tensor]]] = defaultdict(lambda: [[], [], [], []])
        for k, trial in enumerate(trials):
            for rows, tensor in zip(self.alike[trial], (*self.state, self.gradient), strict=True):
                rows.append(tensor[k] if tensor.ndim > 1 else tensor)
        # A large network's gradients are used where they lie, and not copied into a row first.
        self.layers = (
            [list(row.split(lengths)) for row in self.state] if state.ndim == 2 and not clip else None
        )

    def plan(self, steps: np.ndarray, factors: np.ndarray) -> list[tuple[Tensor, float]]:
        return list(zip(torch.tensor(steps, dtype=torch.float32), factors.tolist(), strict=True))

    def step(self, gradients: list[Tensor], planned: tuple[Tensor, float]) -> None:
        step, factor = planned
        if not self.layers:
            self.flat(gradients)
        for trial, rows in self.alike.items():
            w, m, v, g = (*self.layers, [one.reshape(-1) for one in gradients]) if self.layers else rows
            torch._fused_adamw_(
                w, g, m, v, [], [step] * len(w),
                lr=trial.lr * factor, beta1=trial.betas[0], beta2=trial.betas[1], eps=EPSILON,
                weight_decay=trial.weight_decay, amsgrad=False, maximize=False,
            )  # fmt: skip


def make_optimizer(
    state: Tensor, trials: Sequence[settings.Optimizer], clip: float | None, lengths: list[int]
) -> StackOptimizer:
    if trials[0].name == "sgd":
        return SGD(state, trials, clip)
    return FusedAdamW(state, trials, clip, lengths) if state.is_cpu else AdamW(state, trials, clip)
