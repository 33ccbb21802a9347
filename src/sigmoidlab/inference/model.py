"""A trained network with everything that it needs to read new inputs, from the run's folder alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sigmoidlab.config.settings import parse
from sigmoidlab.data.dataset import SCORED_AT_ONCE, Dataset, check_same_data
from sigmoidlab.data.scaling import Scaling
from sigmoidlab.errors import UserError
from sigmoidlab.inference.arrays import is_out_of_scale
from sigmoidlab.inference.inputs import UNCLEAR, Inputs
from sigmoidlab.models.dense import DenseNetwork
from sigmoidlab.runs.checkpoints import load_checkpoint
from sigmoidlab.runs.folder import Run, placed
from sigmoidlab.runs.sweep_folder import Sweep, find_run
from sigmoidlab.training.build import build_network, hyperparameters, loss_for
from sigmoidlab.training.tasks import RECONSTRUCTION, task_of


@dataclass(frozen=True)
class Prediction:
    input: str
    label: str  # or BLANK for a picture with nothing on it, or UNCLEAR for digits that run together
    confidence: float | None  # the label's probability
    id: str | None = None  # from a table's id column


class TrainedModel:
    def __init__(self, checkpoint: Path) -> None:
        stored = load_checkpoint(checkpoint)
        self.settings, self.data = parse(placed(stored["config"])), stored["data"]
        self.scaling = Scaling.restored(stored["scaling"])
        self.classes: list[str] = self.data["classes"]
        self.dtype = torch.float64 if self.settings.trainer.is_double else torch.float32
        arguments = hyperparameters(stored["config"], self.data)
        with torch.random.fork_rng([]):  # first weights are drawn from the caller's generator
            self.network = build_network(arguments["network"]).to(self.dtype).eval().requires_grad_(False)
        self.network.load_state_dict(stored["state_dict"])
        self.loss = loss_for(self.network, arguments["loss"], arguments["class_weight"])
        self.task = task_of(self.network)

    @property
    def rebuilds(self) -> bool:
        return self.task is RECONSTRUCTION

    @property
    def positive(self) -> str | None:
        """Of two classes, the one of interest. Format 1 named none."""
        return self.data.get("positive", self.classes[1] if len(self.classes) == 2 else None)

    def predict(self, inputs: Any) -> list[Prediction]:
        """Of a path to a picture, folder or table; an image, array, DataFrame or dict; or a list of them."""
        gathered = self.gather(inputs).complete()
        return self.label(gathered, self.outputs(gathered.values))

    def probabilities(self, inputs: Any) -> np.ndarray:
        """[samples, classes], in the order of `classes`. Each row sums to 1."""
        gathered = self.gather(inputs).complete()
        for item in (item for item in gathered.items if len(item.lines) > 1 or item.verdict == UNCLEAR):
            raise UserError(
                f"Input {item.name} seems to hold several digits. Use predict, or crop it to one."
            )
        return self.outputs(gathered.values)

    def encode(self, inputs: Any) -> np.ndarray:
        """[samples, features], as an export takes them."""
        values = self.gather(inputs).complete().values
        return (values if self.data["form"] == "table" else values / 255).astype(self.export_dtype)

    @property
    def export_dtype(self) -> str:
        """float32 would lose what matters in a large number that varies little, such as a time."""
        return "float64" if np.abs(self.scaling.offset * self.scaling.scale).max() > 1000 else "float32"

    def gather(self, source: Any, decimal: str | None = None) -> Inputs:
        reads_numbers = self.data["form"] == "digit" and all(len(name) == 1 for name in self.classes)
        (inputs := Inputs(self.data, decimal, reads_numbers and not self.rebuilds)).add(source)
        is_table = self.data["form"] == "table"
        if is_table and is_out_of_scale(self.scaling(inputs.values[:: max(1, len(inputs.items) // 1000)])):
            problem = (
                "These values are in a scale that training never saw. Give them in the training table's own "
                "units and order: the network scales them itself."
            )
            if inputs.has_array:  # a table's names vouch for its columns, so its rows may just be unusual
                raise UserError(problem)
            inputs.notes.append(f"Warning: {problem}")
        return inputs

    def dataset(self) -> Dataset:
        """The data that it was trained on, if that is still in place."""
        return self._dataset

    @cached_property
    def _dataset(self) -> Dataset:
        from sigmoidlab.data.sources import load_dataset  # predict is spared these imports

        dataset = load_dataset(self.settings.data, self.data if self.settings.init else None, own=self.data)
        check_same_data(self.data, dataset.describe())
        return dataset

    @torch.no_grad()
    def code(self, values: np.ndarray) -> np.ndarray:
        """[samples, units]: an autoencoder's code, or what a classifier's last layer reads."""
        if isinstance(self.network, DenseNetwork):
            if hidden := len(self.network.linears) - 1:
                layers = self.network[: 2 * (hidden // 2 + 1 if self.rebuilds else hidden)]
                return layers(self.scaled(values).flatten(1)).numpy()
        elif linear := [layer for layer in self.network.modules() if isinstance(layer, torch.nn.Linear)]:
            seen: list[torch.Tensor] = []
            with linear[-1].register_forward_pre_hook(lambda _, given: seen.append(given[0].flatten(1))):
                self.logits(values)
            return torch.cat(seen).numpy()
        raise UserError("This network has no hidden layer to map by. Use ica, lle or another run.")

    def label(self, inputs: Inputs, outputs: np.ndarray) -> list[Prediction]:
        if self.rebuilds:
            raise UserError(
                "An autoencoder names no classes. Use sigmoidlab embed, evaluate or report on it."
            )
        best, confidences, end, predictions = outputs.argmax(1).tolist(), outputs.max(1).tolist(), 0, []
        for item in inputs.items:
            start, end = end, end + len(item.lines)
            label, confidence = self.classes[best[start]], confidences[start]
            for row, (above, line) in enumerate(pairwise(item.lines), start + 1):  # a whole number
                label += " " * (line != above) + self.classes[best[row]]
                confidence *= confidences[row]
            predictions.append(
                Prediction(item.name, item.verdict or label, None if item.verdict else confidence, item.id)
            )
        return predictions

    def outputs(self, values: np.ndarray) -> np.ndarray:
        """Probabilities, or an autoencoder's reconstructions."""
        return self.task.prediction(self.logits(values).double(), self.loss).numpy()

    def logits(self, values: np.ndarray) -> torch.Tensor:
        """[samples, classes], of `values` [samples, features] in the data's own units."""
        return torch.cat([self.network(x) for x in self.batches(values)])

    def batches(self, values: np.ndarray) -> Iterator[torch.Tensor]:
        return (
            self.scaled(values[start : start + SCORED_AT_ONCE])
            for start in range(0, len(values), SCORED_AT_ONCE)
        )

    def scaled(self, values: np.ndarray) -> torch.Tensor:
        """The network's inputs: [samples, *shape]."""
        scaling = self.scaling.as_tensors(dtype=torch.float64 if self.data["form"] == "table" else self.dtype)
        return scaling(torch.tensor(values)).to(self.dtype).view(-1, *self.data["shape"])


def load(run: str | PathLike[str] | Run | Sweep) -> TrainedModel:
    """The best checkpoint of a run or of a sweep's winner, or the checkpoint file that is named."""
    path = run.folder if isinstance(run, Run | Sweep) else Path(run).expanduser()
    return TrainedModel(path if path.suffix == ".ckpt" else find_run(path).best_checkpoint)
