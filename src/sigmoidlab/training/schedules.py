"""How the learning rate rises and falls over a run."""

import math
import warnings
from typing import Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from sigmoidlab.config import settings
from sigmoidlab.errors import UserError


def rate_factor(shape: str, warmup: float, step: int, total: float) -> float:
    """The share of the rate that `step`, counted from 0, uses in a run of `total` steps."""
    if not 0 < total < math.inf:  # the run has no known end
        return 1.0
    rising = int(warmup * total)
    if step < rising:
        return (step + 1) / rising
    done = min(1, (step - rising) / (total - rising))
    return {"constant": 1.0, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}[shape]


class WarmupDecay(LRScheduler):
    """Rises over the first `warmup` of all steps, and then falls to zero, unless its `shape` is constant."""

    def __init__(
        self, optimizer: Optimizer, total_steps: float, shape: str = "linear", warmup: float = 0.05
    ) -> None:
        self.total_steps, self.shape, self.warmup = total_steps, shape, warmup
        super().__init__(optimizer)

    def get_lr(self) -> list[float]:  # type: ignore[override]
        groups = self.optimizer.param_groups
        for group, own in zip(groups, self.get_last_lr() if self.last_epoch > 0 else (), strict=False):
            if group["lr"] != own:  # a callback, such as LearningRateFinder, has chosen another rate
                group["initial_lr"] = group["lr"]
        factor = rate_factor(self.shape, self.warmup, self.last_epoch, self.total_steps)
        return [group.setdefault("initial_lr", group["lr"]) * factor for group in groups]

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """A fit that goes on for more epochs keeps its own end: at the stored one, the rate is 0."""
        super().load_state_dict(
            state_dict | {"total_steps": self.total_steps, "last_epoch": state_dict["last_epoch"] - 1}
        )
        with warnings.catch_warnings(action="ignore"):  # that no optimizer step came before
            self.step()


def count_steps(trainer: settings.Trainer, batches: int) -> tuple[int, int]:
    """The steps in one epoch and in the whole run, as Lightning counts them."""
    limit = trainer.limit_train_batches
    epoch_steps = min(batches, limit) if isinstance(limit, int) else int(batches * limit)
    if epoch_steps == 0:
        raise UserError(f"trainer.limit_train_batches={limit} leaves none of {batches} batches. Raise it.")
    ends = (epoch_steps * trainer.max_epochs, trainer.max_steps)
    return epoch_steps, min((end for end in ends if end > 0), default=0)
