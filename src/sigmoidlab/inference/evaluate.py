"""Scoring a trained network on its own test set, or on labelled data from elsewhere."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from sigmoidlab.data.dataset import SCORED_AT_ONCE
from sigmoidlab.data.labels import label_key
from sigmoidlab.data.readers.class_folders import list_pictures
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
    independent: float = 1.0  # the share of samples that are no copy or group-mate of another


def evaluate(model: TrainedModel, labelled: Labelled) -> Scores:
    labels = torch.from_numpy(labelled.labels).split(SCORED_AT_ONCE)
    batches = zip(model.batches(labelled.values), labels, strict=True)
    scores = Scorer(model.task, model.loss).score(model.network, batches, model.classes)
    if scores["loss"] is None:
        raise UserError("The network's outputs on this data are not finite. Check the data's units.")
    return scores


def own_part(model: TrainedModel, part: str) -> Labelled:
    data, dataset = model.settings.data, model.dataset()
    rows = dataset.rows(part, data.fold, data.folds)
    if not len(rows):
        raise UserError("This run has no test part, because of data.holdout=false. Name some labelled data.")
    return Labelled(
        dataset.samples[rows], dataset.labels[rows], (), len(np.unique(dataset.places[rows])) / len(rows)
    )


def from_path(
    model: TrainedModel, path: Path, label: str | None = None, decimal: str | None = None
) -> Labelled:
    """Class folders, IDX files or a table. Where they have a test part, that alone is used."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    inputs = Inputs(model.data, decimal)
    if is_idx(path):
        found = read_idx(path, model.data | {"format": model.settings.data.format, "resumed": True})
        inputs.notes += found.notes
        assert found.sides is not None
        rows = np.flatnonzero(found.sides == TEST) if TEST in found.sides else np.arange(len(found.sides))
        inputs.add(found.values[rows])
        names = [found.labels[row] for row in rows.tolist()]
    elif model.rebuilds:  # it needs no labels
        inputs.add(path)
        names = [item.name for item in inputs.items]
    elif path.is_dir():
        pictures = list_pictures(path, inputs.notes, model.classes)
        pictures = [picture for picture in pictures if picture.side == TEST] or pictures
        _indices(model, [picture.label for picture in pictures])  # before the slow part
        names = [picture.label for picture in pictures if inputs.add_picture_file(picture.path)]
    else:
        from sigmoidlab.data.readers import encoding, table_files  # only tables pay for importing pandas

        table = table_files.read_table(path, None, decimal, model.data)
        places = encoding.locate(table, model.data, labelled=True, label=label)
        assert places.label is not None
        names, rows, left_out = encoding.read_labels(table, places.label, model.classes)
        values, notes = encoding.encode(table, model.data, places, rows)
        inputs.add_rows(values, names)
        inputs.notes += [*table.notes, *left_out, *notes]
    values = inputs.values
    notes = [*inputs.notes, *skipped_note(inputs.skipped), *_trained_on(model, values)]
    return Labelled(values, _indices(model, names), notes)


def _trained_on(model: TrainedModel, values: np.ndarray) -> list[str]:
    data = model.settings.data
    if not data.path:  # a built-in dataset might have to be downloaded
        return []
    try:
        dataset = model.dataset()
    except (UserError, OSError):
        return [
            "The training data is gone or has changed, so it is not known whether these samples were in it."
        ]
    seen = dataset.count_among(dataset.split(data.fold, data.folds).train, values)
    note = f"Warning: it was trained on {seen:,} of these {len(values):,} samples, or on their equals."
    return [note] if seen else []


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
