"""From the `data` settings to a dataset."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from sigmoidlab.config import settings
from sigmoidlab.data.dataset import Dataset, Description
from sigmoidlab.data.labels import label_key
from sigmoidlab.data.readers import mnist
from sigmoidlab.data.readers.folder import read_folder
from sigmoidlab.data.readers.idx import read_idx
from sigmoidlab.data.readers.notmnist import read_notmnist
from sigmoidlab.data.splits import Samples, assemble
from sigmoidlab.errors import UserError


def load_dataset(data: settings.Data, like: Description | None = None) -> Dataset:
    """`like` describes the data of a trained network, which is to go on training with this."""
    mirrors = [data.mirrors] if isinstance(data.mirrors, str) else data.mirrors or ()
    if data.name == "mnist_5k":
        dataset = mnist.load_sample()
    elif data.name in mnist.SOURCES:
        dataset = mnist.load_official(data.name, data_root(data), mirrors)
    elif data.name == "notmnist":
        dataset = assemble(data.name, read_notmnist(data_root(data), mirrors))
    else:
        dataset = assemble(data.name, _own(data, like))
    return _conformed(dataset, like) if like else dataset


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
    path = Path(str(data.path))
    if not path.exists():
        raise UserError(f"{path} does not exist. Check data.path.")
    if data.name == "folder":
        if like and like["form"] == "table":
            raise UserError("The run in init= was trained on a table. Give it one, with data=csv.")
        return read_folder(path, data.size, data_root(data) / "cache", like)
    if data.name == "idx":
        return read_idx(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a table in it, or use data=folder for pictures.")
    from sigmoidlab.data.readers.columns import model_inputs, training_samples  # only tables need pandas
    from sigmoidlab.data.readers.table import Table

    table = Table(path, data.header, data.decimal)
    if not like:
        return training_samples(table, data.label)
    found = model_inputs(table, like, labelled=True, label=data.label)
    values = found.values.astype(np.float64) if like["form"] == "table" else found.values.astype(np.uint8)
    columns: Description = {key: like[key] for key in ("label_at", "features", "label") if key in like}
    return replace(found, values=values.reshape(-1, *like["shape"]), schema=columns)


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
