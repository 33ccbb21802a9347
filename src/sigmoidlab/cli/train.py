"""`sigmoidlab train` and `python train.py`: the Hydra program."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from sigmoidlab.api import run_composed
from sigmoidlab.cli.display import print_run
from sigmoidlab.cli.exits import short_errors
from sigmoidlab.cli.terminal import Terminal
from sigmoidlab.config import CONF, hydra_errors


def main(arguments: list[str]) -> None:
    sys.argv[1:] = arguments
    sys.path.append(str(Path.cwd()))  # where `model._target_` may lie, however the program was started
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra passes errors on, and we word them
    with hydra_errors():
        hydra.main(str(CONF), "train", version_base="1.3")(_task)()


def _task(config: DictConfig) -> float:
    try:
        with short_errors(), hydra_errors(), Terminal() as terminal:
            run = run_composed(config, terminal)
    finally:
        with suppress(OSError):  # Hydra makes its folder even for a resume or a mistake
            Path(HydraConfig.get().runtime.output_dir).rmdir()
    print_run(run)
    results = run.results
    if results["status"] != "finished":
        sys.exit(f"Error: {results['problem']}")
    if "problem" in results:
        print(f"Warning: {results['problem']}", file=sys.stderr)
    return results["val"]["accuracy"]
