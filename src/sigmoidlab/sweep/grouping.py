"""Which trials train together."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from sigmoidlab.config import settings
from sigmoidlab.config.keys import flatten
from sigmoidlab.data.datamodule import DataModule
from sigmoidlab.data.dataset import SCORED_AT_ONCE
from sigmoidlab.runs.folder import Trial
from sigmoidlab.stack.feed import block_steps
from sigmoidlab.training.device import choose_dtype
from sigmoidlab.training.fit import Datasets, make_data

# Settings that have a value of their own for each trial of a stack.
_PER_TRIAL = {
    "seed",
    "test",
    "name",
    "data.fold",
    "data.augment",
    "data.upstrokes",
    "optimizer.lr",
    "optimizer.weight_decay",
    "optimizer.momentum",
    "optimizer.betas",
    "early_stopping.patience",
}
TALLEST = 256  # each trial holds a lock, which is an open file


@dataclass(frozen=True)
class Group:
    trials: list[Trial]
    work: float  # multiplications in one trial's forward passes; it orders stacks and balances workers
    bytes_each: int

    def split(self, height: int) -> list["Group"]:
        """Into stacks of at most `height`, as even as they can be."""
        count = math.ceil(len(self.trials) / height)
        cuts = [len(self.trials) * k // count for k in range(count + 1)]
        return [replace(self, trials=self.trials[start:end]) for start, end in pairwise(cuts)]


def group(trials: Sequence[Trial], datasets: Datasets) -> list[Group]:
    """The tallest stacks that the settings allow. A trial for the plain engine is a group of its own."""
    groups: dict[object, list[Trial]] = defaultdict(list)
    for trial in trials:
        chosen, dataset = trial.settings, datasets.of(trial)
        shared = repr([item for item in flatten(chosen.config) if item[0] not in _PER_TRIAL])
        # Gradient-free optimizers use the trial axis themselves.
        stacks = chosen.on_stack and chosen.uses_gradient
        samples = tuple(map(len, dataset.split(chosen.data.fold, chosen.data.folds)))
        groups[(shared, samples) if stacks else trial.run].append(trial)
    return [_measured(members, make_data(members[0], datasets)) for members in groups.values()]


def fit_to(stacks: list[Group], budget: float, tallest: int, workers: int) -> list[Group]:
    """Cuts stacks to `budget` bytes and to one worker's share of all work. The longest come first."""
    share = sum(stack.work * len(stack.trials) for stack in stacks) / workers
    fitted = [
        part
        for stack in stacks
        for part in stack.split(
            max(1, min(tallest, int(budget / stack.bytes_each), math.ceil(share / stack.work)))
        )
    ]
    return sorted(fitted, key=lambda stack: -stack.work * len(stack.trials))


def _measured(trials: list[Trial], data: DataModule) -> Group:
    shared, features = trials[0].settings, math.prod(data.shape)
    hidden = shared.model.hidden if isinstance(shared.model, settings.Model) else ()
    outputs = features if "code" in shared.config["model"] else len(data.classes)
    sizes = [features, *([hidden] * 2 if isinstance(hidden, int) else hidden), outputs]
    weights = sum(inputs * units for inputs, units in pairwise(sizes))
    # The weights with their gradient, two averages, a copy of those and the best; each layer's A and δ;
    # a block's logits; and its inputs, unless the trials share them.
    block = data.batch_size * block_steps(data.batch_size, features)
    own_inputs = len({(trial.settings.seed, trial.settings.data) for trial in trials}) > 1
    at_once = max(data.batch_size, min(SCORED_AT_ONCE, len(data.split.val)))
    numbers = 8 * weights + 2 * at_once * sum(sizes[1:]) + block * (outputs + 2 * own_inputs * features)
    work = weights * len(data.split.train) * abs(shared.trainer.max_epochs)
    return Group(trials, work, numbers * choose_dtype(shared.trainer).itemsize)
