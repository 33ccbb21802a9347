import functools
import gc
import itertools
import sys
from importlib import import_module
from subprocess import CompletedProcess

import pytest
import torch
from helpers import SMALL
from hypothesis import HealthCheck, settings

import sigmoidlab
from sigmoidlab.cli.exits import short_errors
from sigmoidlab.data.readers import mnist
from sigmoidlab.sweep.local import Worker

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
def cli(capsys):
    """Runs a `sigmoidlab` command in this process, which spares it seconds of imports."""

    def run(name, *words):
        capsys.readouterr()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", ["sigmoidlab"])
            patch.setattr(gc, "freeze", lambda: None)
            try:
                with short_errors():
                    import_module(f"sigmoidlab.cli.{name}").main(list(map(str, words)))
                code = 0
            except SystemExit as exit:
                code = exit.code or 0
        output, errors = capsys.readouterr()
        is_message = isinstance(code, str)
        return CompletedProcess(
            words, 1 if is_message else code, output, errors + (f"{code}\n" if is_message else "")
        )

    return run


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


@pytest.fixture
def stack_heights(monkeypatch):
    """Gives the number of trials in each group that was handed to a worker."""
    heights, give = [], Worker.give
    monkeypatch.setattr(
        Worker, "give", lambda self, task, group: heights.append(len(task.trials)) or give(self, task, group)
    )
    return lambda: heights
