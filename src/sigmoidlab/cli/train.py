"""`sigmoidlab train` and `python train.py`: the Hydra program."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn
from omegaconf import DictConfig

from sigmoidlab.api import run_composed, sweep_composed
from sigmoidlab.cli.exits import short_errors
from sigmoidlab.cli.summary import summarise
from sigmoidlab.cli.terminal import Terminal
from sigmoidlab.config import CONF, hydra_errors, quoted
from sigmoidlab.launch import Launch
from sigmoidlab.runs.folder import Run
from sigmoidlab.runs.scores import merit


def main(arguments: list[str]) -> None:
    # Hydra takes -m only before or after all overrides.
    sys.argv[1:] = sorted(map(quoted, arguments), key=lambda word: word not in ("-m", "--multirun"))
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra passes errors on, and we word them
    with hydra_errors():
        hydra.main(str(CONF), "train", version_base="1.3")(_task)()


def sweep(launch: Launch) -> list[JobReturn]:
    """Hydra's sweeper calls this in place of `_task`."""
    with Terminal() as terminal:
        trained = sweep_composed(launch, terminal)
    summarise(trained)
    return launch.returns


def _task(config: DictConfig) -> float | None:
    try:
        with short_errors(), hydra_errors(), Terminal() as terminal:
            trained = run_composed(config, terminal)
    finally:
        with suppress(OSError):  # Hydra makes its folder even for a resume or a mistake
            Path(HydraConfig.get().runtime.output_dir).rmdir()
    summarise(trained)
    return merit(trained.results["val"])[0] if isinstance(trained, Run) else None
