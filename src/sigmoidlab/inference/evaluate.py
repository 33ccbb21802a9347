"""Scoring a trained network on its own test set, or on labelled data from elsewhere."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from sigmoidlab.data.dataset import SCORED_AT_ONCE
from sigmoidlab.data.labels import label_key
from sigmoidlab.data.readers.folder import list_pictures
from sigmoidlab.data.readers.idx import is_idx, read_idx
from sigmoidlab.data.readers.pictures import skipped_note
from sigmoidlab.data.splits import TEST
from sigmoidlab.errors import UserError
from sigmoidlab.inference.inputs import Inputs
from sigmoidlab.inference.model import TrainedModel
from sigmoidlab.runs.scores import Scores
from sigmoidlab.training.metrics import Scorer


class Labelled(NamedTuple):
    values: np.ndarray
    labels: np.ndarray  # indices into the network's classes
    notes: Sequence[str] = ()


def evaluate(model: TrainedModel, labelled: Labelled) -> Scores:
    labels = torch.from_numpy(labelled.labels).split(SCORED_AT_ONCE)
    batches = zip(model.batches(labelled.values), labels, strict=True)
    scores = Scorer(model.task, model.loss).score(model.network, batches, model.classes)
    if scores["loss"] is None:
        raise UserError("The network's outputs on this data are not finite. Check the data's units.")
    return scores


def own_part(model: TrainedModel, part: str) -> Labelled:
    data, dataset = model.settings.data, model.dataset()
    rows = getattr(dataset.split(data.fold, data.folds), part)
    return Labelled(dataset.samples[rows], dataset.labels[rows])


def from_path(
    model: TrainedModel, path: Path, label: str | None = None, decimal: str | None = None
) -> Labelled:
    """Class folders, IDX files or a table. Where they have a test part, that alone is used."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    inputs = Inputs(model.data, decimal)
    if is_idx(path):
        found = read_idx(path)
        assert found.sides is not None
        rows = np.flatnonzero(found.sides == TEST) if TEST in found.sides else np.arange(len(found.sides))
        inputs.add(found.values[rows])
        names = [found.labels[row] for row in rows.tolist()]
    elif model.rebuilds:  # it needs no labels
        inputs.add(path)
        names = inputs.names
    elif path.is_dir():
        pictures = list_pictures(path)
        pictures = [picture for picture in pictures if picture.side == TEST] or pictures
        _indices(model, [picture.label for picture in pictures])  # before the slow part
        names = [picture.label for picture in pictures if inputs.add_picture_file(picture.path)]
    else:
        from sigmoidlab.data.readers.columns import model_inputs  # only tables pay for importing pandas
        from sigmoidlab.data.readers.table import Table

        found = model_inputs(Table(path, decimal=decimal), model.data, labelled=True, label=label)
        names = list(found.labels)
        inputs.add_rows(found.values, names)
    return Labelled(inputs.values, _indices(model, names), skipped_note(inputs.skipped))


def _indices(model: TrainedModel, names: Sequence[str]) -> np.ndarray:
    if model.rebuilds:  # it has no use for them
        return np.zeros(len(names), np.int64)
    by_key = {label_key(name): k for k, name in enumerate(model.classes)}
    index = {name: by_key.get(label_key(name)) for name in dict.fromkeys(names)}
    if unknown := [name for name, k in index.items() if k is None]:
        raise UserError(
            f"The network has no class {', '.join(map(repr, unknown[:10]))}. "
            f"Rename or remove those samples; its classes are {', '.join(model.classes[:30])}."
        )
    return np.array([index[name] for name in names], np.int64)
