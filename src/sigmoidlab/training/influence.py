"""Each sample's share in a score, so that two networks can be compared sample by sample.

The mean of the shares is the score. For one that is no plain mean, they are its first-order expansion.
"""

import numpy as np
from torch import Tensor

from sigmoidlab.models.losses import Loss
from sigmoidlab.training.tasks import RECONSTRUCTION, Task, one_hot


def shares(task: Task, loss: Loss, logits: Tensor, truth: Tensor) -> dict[str, np.ndarray]:
    if task is RECONSTRUCTION:
        return {"mse": (loss.output(logits) - truth).square().mean(1).numpy()}
    classes, predicted, labels = logits.shape[1], logits.argmax(1).numpy(), truth.numpy()
    right = (predicted == labels).astype(np.float64)
    found, present, named = (
        np.bincount(k, weights, classes)
        for k, weights in ((labels, right), (labels, None), (predicted, None))
    )
    involved = np.count_nonzero(present + named)

    def macro(as_true: int, as_named: int) -> np.ndarray:
        """Of found / count, where a sample counts towards its true class, its predicted one, or both."""
        count = ((as_true * present + as_named * named) / (as_true + as_named)).clip(0.5)
        slope = found / count**2 / (as_true + as_named)
        change = right / count[labels] - as_true * slope[labels] - as_named * slope[predicted]
        return ((found / count).sum() + len(labels) * change) / involved

    return {
        "accuracy": right,
        "precision": macro(0, 1),
        "recall": macro(1, 0),
        "f1": macro(1, 1),
        "auc": _placements(loss.output(logits).numpy(), labels),
        "log_loss": loss.log_loss(logits, one_hot(truth, classes, logits.dtype)).numpy(),
    }


def _placements(outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """DeLong's: the share of the other side that each sample is rightly ordered against."""
    present, total = np.unique(labels), np.zeros(len(labels))
    if len(present) < 2:
        return total + np.nan
    for k in present:
        for side, signed in ((labels == k, outputs[:, k]), (labels != k, -outputs[:, k])):
            others = np.sort(signed[~side])
            beaten = sum(np.searchsorted(others, signed[side], end) for end in ("left", "right")) / 2
            share = np.asarray(beaten) / len(others)
            total[side] += share.mean() + (share - share.mean()) * len(labels) / len(share)
    return total / len(present)
