"""How good the probabilities are: as a ranking, and as probabilities."""

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from sigmoidlab.report import plots
from sigmoidlab.report.page import Picture
from sigmoidlab.runs.scores import Scores, show_metric

_BINS = 10


def ranking_curves(
    outputs: np.ndarray, labels: np.ndarray, scores: Scores, positive: str | None
) -> list[Picture]:
    """ROC and precision-recall curves of the `positive` class, or of each against the rest, hardest first."""
    aucs = {
        (k, name): own["auc"]
        for k, (name, own) in enumerate(scores["classes"].items())
        if own["auc"] is not None and positive in (None, name)
    }
    roc, precise = {}, {}
    for k, name in sorted(aucs, key=aucs.__getitem__)[:50]:
        roc[f"{name} (AUC {show_metric('auc', aucs[k, name])})"] = roc_curve(labels == k, outputs[:, k])[:2]
        precision, recall, _ = precision_recall_curve(labels == k, outputs[:, k], drop_intermediate=True)
        precise[name] = recall, precision
    share = float(np.mean([np.mean(labels == k) for k, _ in aucs] or 0))
    whose = f"For {positive}." if positive else "Each class against the rest."
    corner = 0.1 if min(aucs.values(), default=0) > 0.995 and len(labels) >= 1000 else 1
    shown = (
        "The dashed line is chance."
        if corner == 1
        else "The curves differ only in this corner, far from chance."
    )
    caption = f"{whose} {shown}"
    return [
        *plots.lines(
            roc, "false positive rate", "true positive rate", f"ROC. {caption}", chance=(0, 1), corner=corner
        ),
        *plots.lines(
            precise,
            "recall",
            "precision",
            f"Precision and recall. {caption}",
            chance=(share, share),
            corner=corner,
        ),
    ]


def calibration(probabilities: np.ndarray, labels: np.ndarray, positive: int | None) -> list[Picture]:
    """Of the positive class, or else of each sample's likeliest."""
    if positive is None:
        said, was = probabilities.max(1), probabilities.argmax(1) == labels
    else:
        said, was = probabilities[:, positive], labels == positive
    bins = (said * _BINS).astype(int).clip(max=_BINS - 1)
    counts, promised, kept = (np.bincount(bins, weights, _BINS) for weights in (None, said, was))
    error, filled = np.abs(promised - kept).sum() / len(labels), counts > 0
    x, y = promised[filled] / counts[filled], kept[filled] / counts[filled]
    pictures: list[Picture] = []
    caption = (
        f"Calibration: on the dashed line, what is given 80% happens four times in five. A dot's area "
        f"shows its samples. The expected calibration error is {error:.3f}."
    )
    with plots.plot(pictures, caption) as axes:
        axes.plot((0, 1), (0, 1), "--", color="0.5", linewidth=1)
        axes.plot(x, y, linewidth=1)
        axes.scatter(x, y, 10 + 200 * counts[filled] / counts.max(), zorder=3, clip_on=False)
        what = ("confidence", "share right") if positive is None else ("probability given", "share positive")
        axes.set(xlabel=what[0], ylabel=what[1], xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return pictures
