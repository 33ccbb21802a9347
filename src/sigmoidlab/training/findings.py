"""What a run says of its best weights at its end: full scores, pictures for TensorBoard, and advice."""

import numpy as np
import torch

from sigmoidlab.data.datamodule import DataModule
from sigmoidlab.models.dense import DenseNetwork
from sigmoidlab.runs.folder import Results
from sigmoidlab.runs.logs import Logs
from sigmoidlab.runs.pictures import above_each_other, confusion_picture, weights_picture
from sigmoidlab.runs.scores import Scores, summary, tagged
from sigmoidlab.runs.uncertainty import intervals, write_by_row
from sigmoidlab.training.classifier import Classifier
from sigmoidlab.training.influence import shares
from sigmoidlab.training.tasks import RECONSTRUCTION

_UNITS_SHOWN = 36
_RECONSTRUCTIONS = 12
_TRAINING_SAMPLES = 2_000  # that tell why a run is at chance


@torch.no_grad()
def findings(model: Classifier, data: DataModule, test: Scores | None, logs: Logs, step: int) -> Results:
    """Gives their keys for results.json."""
    network = model.network.eval()
    if isinstance(network, DenseNetwork) and data.dataset.is_pictures:
        first = network.linears[0].weight[:_UNITS_SHOWN]
        logs.add_picture("weights/layer1", weights_picture(first.cpu().float().numpy(), data.shape), step)
        if model.task is RECONSTRUCTION:
            x, _ = next(iter(data.val_dataloader()))
            x = x[:: max(1, len(x) // _RECONSTRUCTIONS)][:_RECONSTRUCTIONS].flatten(1).to(first)
            pair = (
                data.scaling.undone(pixels.cpu().float().numpy()) for pixels in (x, model.predict_step(x))
            )
            logs.add_picture("reconstructions", above_each_other(*pair, shape=data.shape), step)
    results = published("val", model, data, logs, step)
    if test:
        results |= published("test", model, data, logs, step, test)
    if "val_confusion" in results and (problem := _problem(model, data, results)):
        results["problem"] = problem
    return results


@torch.no_grad()
def published(
    part: str, model: Classifier, data: DataModule, logs: Logs, step: int, scores: Scores | None = None
) -> Results:
    """Scores a part, unless `scores` has it. In TensorBoard, val/ is the curve and best/ the result."""
    rows, network, scorer = data.rows(part), model.network.eval(), model.new_scorer()
    weight, pieces = next(network.parameters()), []
    for x, labels in data.in_order(rows):
        logits = network(x.to(weight)).cpu().double()
        pieces.append((logits, model.task.truth(x, labels).cpu()))
        if scores is None:
            scorer.update(logits, x, labels)
    scores = scores or scorer.compute(data.classes)
    places, by_row = (
        data.dataset.places[rows],
        shares(model.task, model.loss, *map(torch.cat, zip(*pieces, strict=True))),
    )
    write_by_row(logs.folder, part, {"places": places} | {k: v.astype(np.float32) for k, v in by_row.items()})

    logs.add_scalars(tagged("best" if part == "val" else part, scores), step)
    if "confusion" not in scores:
        return {part: scores}
    logs.add_picture(f"confusion/{part}", confusion_picture(scores["confusion"], data.classes), step)
    results = {
        part: summary(scores),
        f"{part}_classes": scores["classes"],
        f"{part}_confusion": scores["confusion"],
    }
    if part == "test":
        independent = len(np.unique(places)) / len(places)
        results["test_intervals"] = intervals(scores, data.dataset.schema.get("positive"), independent)
    return results


def _problem(model: Classifier, data: DataModule, results: Results) -> str | None:
    confusion = np.array(results["val_confusion"])
    if results["val"]["auc"] is None:
        return None
    if not _is_at_chance(results["val"]["auc"], confusion):
        never = [
            name
            for name, row, column in zip(data.classes, confusion, confusion.T, strict=True)
            if row.any() and not column.any()
        ]
        if len(never) < len(data.classes) - 1 or not never:
            return None
        is_rare = max(data.dataset.counts) > 2 * min(data.dataset.counts) and not data.settings.class_weight
        remedy = (
            "For a rare class, try data.class_weight=balanced"
            if is_rare
            else "Try another rate, or more epochs."
        )
        return f"It always names the same class, though its AUC is {results['val']['auc']:.2f}. {remedy}"
    some = data.split.train[:: max(1, len(data.split.train) // _TRAINING_SAMPLES)]
    train = model.new_scorer().score(model.network, data.in_order(some), data.classes)
    if (train["auc"] or 0) > max(0.65, results["val"]["auc"] + 0.1):
        cause = "It fits its training samples, so it needs more of them, or features that bear on the label."
    elif len(getattr(model.network, "linears", ())) == 1:
        cause = "No straight boundary parts the classes. Try model=mlp."
    elif data.settings.path:
        cause = "Check that the features bear on the label. If they do, try another rate, or more epochs."
    else:
        cause = "Try another optimizer or rate, or more epochs."
    return f"The network is stuck at chance, with an AUC of {results['val']['auc']:.2f}. {cause}"


def _is_at_chance(auc: float, confusion: np.ndarray) -> bool:
    """Within two standard errors of 1/2, as far as a few samples allow."""
    present = confusion.sum(1)[confusion.any(1)]
    error = np.sqrt((1 / present).sum() / 12 / max(1, len(present) * (len(present) - 1) / 2))
    return auc <= 0.5 + min(max(2 * error, 0.05), 0.15)
