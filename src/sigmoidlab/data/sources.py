"""From the `data` settings to a dataset."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from sigmoidlab.config import settings
from sigmoidlab.data import memo
from sigmoidlab.data.dataset import Dataset, Description
from sigmoidlab.data.labels import label_key, positive_class
from sigmoidlab.data.readers import mnist
from sigmoidlab.data.readers.class_folders import named_folder
from sigmoidlab.data.readers.folder import read_folder
from sigmoidlab.data.readers.idx import read_idx
from sigmoidlab.data.readers.notmnist import read_notmnist
from sigmoidlab.data.schema import listed
from sigmoidlab.data.splits import Samples, assemble
from sigmoidlab.errors import UserError


def load_dataset(
    data: settings.Data, like: Description | None = None, own: Description | None = None
) -> Dataset:
    """`like` describes the data of a trained network, which is to go on training with this.

    `own` is what a run stored of this very data.
    """
    kept = {} if like or own else memo.current()
    if data.source not in kept:
        dataset = _read(data, like, own)
        dataset = _conformed(dataset, like) if like else dataset
        counts = dataset.counts
        classes = listed([f"{name} ({n:,})" for name, n in zip(dataset.classes, counts, strict=True)], 30)
        notes, schema = [f"Classes: {classes}"] if data.path else [], dict(dataset.schema)
        if positive := positive_class(dataset.classes, dataset.labels, data.positive):
            schema["positive"] = positive
            notes.append(f"The positive class is {positive}. data.positive= names the other.")
        if data.class_weight:
            schema["class_weight"] = (counts.sum() / len(counts) / counts.clip(1)).tolist()
        kept[data.source] = replace(
            dataset, schema=schema, notes=(*dataset.notes, *notes), format=data.format
        )
    return kept[data.source]


def _read(data: settings.Data, like: Description | None, own: Description | None) -> Dataset:
    mirrors = [data.mirrors] if isinstance(data.mirrors, str) else data.mirrors or ()
    if data.path:
        if own and not like and (data.format == 1 or data.name == "csv"):
            like = own | {"format": data.format, "resumed": True}
        return assemble(data.name, _own(data, like), data.holdout, data.format)
    if data.name == "mnist_5k":
        dataset = mnist.load_sample()
    elif data.name in mnist.SOURCES:
        dataset = mnist.load_official(data.name, data_root(data), mirrors)
    else:  # its repeated pictures are all copies
        dataset = assemble(data.name, read_notmnist(data_root(data), mirrors), format=1)
    return dataset if data.holdout else replace(dataset, val_end=dataset.test_end, holdout=False)


def data_root(data: settings.Data) -> Path:
    try:
        return Path(
            data.root or os.environ.get("SIGMOIDLAB_DATA") or user_cache_path("sigmoidlab")
        ).expanduser()
    except RuntimeError:
        raise UserError(
            "There is no home folder to keep data in. Set SIGMOIDLAB_DATA, or data.root."
        ) from None


def _own(data: settings.Data, like: Description | None) -> Samples:
    for key in ("path", "test_path"):
        if getattr(data, key) and not named_folder(Path(getattr(data, key))).exists():
            raise UserError(f"{getattr(data, key)} does not exist. Check data.{key}.")
    path = Path(str(data.path))
    if data.name == "folder":
        if like and like["form"] == "table":
            raise UserError("The run in init= was trained on a table. Give it one, with data=csv.")
        return read_folder(path, data.size, data_root(data) / "cache", like)
    if data.name == "idx":
        return read_idx(path, like)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a table in it, or use data=folder for pictures.")
    from sigmoidlab.data.readers.own_table import read_own_table  # only tables pay for importing pandas

    return read_own_table(data, like)


def _conformed(dataset: Dataset, like: Description) -> Dataset:
    """Keeps the network's classes if the data has no others."""
    if list(dataset.shape) != like["shape"]:
        raise UserError(
            f"The run in init= takes samples of shape {like['shape']}, and these have {list(dataset.shape)}. "
            "Start from another run, or from none."
        )
    known = {label_key(name): k for k, name in enumerate(like["classes"])}
    if not all(label_key(name) in known for name in dataset.classes):
        note = "The classes are new to the run in init=, so its last layer starts afresh."
        return replace(dataset, known_form=like["form"], notes=(*dataset.notes, note))
    labels = np.array([known[label_key(name)] for name in dataset.classes])[dataset.labels]
    return replace(dataset, known_form=like["form"], labels=labels, classes=tuple(like["classes"]))
