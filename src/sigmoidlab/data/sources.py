"""From the `data` settings to a dataset."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from sigmoidlab import settings
from sigmoidlab.data import mnist
from sigmoidlab.data.dataset import Dataset


def load_dataset(data: settings.Data) -> Dataset:
    if data.name == "mnist_5k":
        return mnist.load_sample()
    mirrors = [data.mirrors] if isinstance(data.mirrors, str) else data.mirrors or ()
    return mnist.load_official(data.name, data_root(data), mirrors)


def data_root(data: settings.Data) -> Path:
    return Path(data.root or os.environ.get("SIGMOIDLAB_DATA") or user_cache_path("sigmoidlab")).expanduser()
