"""From the `data` settings to a dataset."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from sigmoidlab import settings
from sigmoidlab.data import mnist
from sigmoidlab.data.dataset import Dataset
from sigmoidlab.data.folder import read_folder
from sigmoidlab.data.idx import read_idx
from sigmoidlab.data.notmnist import read_notmnist
from sigmoidlab.data.splits import Samples, assemble
from sigmoidlab.errors import UserError


def load_dataset(data: settings.Data) -> Dataset:
    mirrors = [data.mirrors] if isinstance(data.mirrors, str) else data.mirrors or ()
    if data.name == "mnist_5k":
        return mnist.load_sample()
    if data.name in mnist.SOURCES:
        return mnist.load_official(data.name, data_root(data), mirrors)
    return assemble(
        data.name, read_notmnist(data_root(data), mirrors) if data.name == "notmnist" else _own(data)
    )


def data_root(data: settings.Data) -> Path:
    return Path(data.root or os.environ.get("SIGMOIDLAB_DATA") or user_cache_path("sigmoidlab")).expanduser()


def _own(data: settings.Data) -> Samples:
    path = Path(str(data.path))
    if not path.exists():
        raise UserError(f"{path} does not exist. Check data.path.")
    if data.name == "folder":
        return read_folder(path, data.size, data_root(data) / "cache")
    if data.name == "idx":
        return read_idx(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a table in it, or use data=folder for pictures.")
    from sigmoidlab.data.columns import training_samples  # only tables pay for importing pandas
    from sigmoidlab.data.table import Table

    return training_samples(Table(path, data.header, data.decimal), data.label)
