"""Which trials train together."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from sigmoidlab import settings
from sigmoidlab.data.dataset import Dataset
from sigmoidlab.data.sources import load_dataset
from sigmoidlab.runs.folder import Trial
from sigmoidlab.training.device import choose_dtype

# Settings that have a value of their own for each trial of a stack.
_PER_TRIAL = {
    "seed",
    "test",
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


class Datasets(dict[settings.Data, Dataset]):
    """Loads each dataset once. Forked workers inherit what is loaded."""

    def of(self, run: settings.Settings) -> Dataset:
        source = replace(run.data, batch_size=1, fold=None, augment=0, upstrokes=0)
        if source not in self:
            self[source] = load_dataset(source)
        return self[source]


@dataclass(frozen=True)
class Stack:
    trials: list[Trial]
    work: float  # multiplications in one trial's forward passes; it orders stacks and balances workers
    bytes_each: int

    def split(self, height: int) -> list["Stack"]:
        """Into stacks of at most `height`, as even as they can be."""
        count = math.ceil(len(self.trials) / height)
        cuts = [len(self.trials) * k // count for k in range(count + 1)]
        return [replace(self, trials=self.trials[start:end]) for start, end in pairwise(cuts)]


def group(trials: Sequence[Trial], datasets: Datasets) -> list[Stack]:
    """The tallest stacks that the settings allow."""
    groups: dict[object, list[Trial]] = defaultdict(list)
    sizes = {}
    for trial in trials:
        data, dataset = trial.settings.data, datasets.of(trial.settings)
        if (split := (dataset, data.fold, data.folds)) not in sizes:
            sizes[split] = len(dataset.split(data.fold, data.folds).train)
        shared = [item for item in settings.flatten(trial.settings.config) if item[0] not in _PER_TRIAL]
        alone = not trial.settings.stacks
        groups[trial.run if alone else (repr(shared), sizes[split])].append(trial)
    return [_measured(members, datasets.of(members[0].settings)) for members in groups.values()]


def fit_to(stacks: list[Stack], budget: float, tallest: int, workers: int) -> list[Stack]:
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


def _measured(trials: list[Trial], dataset: Dataset) -> Stack:
    shared = trials[0].settings
    hidden = shared.model.hidden_sizes if isinstance(shared.model, settings.Model) else ()
    sizes = [
        math.prod(dataset.shape),
        *hidden,
        math.prod(dataset.shape) if shared.reconstructs else len(dataset.classes),
    ]
    weights = sum(inputs * outputs for inputs, outputs in pairwise(sizes))
    # Weights, gradients and two averages; each layer's A and δ; and the inputs, unless the trials share them.
    own_inputs = len({(trial.settings.seed, trial.settings.data) for trial in trials}) > 1
    numbers = 4 * weights + shared.data.batch_size_for(len(dataset.labels)) * (
        2 * sum(sizes[1:]) + own_inputs * sizes[0]
    )
    work = weights * len(dataset.labels) * shared.trainer.max_epochs
    return Stack(trials, work, numbers * choose_dtype(shared.trainer).itemsize)
