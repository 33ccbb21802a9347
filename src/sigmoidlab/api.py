"""`sigmoidlab.train`, and the part of it that the command line shares."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from hydra import initialize_config_dir
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from sigmoidlab.config import CONF, current_job, hydra_errors, plain, quoted, without_hydra
from sigmoidlab.errors import UserError
from sigmoidlab.launch import Launch, make_driver
from sigmoidlab.runs.files import locked
from sigmoidlab.runs.folder import Job, Run, Trial, check_unused
from sigmoidlab.runs.sweep_folder import Sweep
from sigmoidlab.runs.trust import check_targets, remember_targets
from sigmoidlab.settings import Config, changed, flatten, parse
from sigmoidlab.watcher import Watcher

# Settings that say where to train rather than what, and so may change on resume.
PLACEMENT = (
    "data.root",
    "data.mirrors",
    "data.path",
    "trainer.accelerator",
    "trainer.devices",
    "trainer.threads",
    "trainer.cuda_graph",
    "trainer.enable_progress_bar",
)


def train(overrides: Sequence[str] | str = ()) -> Run | Sweep:
    """Trains as the command line would, silently.

    A run has `.folder` and `.results`. A sweep, asked for by `-m` or `search=`, has `.runs` and `.winner`.
    """
    given = shlex.split(overrides) if isinstance(overrides, str) else list(overrides)
    words = [quoted(word) for word in given if word not in ("-m", "--multirun")]
    with hydra_errors(), initialize_config_dir(str(CONF), job_name="train", version_base="1.3"):
        loader = GlobalHydra.instance().config_loader()
        is_sweep = len(words) < len(given) or any(word.startswith("search=") for word in words)
        config = loader.load_configuration("train", words, RunMode.MULTIRUN if is_sweep else RunMode.RUN)
        if is_sweep:
            return sweep_composed(Launch(config, HydraContext(loader, Callbacks(config))), Watcher())
        config.hydra.runtime.output_dir = str(Path(config.hydra.run.dir).absolute())
        HydraConfig.instance().set_config(config)
        return run_composed(without_hydra(config), Watcher())


def run_composed(config: DictConfig, watcher: Watcher) -> Run | Sweep:
    job = current_job(config)
    if config.get("resume"):
        return _resume(config, job.overrides, watcher)
    if config.cluster.name == "slurm":
        raise UserError("cluster=slurm sends sweeps. Add -m, which also works for a single trial.")
    trial = Trial(Run(Path(HydraConfig.get().runtime.output_dir)), parse(job.config))
    check_unused(trial.run.folder)
    remember_targets(trial.settings)
    return _train_run(trial, job, watcher)


def sweep_composed(launch: Launch, watcher: Watcher) -> Run | Sweep:
    if launch.config.get("resume"):
        return _resume(
            without_hydra(launch.config), plain(launch.config.hydra.overrides.task, False), watcher
        )
    return launch.run(watcher)


def _train_run(trial: Trial, job: Job | None, watcher: Watcher) -> Run:
    watcher.before_imports([trial.settings])
    from sigmoidlab.training.single import train_run

    train_run(trial, job, watcher)
    return trial.run


def _resume(config: DictConfig, overrides: list[str], watcher: Watcher) -> Run | Sweep:
    keys = {override.split("=")[0].lstrip("+~") for override in overrides}
    for key in keys - {"resume", *PLACEMENT}:
        if key.split(".")[0] != "cluster":
            raise UserError(
                f"{key} cannot be given with resume=, which continues with the stored settings. "
                "Remove it, or start a new run."
            )
    given = {key: value for key, value in flatten(plain(config)) if key in keys - {"resume"}}
    placement = {key: value for key, value in given.items() if key in PLACEMENT}
    folder = Path(str(config.resume)).expanduser()
    folder = folder.parent if folder.is_file() else folder  # people paste a checkpoint's path too

    sweep = Sweep(folder)
    if not sweep.index_file.exists():
        if any(key.startswith("cluster") for key in keys):
            raise UserError(f"cluster settings are for sweeps, and {folder} is not one. Remove them.")
        trial = Trial.open(folder, placement)
        if trial.run.has_ended:
            return trial.run
        check_targets(trial.settings)
        return _train_run(trial, None, watcher)

    index = sweep.index
    changes = {key.removeprefix("cluster."): value for key, value in given.items() if key not in PLACEMENT}
    cluster: Config = (
        index["cluster"] | changes | ({"name": config.cluster.name} if "cluster" in keys else {})
    )
    configs = [run.read_config() for run in sweep.runs if run.is_readable]
    configs += [index["search"]["job"]["config"]] if index.get("search") else []
    planned = [parse(changed(stored, placement)) for stored in configs]
    for settings in planned:
        check_targets(settings)
    with locked(folder):
        driver = make_driver(sweep, cluster, placement, planned, watcher)
        sweep.update(cluster=cluster)
        driver.train()
        driver.conclude()
    return sweep
