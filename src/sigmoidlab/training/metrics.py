"""The reported scores, by torchmetrics, with scikit-learn's conventions."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torchmetrics import MeanMetric, Metric, MetricCollection
from torchmetrics.classification import (
    MulticlassAccuracy,
    MulticlassAUROC,
    MulticlassConfusionMatrix,
    MulticlassF1Score,
    MulticlassPrecision,
    MulticlassRecall,
)
from torchmetrics.functional.classification import binary_auroc
from torchmetrics.utilities import dim_zero_cat

from sigmoidlab.errors import UserError
from sigmoidlab.models.losses import Loss
from sigmoidlab.runs.scores import Scores
from sigmoidlab.training.tasks import Task, one_hot

_BY_CLASS = ("precision", "recall", "f1", "auc")


def classification_metrics(classes: int, loss: Loss) -> MetricCollection:
    """Macro averages leave out a class that neither occurs nor is predicted."""
    shared: dict[str, Any] = {
        "num_classes": classes,
        "validate_args": False,
    }  # the loss refuses a wrong label
    return _collection(
        accuracy=MulticlassAccuracy(average="micro", **shared),
        precision=MulticlassPrecision(average="macro", **shared),
        recall=MulticlassRecall(average="macro", **shared),
        f1=MulticlassF1Score(average="macro", **shared),
        auc=AUC(classes, loss),
        loss=Mean(lambda z, labels: loss.cost(z, one_hot(labels, classes, z.dtype))),
        log_loss=Mean(lambda z, labels: loss.log_loss(z, one_hot(labels, classes, z.dtype))),
        class_precision=MulticlassPrecision(average=None, **shared),
        class_recall=MulticlassRecall(average=None, **shared),
        class_f1=MulticlassF1Score(average=None, **shared),
        confusion=MulticlassConfusionMatrix(**shared),
    )


def reconstruction_metrics(loss: Loss) -> MetricCollection:
    return _collection(mse=Mean(lambda z, x: (loss.output(z) - x).square().mean(-1)), loss=Mean(loss.cost))


class AUC(MulticlassAUROC):
    """Each class against the rest. torchmetrics would count an absent class as 0."""

    def __init__(self, classes: int, loss: Loss) -> None:
        super().__init__(classes, validate_args=False)
        self.output = loss.output

    def update(self, preds: Tensor, target: Tensor) -> None:
        super().update(self.output(preds), target)

    def compute(self) -> dict[str, Tensor]:  # type: ignore[override]
        outputs, labels = dim_zero_cat(self.preds), dim_zero_cat(self.target)
        each = outputs.new_full([self.num_classes], math.nan)
        for k in present if len(present := labels.unique()) > 1 else ():
            each[k] = binary_auroc(outputs[:, k], labels == k, validate_args=False)
        return {"auc": each.nanmean(), "class_auc": each}


class Mean(MeanMetric):
    """The mean over samples of `measure(logits, truth)`.

    A NaN stays one, and shows that the run has diverged.
    """

    def __init__(self, measure: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__(nan_strategy="disable")
        self.measure = measure

    def update(self, preds: Tensor, target: Tensor) -> None:  # type: ignore[override]
        super().update(self.measure(preds, target).expand(len(preds)))


class Scorer:
    """One pass over a part of the data.

    It works on the CPU in float64: in float32, confident outputs all round to 1 and would tie in the AUC.
    """

    def __init__(self, task: Task, loss: Loss, further: Mapping[str, Metric] | None = None) -> None:
        self.task, self.loss, self.further = task, loss, further or {}
        self.metrics: MetricCollection | None = None

    def update(self, logits: Tensor, x: Tensor, labels: Tensor) -> None:
        if self.metrics is None:  # any module may come, and only its logits tell how many classes it has
            self.metrics = self.task.metrics(logits.shape[1], self.loss)
            self.metrics.add_metrics({name: metric.clone().cpu() for name, metric in self.further.items()})
        truth = self.task.truth(x, labels).cpu()
        self.metrics.update(logits.cpu().double(), truth.double() if truth.is_floating_point() else truth)

    def compute(self, classes: Sequence[str] = ()) -> Scores:
        """Plain numbers, and None where one is undefined. Classes without names are numbered."""
        if self.metrics is None:  # a subclass validates in a way of its own
            return {}
        computed = self.metrics.compute()
        for name in (name for name in self.further if name in computed and computed[name].ndim):
            raise UserError(f"The metric {name} gives several numbers. Average them, as by average=macro.")
        scores: Scores = {name: _number(computed[name].item()) for name in self.task.scores}
        scores |= {k: _number(v.item()) for k, v in computed.items() if k not in scores and v.ndim == 0}
        if "confusion" in computed:
            scores["confusion"] = confusion = computed["confusion"].long().tolist()
            by_class = {metric: computed[f"class_{metric}"].tolist() for metric in _BY_CLASS}
            scores["classes"] = {
                name: {metric: _number(by_class[metric][k]) for metric in _BY_CLASS}
                | {"samples": sum(confusion[k])}
                for k, name in enumerate(classes or map(str, range(len(confusion))))
            }
        return scores

    @torch.no_grad()
    def score(
        self, network: nn.Module, batches: Iterable[Sequence[Tensor]], classes: Sequence[str]
    ) -> Scores:
        """Outside a Trainer. The network is left in the mode that it was in."""
        modes, weight = {layer: layer.training for layer in network.modules()}, next(network.parameters())
        network.eval()
        for x, labels in batches:
            self.update(network(x.to(weight)), x, labels)
        for layer, training in modes.items():
            layer.training = training
        return self.compute(classes)


def _collection(**metrics: Any) -> MetricCollection:
    # Compute groups are found by comparing states after one batch, and so can merge metrics that differ.
    return MetricCollection(metrics, compute_groups=False).set_dtype(torch.float64)


def _number(value: float) -> float | None:
    return value if math.isfinite(value) else None
