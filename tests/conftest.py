import functools
import itertools

import pytest
import torch
from helpers import SMALL
from hypothesis import HealthCheck, settings

import sigmoidlab
import sigmoidlab.training  # before MKL's first call, as in the product
from sigmoidlab.data import mnist

settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

mnist.load_sample = functools.cache(mnist.load_sample)


def pytest_collection_modifyitems(items):
    for item in items:
        if "gpu" in item.keywords and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="needs a CUDA device"))


@pytest.fixture(autouse=True)
def scratch(tmp_path, tmp_path_factory, monkeypatch):
    """No test touches the checkout or the user's data."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SIGMOIDLAB_DATA", str(tmp_path / "data-root"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def train(tmp_path):
    """Trains a small run on the digit sample, in this process."""
    numbers = itertools.count()

    def run(*overrides):
        folder = f"hydra.run.dir={tmp_path}/run{next(numbers)}"
        return sigmoidlab.train(
            ["data=mnist_5k", "trainer.accelerator=cpu", "trainer.max_epochs=2", folder, *overrides]
        )

    return run


@pytest.fixture
def sweep(tmp_path):
    """Trains a small sweep on the digit sample, from this process."""
    numbers = itertools.count()

    def run(*overrides):
        return sigmoidlab.train(
            ["-m", *SMALL, f"hydra.sweep.dir={tmp_path}/sweep{next(numbers)}", *overrides]
        )

    return run
