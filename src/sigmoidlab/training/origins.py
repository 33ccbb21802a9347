"""What a run takes from earlier ones: by `init=`, or because it began in format 1."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from sigmoidlab.config.keys import Config
from sigmoidlab.config.settings import READER_KEYS, Data, parse
from sigmoidlab.data.dataset import Dataset, Description
from sigmoidlab.data.sources import load_dataset
from sigmoidlab.errors import UserError
from sigmoidlab.runs.checkpoints import Checkpoint, load_checkpoint
from sigmoidlab.runs.folder import Trial, placed
from sigmoidlab.runs.migrations import migrate_description
from sigmoidlab.runs.sweep_folder import Sweep, run_of


def origin_of(trial: Trial) -> Checkpoint | None:
    """Where a run with `init=` finds its weights and its way of preparing inputs.

    Once it has saved, in itself.
    """
    if not trial.settings.init:
        return None
    if trial.run.last_checkpoint.exists():
        return load_checkpoint(trial.run.last_checkpoint)
    path = Path(trial.settings.init)
    if path.parent.name == "checkpoints" and path.is_file():  # ModelCheckpoint's has only the weights
        weights = torch.load(path, "cpu", weights_only=True)["state_dict"]
        own = {name.removeprefix("network."): tensor for name, tensor in weights.items()}
        return load_checkpoint(run_of(path).best_checkpoint) | {"state_dict": own}
    return load_checkpoint(path if path.is_file() else run_of(path).best_checkpoint)


def take_weights(network: torch.nn.Module, origin: Checkpoint, classes: Sequence[str]) -> None:
    weights = origin["state_dict"]
    if list(classes) != origin["data"]["classes"] and getattr(network, "task", None) != "reconstruction":
        last = list(dict(network.named_parameters()))[-1].rpartition(".")[0]
        weights |= {name: w for name, w in network.state_dict().items() if name.rpartition(".")[0] == last}
    try:
        network.load_state_dict(weights)
    except RuntimeError:
        raise UserError(
            "The weights of the run in init= do not fit this model. Leave its model settings as they were."
        ) from None


def held_out_but_seen(dataset: Dataset, data: Data, origin: Checkpoint) -> int:
    """As far as the origin's own files are still there."""
    theirs = parse(placed(origin["config"]))
    if not (theirs.data.path and data.holdout) or (theirs.data.source, theirs.data.fold) == (
        data.source,
        data.fold,
    ):
        return 0
    try:
        earlier = load_dataset(theirs.data, origin["data"] if theirs.init else None, origin["data"])
    except (UserError, OSError):
        return 0
    held_out = np.concatenate([dataset.rows(part, data.fold, data.folds) for part in ("val", "test")])
    return earlier.count_among(
        earlier.split(theirs.data.fold, theirs.data.folds).train, dataset.samples[held_out]
    )


def as_format_1_read_it(trial: Trial) -> Description | None:
    """What the run stored of its data. A trial that has not begun takes it from another of its sweep."""
    data, folder = trial.settings.data, trial.run.folder
    if data.format > 1 or not data.path:
        return None

    def choices(config: Config) -> list[object]:
        return [config["data"].get(key) for key in ("name", *READER_KEYS)]

    sweeps = (sweep for sweep in map(Sweep, (folder, *folder.parents[:2])) if sweep.index_file.exists())
    others = (run for sweep in sweeps for run in sweep.runs if "data" in run.results_or_problem)
    alike = {
        run.read_config()["data"]["path"]: run
        for run in ([trial.run] if "data" in trial.run.results else others)
        if choices(run.read_config()) == choices(trial.settings.config)
    }
    run = alike.get(data.path) or next(iter(alike.values()), None)  # the file may have moved
    return migrate_description(run.results["data"]) if run else None
