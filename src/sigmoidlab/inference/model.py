"""A trained network with everything that it needs to read new inputs, from the run's folder alone."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sigmoidlab.data.dataset import Dataset, check_same_data
from sigmoidlab.errors import UserError
from sigmoidlab.inference.inputs import Inputs, gather
from sigmoidlab.nets.build import build_network, choose_loss
from sigmoidlab.nets.dense import Dense
from sigmoidlab.runs.checkpoints import load_checkpoint
from sigmoidlab.runs.folder import Run
from sigmoidlab.runs.sweep_folder import Sweep, find_run
from sigmoidlab.runs.trust import check_targets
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
        check_targets(replace(self.settings, logger=None))
        self.classes: list[str] = self.data["classes"]
        self.loss = choose_loss(self.settings, self.data["shape"])
        self.dtype = torch.float64 if self.settings.trainer.is_double else torch.float32
        with torch.random.fork_rng([]):  # building a user's module seeds the global generator
            shape, cpu = self.data["shape"], torch.device("cpu")
            self.network = build_network(self.settings, shape, len(self.classes), [0], self.dtype, cpu).eval()
        self.network.load_weights(0, stored["state_dict"])

    def predict(self, inputs: Any) -> list[Prediction]:
        """`inputs` is a path to a picture, folder or table, an image, an array, a DataFrame, or a list."""
        gathered = gather(inputs, self.data).complete()
        return self.label(gathered, self.outputs(gathered.values))

    def probabilities(self, inputs: Any) -> np.ndarray:
        """[samples, classes]. Sigmoid outputs judge each class alone, and need not sum to 1."""
        return self.outputs(gather(inputs, self.data).complete().values)

    def dataset(self) -> Dataset:
        """The data that it was trained on, if that is still in place."""
        from sigmoidlab.data.sources import load_dataset  # predict is spared these imports

        # The run may come from another machine: its mirrors are not asked, and its folders not made.
        data = self.settings.data
        dataset = load_dataset(
            replace(data, mirrors=None, root=data.root if Path(data.root or "").is_dir() else None)
        )
        check_same_data(self.data, dataset.describe())
        return dataset

    @torch.no_grad()
    def code(self, values: np.ndarray) -> np.ndarray:
        """[samples, units]: an autoencoder's code, or what a classifier's last layer reads."""
        if isinstance(self.network, Dense):
            inputs = self.network.feed_forward(self.scaled(values))[0]
            if len(inputs) > 1:
                return inputs[len(inputs) // 2 if self.settings.reconstructs else -1][0].T.numpy()
        elif linear := [layer for layer in self.network.modules() if isinstance(layer, torch.nn.Linear)]:
            seen: list[torch.Tensor] = []
            with linear[-1].register_forward_pre_hook(lambda _, given: seen.append(given[0].flatten(1))):
                self.logits(values)
            return torch.cat(seen).numpy()
        raise UserError("This network has no hidden layer to map by. Use ica, lle or another run.")

    def label(self, inputs: Inputs, outputs: np.ndarray) -> list[Prediction]:
        if self.settings.reconstructs:
            raise UserError(
                "An autoencoder names no classes. Use sigmoidlab embed, evaluate or report on it."
            )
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
