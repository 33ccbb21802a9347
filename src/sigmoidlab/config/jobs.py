"""From what Hydra has composed to the plain values that a run stores. No `DictConfig` goes further in."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra import compose
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from sigmoidlab.config.keys import Config, changed, flatten, key_of
from sigmoidlab.config.location import HOME
from sigmoidlab.config.recipes import with_recipe
from sigmoidlab.runs.folder import Job, placed
from sigmoidlab.runs.migrations import migrate_config
from sigmoidlab.runs.sweep_folder import run_of
from sigmoidlab.runs.trust import check_targets

# What `init=` takes over from its run, unless the command says otherwise.
_INHERITED_GROUPS = ("data", "model", "optimizer", "schedule", "metrics")
_INHERITED_KEYS = ("loss", "monitor", "trainer.precision", "trainer.gradient_clip_val")


def plain(node: Any, resolve: bool = True) -> Any:
    return OmegaConf.to_container(node, resolve=resolve, enum_to_str=True, throw_on_missing=resolve)


def without_hydra(config: DictConfig) -> DictConfig:
    return OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])


def current_job(config: DictConfig) -> Job:
    hydra = plain(HydraConfig.get(), resolve=False)
    overrides = hydra["overrides"]["task"]
    return Job(job_config(config, overrides), overrides, hydra)


def job_config(composed: DictConfig, overrides: list[str]) -> Config:
    """The settings to store: resolved, decided, and with paths that hold in any working folder."""
    config, typed = migrate_config(plain(composed)), set(map(key_of, overrides))
    for key in ("resume", "cluster", "search"):  # they say how a run was started, not what it is
        config.pop(key, None)
    if not all(isinstance(config.get(group), dict) for group in _INHERITED_GROUPS):
        return config  # for `parse` to refuse
    for node, key in ((config, "init"), *((config["data"], key) for key in ("root", "path", "test_path"))):
        if type(node.get(key)) in (str, int):
            node[key] = str(Path(str(node[key])).expanduser().absolute())
    for group in ("optimizer", "schedule"):
        config[group] = _without_leftovers(group, config[group], typed)
    if isinstance(config.get("init"), str):
        config = _inherited(config, typed)
    if config.get("recipe") == "auto":
        given = _given(config, typed) if config["data"].get("path") else {}
        config = with_recipe(config, typed | {key for key, value in given.items() if value != "auto"})
    if config["model"].get("one_output") and config.get("loss") == "mse":
        config["model"]["one_output"] = False  # it compares each class's own sigmoid with 0 or 1
    if config.get("loss") == "auto":
        # Sigmoid outputs train well only from the built-in MLP's first biases.
        is_mlp = config["model"].get("name") == "mlp" and not config["model"].get("_target_")
        config["loss"] = "bce" if is_mlp else "cross_entropy"
    return config


def _without_leftovers(group: str, values: Config, typed: set[str]) -> Config:
    """A class named by `_target_` keeps its own defaults, not those that conf/ has for another.

    The rate stays.
    """
    if not values.get("_target_") or "name" not in values:
        return values
    shipped = HOME / "conf" / group / f"{values['name']}.yaml"
    defaults = yaml.safe_load(shipped.read_bytes()) if shipped.is_file() else {}
    return {
        key: value
        for key, value in values.items()
        if key == "lr" or f"{group}.{key}" in typed or (key, value) not in defaults.items()
    }


def _inherited(config: Config, typed: set[str]) -> Config:
    stored = placed(run_of(Path(config["init"])).read_config())
    given, theirs = _given(config, typed), dict(flatten(stored))
    groups = {
        group: stored[group]
        for group in _INHERITED_GROUPS
        if not {group, f"{group}.name", f"{group}._target_"} & (typed | given.keys())
    }
    check_targets(groups)
    keys = {key: theirs[key] for key in _INHERITED_KEYS if key in theirs}
    return changed(config | groups, keys | given)


def _given(config: Config, typed: set[str]) -> Config:
    return {k: v for k, v in flatten(config) if k in typed or (k, v) not in _defaults().items()}


@cache
def _defaults() -> Config:
    return dict(flatten(plain(compose("train"))))
