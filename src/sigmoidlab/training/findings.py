"""What a run says of its best weights at its end: the full scores, and pictures for TensorBoard."""

import torch

from sigmoidlab.data.datamodule import DataModule
from sigmoidlab.models.dense import DenseNetwork
from sigmoidlab.runs.folder import Results
from sigmoidlab.runs.logs import Logs
from sigmoidlab.runs.pictures import above_each_other, confusion_picture, weights_picture
from sigmoidlab.runs.scores import Scores, summary, tagged
from sigmoidlab.training.classifier import Classifier
from sigmoidlab.training.metrics import is_at_chance
from sigmoidlab.training.tasks import RECONSTRUCTION

_UNITS_SHOWN = 36
_RECONSTRUCTIONS = 12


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
            pair = (pixels.cpu().float().numpy() * 255 for pixels in (x, model.predict_step(x)))
            logs.add_picture("reconstructions", above_each_other(*pair, shape=data.shape), step)
    val = model.new_scorer().score(network, data.val_dataloader(), data.classes)
    results = published("val", val, logs, step) | (published("test", test, logs, step) if test else {})
    if "confusion" in val and is_at_chance(val):
        results["problem"] = "The network is stuck at chance. Try another optimizer or rate, or more epochs."
    return results


def published(part: str, scores: Scores, logs: Logs, step: int) -> Results:
    """Adds the scores to TensorBoard, where val/ is the curve and best/ the result."""
    logs.add_scalars(tagged("best" if part == "val" else part, scores), step)
    if "confusion" not in scores:
        return {part: scores}
    logs.add_picture(
        f"confusion/{part}", confusion_picture(scores["confusion"], list(scores["classes"])), step
    )
    return {
        part: summary(scores),
        f"{part}_classes": scores["classes"],
        f"{part}_confusion": scores["confusion"],
    }
