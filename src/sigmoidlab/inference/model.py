"""A trained network with everything that it needs to read new inputs, from the run's folder alone."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sigmoidlab.inference.inputs import Inputs, gather
from sigmoidlab.nets.build import build_network
from sigmoidlab.nets.losses import LOSSES
from sigmoidlab.runs.checkpoints import load_checkpoint
from sigmoidlab.runs.folder import Run
from sigmoidlab.runs.sweep_folder import Sweep, find_run
from sigmoidlab.settings import parse

BLANK = "(blank)"
_AT_ONCE = 1024


@dataclass(frozen=True)
class Prediction:
    input: str
    label: str  # BLANK for a picture with nothing on it
    confidence: float | None  # the network's output for that label


class TrainedModel:
    def __init__(self, checkpoint: Path) -> None:
        stored = load_checkpoint(checkpoint)
        self.settings, self.data, self.scaling = parse(stored["config"]), stored["data"], stored["scaling"]
        self.classes: list[str] = self.data["classes"]
        self.loss = LOSSES[self.settings.loss]
        self.dtype = torch.float64 if self.settings.trainer.is_double else torch.float32
        with torch.random.fork_rng([]):  # building a user's module seeds the global generator
            shape, cpu = self.data["shape"], torch.device("cpu")
            self.network = build_network(
                self.settings.model, shape, len(self.classes), [0], self.dtype, cpu
            ).eval()
        self.network.load_weights(0, stored["state_dict"])

    def predict(self, inputs: Any) -> list[Prediction]:
        """`inputs` is a path to a picture, folder or table, an image, an array, a DataFrame, or a list."""
        gathered = gather(inputs, self.data).complete()
        return self.label(gathered, self.outputs(gathered.values))

    def probabilities(self, inputs: Any) -> np.ndarray:
        """[samples, classes]. Sigmoid outputs judge each class alone, and need not sum to 1."""
        return self.outputs(gather(inputs, self.data).complete().values)

    def label(self, inputs: Inputs, outputs: np.ndarray) -> list[Prediction]:
        return [
            Prediction(name, BLANK, None) if blank else Prediction(name, self.classes[k], confidence)
            for name, blank, k, confidence in zip(
                inputs.names, inputs.blank, outputs.argmax(1), outputs.max(1).tolist(), strict=True
            )
        ]

    def outputs(self, values: np.ndarray) -> np.ndarray:
        return self.loss.output(self.logits(values).double()[None])[0].T.numpy()

    @torch.no_grad()
    def logits(self, values: np.ndarray) -> torch.Tensor:
        """[classes, samples], of `values` [samples, features] in the data's own units."""
        starts = range(0, len(values), _AT_ONCE)
        return torch.cat(
            [self.network(self.scaled(values[start : start + _AT_ONCE]))[0] for start in starts], 1
        )

    def scaled(self, values: np.ndarray) -> torch.Tensor:
        """X: [1, features, samples]."""
        x = torch.tensor(values)
        if self.scaling is None:
            return x.to(self.dtype).mul_(1 / 255).T[None]
        return ((x - self.scaling["offset"]) * self.scaling["scale"]).to(self.dtype).T[None]


def load(run: str | PathLike[str] | Run | Sweep) -> TrainedModel:
    """The best checkpoint of a run or of a sweep's winner, or the checkpoint file that is named."""
    path = run.folder if isinstance(run, Run | Sweep) else Path(run).expanduser()
    return TrainedModel(path if path.suffix == ".ckpt" else find_run(path).best_checkpoint)
