"""`sigmoidlab.train`, and the part of it that the command line shares."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from hydra import compose, initialize_config_dir
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf, open_dict

from sigmoidlab.config import CONF, current_job, hydra_errors
from sigmoidlab.errors import UserError
from sigmoidlab.runs.folder import Job, Run, Trial, check_unused
from sigmoidlab.settings import Config, flatten, parse
from sigmoidlab.watcher import Watcher

# Settings that say where to train rather than what, and so may change on resume.
PLACEMENT = (
    "data.root",
    "data.mirrors",
    "trainer.accelerator",
    "trainer.devices",
    "trainer.threads",
    "trainer.cuda_graph",
    "trainer.enable_progress_bar",
)


def train(overrides: Sequence[str] | str = ()) -> Run:
    """Trains as the command line would, silently. The run has `.folder` and `.results`."""
    words = shlex.split(overrides) if isinstance(overrides, str) else list(overrides)
    with hydra_errors(), initialize_config_dir(str(CONF), job_name="train", version_base="1.3"):
        config = compose("train", words, return_hydra_config=True)
        config.hydra.runtime.output_dir = str(Path(config.hydra.run.dir).absolute())
        HydraConfig.instance().set_config(config)
        with open_dict(settings := config.copy()):
            del settings["hydra"]
        return run_composed(settings, Watcher())


def run_composed(config: DictConfig, watcher: Watcher) -> Run:
    job: Job | None = current_job(config)
    assert job
    if resume := OmegaConf.select(config, "resume"):
        folder = Path(str(resume)).expanduser()
        # The run's own folder and its checkpoints are what people have at hand to paste.
        trial = Trial.open(folder.parent if folder.is_file() else folder, _placement(job))
        job = None
        if trial.run.results.get("status") in ("finished", "diverged"):
            return trial.run
    else:
        trial = Trial(Run(Path(HydraConfig.get().runtime.output_dir)), parse(job.config))
        check_unused(trial.run.folder)

    watcher.before_imports([trial.settings])
    from sigmoidlab.training.single import train_run

    train_run(trial, job, watcher)
    return trial.run


def _placement(job: Job) -> Config:
    keys = [override.split("=")[0].lstrip("+~") for override in job.overrides]
    for key in set(keys) - {"resume", *PLACEMENT}:
        raise UserError(
            f"{key} cannot be given with resume=, which continues with the stored settings. "
            "Remove it, or start a new run."
        )
    return {key: value for key, value in flatten(job.config) if key in keys}
