"""Every trial's validation scores at once, on the device.

Tests hold them to torchmetrics, which has the last word.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sigmoidlab.data.dataset import SCORED_AT_ONCE
from sigmoidlab.models.losses import Loss
from sigmoidlab.stack.feed import Feed
from sigmoidlab.stack.kernels import cost, sort
from sigmoidlab.training.tasks import RECONSTRUCTION, one_hot


class Validation:
    def __init__(self, feed: Feed, loss: Loss) -> None:
        self.feed, self.loss = feed, loss
        rows = np.stack([data.split.val for data in feed.folds])
        self.batches = torch.from_numpy(rows).to(feed.device).split(SCORED_AT_ONCE, 1)
        if feed.task is not RECONSTRUCTION:
            self.classes = Classes(feed.first.dataset.labels[rows], feed.outputs, feed.device)

    def __call__(self, logits_of: Callable[[Tensor], Tensor]) -> Tensor:
        """[trials, the task's scores], in float64."""
        inputs = (self.feed.resident.look_up(rows)[0] for rows in self.batches)
        if self.feed.task is RECONSTRUCTION:
            return torch.cat([self._errors(logits_of(x), x) for x in inputs], 2).double().mean(2)
        return self.classes.score(torch.cat([logits_of(x) for x in inputs], 1).double(), self.loss)

    def _errors(self, z: Tensor, x: Tensor) -> Tensor:
        return torch.stack([(self.loss.output(z) - x).square().mean(-1), cost(self.loss, z, x)], 1)


class Classes:
    """The true classes of the validation samples, `labels` [folds, samples]."""

    def __init__(self, labels: np.ndarray, count: int, device: torch.device) -> None:
        support = np.stack([np.bincount(own, minlength=count) for own in labels])  # [folds, classes]
        # Each class's samples, padded to the largest class: [folds, classes, members]
        place = np.arange(support.max())
        starts = support.cumsum(1) - support
        queue = (starts[:, :, None] + place).clip(max=labels.shape[1] - 1)
        members = np.take_along_axis(labels.argsort(1, kind="stable")[:, None], queue, 2)
        arrays = labels, support.astype(np.float64), members, place < support[:, :, None]
        self.labels, self.support, self.members, self.is_member = (
            torch.from_numpy(a).to(device) for a in arrays
        )

    def score(self, z: Tensor, loss: Loss) -> Tensor:
        trials, samples, count = z.shape
        predicted = z.max(-1).indices
        right = (predicted == self.labels).double()
        zeros = z.new_zeros(trials, count)
        found, named = (
            zeros.scatter_add(1, predicted, counted) for counted in (right, torch.ones_like(right))
        )
        involved = (named + self.support > 0).sum(1)
        by_class = (found / named, found / self.support, 2 * found / (named + self.support))
        precision, recall, f1 = (values.nansum(1) / involved for values in by_class)

        # The AUC is a class's mean rank, less its least possible, as a share of the other samples.
        outputs = loss.output(z).mT.contiguous()
        ordered, own = sort(outputs), outputs.gather(2, self.members.expand(trials, -1, -1))
        ranks = (
            torch.searchsorted(ordered, own) + torch.searchsorted(ordered, own, right=True) + 1
        ) * self.is_member
        n = self.support
        auc = ((ranks.sum(2) - n * (n + 1)) / (2 * n * (samples - n))).nanmean(1)

        y = one_hot(self.labels, count, z.dtype)
        mean_cost = log_loss = cost(loss, z, y).mean(1)
        if loss.output_function == "sigmoid":
            own = (outputs * y.mT).sum(1).clamp(min=1e-300)
            log_loss = (outputs.sum(1).clamp(min=1e-300) / own).log().mean(1)
        return torch.stack([right.sum(1) / samples, precision, recall, f1, auc, mean_cost, log_loss], 1)
