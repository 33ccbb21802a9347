"""`sigmoidlab train`, which is `python train.py`."""

from sigmoidlab.api import Task
from sigmoidlab.cli.terminal import Terminal
from sigmoidlab.config.program import run_hydra, train_py


def main(arguments: list[str]) -> None:
    with Terminal() as terminal:
        run_hydra(Task(terminal, train_py()), arguments)
