"""`sigmoidlab train` and `python train.py`: the Hydra program."""

import os
import sys
from contextlib import closing, suppress
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from sigmoidlab.api import run_composed
from sigmoidlab.cli.display import print_run
from sigmoidlab.cli.terminal import Terminal
from sigmoidlab.config import CONF, hydra_errors
from sigmoidlab.errors import Stopped, UserError

terminal = Terminal()


def main(arguments: list[str]) -> None:
    sys.argv[1:] = arguments
    sys.path.append(str(Path.cwd()))  # where `model._target_` may lie, however the program was started
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra passes errors on, and we word them
    try:
        with hydra_errors(), closing(terminal):
            hydra.main(str(CONF), "train", version_base="1.3")(_task)()
    except (Stopped, OSError):
        command = terminal.resume_command()
        print(
            f"Stopped. Continue with:\n  {command}" if command else "Stopped before training.",
            file=sys.stderr,
        )
        raise


def _task(config: DictConfig) -> float:
    try:
        run = run_composed(config, terminal)
    finally:
        with suppress(OSError):  # Hydra makes its folder even for a resume or a mistake
            Path(HydraConfig.get().runtime.output_dir).rmdir()
    terminal.close()
    print_run(run)
    results = run.results
    if results["status"] != "finished":
        raise UserError(results["problem"])
    if "problem" in results:
        print(f"Warning: {results['problem']}", file=sys.stderr)
    return results["val"]["accuracy"]
