"""`sigmoidlab train`, which is `python train.py`."""

from sigmoidlab.api import Task
from sigmoidlab.cli.terminal import Terminal
from sigmoidlab.config.program import train_py


def main(arguments: list[str]) -> None:
    with Terminal() as terminal:
        Task(terminal, train_py()).run(arguments)
