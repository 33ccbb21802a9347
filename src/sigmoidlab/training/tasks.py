"""What a network is asked to do: name a class, or rebuild its input."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from sigmoidlab.config.settings import CLASSIFICATION_SCORES, RECONSTRUCTION_SCORES
from sigmoidlab.models.losses import Loss

if TYPE_CHECKING:
    from torchmetrics import MetricCollection


class Task(ABC):
    scores: tuple[str, ...]
    tallied: tuple[str, ...]  # what training keeps count of

    @abstractmethod
    def targets(self, x: Tensor, labels: Tensor, outputs: int) -> Tensor:
        """Y: [..., outputs]."""

    @abstractmethod
    def tally(self, costs: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        """[..., tallied]: each summed over a batch."""

    @abstractmethod
    def metrics(self, outputs: int, loss: Loss) -> "MetricCollection":
        """To be updated with the logits and the `truth`."""

    @abstractmethod
    def truth(self, x: Tensor, labels: Tensor) -> Tensor: ...

    @abstractmethod
    def prediction(self, logits: Tensor, loss: Loss) -> Tensor: ...


class Classification(Task):
    scores = CLASSIFICATION_SCORES
    tallied = ("loss", "accuracy")

    def targets(self, x: Tensor, labels: Tensor, outputs: int) -> Tensor:
        return one_hot(labels, outputs, x.dtype if x.is_floating_point() else None)

    def tally(self, costs: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        right = logits.max(-1).indices == labels
        return torch.stack([costs.sum(-1), right.sum(-1, dtype=costs.dtype)], -1)

    def metrics(self, outputs: int, loss: Loss) -> "MetricCollection":
        from sigmoidlab.training.metrics import classification_metrics  # predict is spared torchmetrics

        return classification_metrics(outputs, loss)

    def truth(self, x: Tensor, labels: Tensor) -> Tensor:
        return labels

    def prediction(self, logits: Tensor, loss: Loss) -> Tensor:
        return loss.log_probabilities(logits).exp()


class Reconstruction(Task):
    scores = RECONSTRUCTION_SCORES
    tallied = ("loss",)

    def targets(self, x: Tensor, labels: Tensor, outputs: int) -> Tensor:
        return self.truth(x, labels)

    def tally(self, costs: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        return costs.sum(-1, keepdim=True)

    def metrics(self, outputs: int, loss: Loss) -> "MetricCollection":
        from sigmoidlab.training.metrics import reconstruction_metrics

        return reconstruction_metrics(loss)

    def truth(self, x: Tensor, labels: Tensor) -> Tensor:
        return x.flatten(labels.ndim)

    def prediction(self, logits: Tensor, loss: Loss) -> Tensor:
        return loss.output(logits)


CLASSIFICATION, RECONSTRUCTION = Classification(), Reconstruction()


def task_of(network: nn.Module) -> Task:
    return RECONSTRUCTION if getattr(network, "task", None) == "reconstruction" else CLASSIFICATION


def one_hot(labels: Tensor, classes: int, dtype: torch.dtype | None) -> Tensor:
    y = torch.zeros(*labels.shape, classes, dtype=dtype, device=labels.device)
    return y.scatter_(-1, labels.long()[..., None], 1)
