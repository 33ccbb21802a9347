"""Scores of one network on one part of the data, by torchmetrics, with scikit-learn's conventions."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot
from torchmetrics.functional import classification

from sigmoidlab.nets.losses import Loss
from sigmoidlab.runs.scores import Scores

_BY_CLASS = {
    "precision": classification.multiclass_precision,
    "recall": classification.multiclass_recall,
    "f1": classification.multiclass_f1_score,
}


def score(logits: Tensor, labels: Tensor, loss: Loss, classes: Sequence[str]) -> Scores | None:
    """`logits` is [classes, samples]. Gives None if it is not finite, which torchmetrics would let pass.

    All samples are scored at once, so the batch size cannot change the result.
    """
    # In float32, confident outputs all round to 1 and would tie in the AUC.
    z, labels = logits.to("cpu", torch.float64)[None], labels.cpu()
    if not z.isfinite().all():
        return None
    count, predicted = len(classes), z[0].max(0).indices
    targets = one_hot(labels, count).t()
    confusion = classification.multiclass_confusion_matrix(predicted, labels, count, validate_args=False)
    support = confusion.sum(1)

    by_class: dict[str, list[Any]] = {
        name: metric(predicted, labels, count, average="none", validate_args=False).tolist()
        for name, metric in _BY_CLASS.items()
    }
    # One class against the rest. An absent class has no AUC; torchmetrics would count it as 0.
    by_class["auc"] = [
        classification.binary_auroc(outputs, truth, validate_args=False).item()
        if 0 < n < len(labels)
        else None
        for outputs, truth, n in zip(loss.output(z)[0], targets, support, strict=True)
    ]
    # A class that neither occurs nor is predicted stays out of the macro averages.
    involved = (support + confusion.sum(0)).nonzero().flatten().tolist()
    return {
        "loss": loss.cost(z, targets[None]).mean().item(),
        "accuracy": confusion.trace().item() / len(labels),
        **{name: _mean([values[k] for k in involved]) for name, values in by_class.items()},
        "classes": {
            name: {metric: values[k] for metric, values in by_class.items()} | {"samples": int(support[k])}
            for k, name in enumerate(classes)
        },
        "confusion": confusion.tolist(),
    }


def score_reconstruction(batches: Iterable[tuple[Tensor, Tensor]], loss: Loss) -> list[Scores | None]:
    """For each trial, from batches of logits and inputs. `mse` is the mean over features and samples."""
    each = [torch.stack([loss.cost(z, x), (loss.output(z) - x).square().mean(1)], 1) for z, x in batches]
    means = torch.cat(each, 2).double().mean(2).tolist()
    return [{"loss": cost, "mse": error} if math.isfinite(cost + error) else None for cost, error in means]


def is_at_chance(scores: Scores) -> bool:
    """Whether always naming the commonest class would do as well, to within two standard errors."""
    counts = [sum(row) for row in scores["confusion"]]
    chance = max(counts) / sum(counts)
    margin = 2 * (chance * (1 - chance) / sum(counts)) ** 0.5
    return bool(scores["accuracy"] <= chance + min(margin, (1 - chance) / 4))


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
