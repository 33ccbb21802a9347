"""The one way into Hydra, which the command line and `sigmoidlab.train` share."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobRuntime, env_override, get_valid_filename
from hydra.version import VersionBase
from omegaconf import DictConfig, OmegaConf

from sigmoidlab.config.arguments import for_hydra, hydra_errors
from sigmoidlab.config.jobs import job_config
from sigmoidlab.config.keys import key_of
from sigmoidlab.config.location import HOME
from sigmoidlab.config.settings import Data, parse
from sigmoidlab.data.memo import reading_once
from sigmoidlab.errors import UserError
from sigmoidlab.runs.folder import Trial
from sigmoidlab.training.watcher import Watcher

Train = Callable[[Trial, Watcher], None]


def run_hydra(task: Callable[[DictConfig], object], arguments: Sequence[str]) -> None:
    """Hydra calls `task` for a run, and hands it to the sweeper for a sweep."""
    OmegaConf.register_new_resolver("sigmoidlab.suffix", _suffix, replace=True)
    words = for_hydra(arguments)
    keys = set(map(key_of, words))
    for at, word in enumerate(words[:-1]):
        if word in ("--config-path", "-cp") and Path(words[at + 1]).is_dir():
            words[at + 1] = str(Path(words[at + 1]).absolute())  # Hydra would start from this file's folder
            if Path(words[at + 1]).name == ".hydra":
                words += [word for word in _BESIDE_A_STORED_CONFIG if key_of(word) not in keys]
    if "resume" in keys and "hydra.run.dir" not in keys:
        words.append("hydra.run.dir=.")  # Hydra makes its folder even where none is needed
    # With HYDRA_FULL_ERROR it passes errors on, and we word them.
    with (
        _apart_from_the_callers_hydra(words),
        env_override({"HYDRA_FULL_ERROR": "1"}),
        hydra_errors(),
        reading_once(),
    ):
        hydra.main(str(HOME / "conf"), "train", version_base="1.3")(task)()


# A run's stored config has no `hydra` group, so it gets the one of conf/train.yaml.
_BESIDE_A_STORED_CONFIG = (
    "hydra.run.dir='outputs/${now:%Y-%m-%d_%H-%M-%S_%f}'",
    "hydra.sweep.dir='outputs/${now:%Y-%m-%d_%H-%M-%S_%f}_sweep'",
    "hydra.output_subdir=null",
    "hydra/job_logging=none",
    "hydra/hydra_logging=none",
    "hydra/launcher=stacks",
    "hydra/sweeper=stacks",
)


def train_py() -> Train:
    """The `train` function of train.py, which lies outside the package in a checkout."""
    spec = spec_from_file_location("sigmoidlab_train", HOME / "train.py")
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    return module.train


def data_settings(overrides: list[str]) -> Data:
    """The data that training would use with these overrides."""
    for word in overrides:
        if not word.lstrip("+").startswith(("data=", "data.")):
            raise UserError(f"{word} does not describe data. Give only data= and data.KEY= settings.")
    found: list[Data] = []
    run_hydra(
        lambda config: found.append(parse(job_config(config, overrides)).data),
        [*overrides, "resume=null", "recipe=usual"],
    )
    return found[0]


def _suffix(name: object) -> str:
    return f"_{get_valid_filename(str(name))[:60]}" if name else ""


@contextmanager
def _apart_from_the_callers_hydra(words: list[str]) -> Iterator[None]:
    """Hydra reads `sys.argv` and keeps its state in singletons, which the caller may be using too."""
    state = GlobalHydra.instance(), HydraConfig.instance(), JobRuntime(), VersionBase.instance()
    before, argv = [dict(vars(singleton)) for singleton in state], sys.argv
    GlobalHydra.instance().clear()
    JobRuntime().conf = OmegaConf.create()
    sys.argv = [*argv[:1], *words] if argv else ["", *words]
    try:
        yield
    finally:
        sys.argv = argv
        for singleton, attributes in zip(state, before, strict=True):
            vars(singleton).update(attributes)
