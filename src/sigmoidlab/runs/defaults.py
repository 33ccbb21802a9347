"""How a run's settings differ from the defaults, in a form that can be shown to others."""

from functools import cache
from pathlib import PurePath
from typing import Any

import yaml

from sigmoidlab.config.keys import Config, flatten
from sigmoidlab.config.location import HOME

_PATHS = ("data.path", "data.test_path", "init")
_PRIVATE = ("data.root", "data.mirrors", "logger.", "callbacks.", "hydra.", "-", "/")


@cache
def defaults() -> Config:
    """By dotted key. Read without Hydra, which takes longer than listing hundreds of runs."""
    config = yaml.safe_load((HOME / "conf/train.yaml").read_bytes())
    for choice in (choice for choice in config.pop("defaults") if isinstance(choice, dict)):
        ((group, option),) = choice.items()
        config[group] = config.get(group, {}) | _option(group, option)
    return dict(flatten(config)) | {"loss": "bce", "recipe": "usual"}  # what `auto` is for the default run


@cache
def _option(group: str, name: str) -> Config:
    files = {file.stem: file for file in (HOME / "conf" / group).glob("*.yaml")}
    return yaml.safe_load(files[name].read_bytes()) if name in files else {}


def shareable(values: Config) -> Config:
    """By dotted key: with file names in place of paths, and without what may hold a secret."""
    return {
        key: PurePath(str(value).strip("'\"")).name if key.lstrip("+") in _PATHS and value else value
        for key, value in values.items()
        if not key.lstrip("+").startswith(_PRIVATE)
    }


def differences(config: Config) -> dict[str, Any]:
    usual = dict(defaults())
    for group in ("model", "optimizer", "schedule"):  # a choice's own defaults come with it
        own = _option(group, str(config[group].get("name")))
        usual |= {f"{group}.{key}": value for key, value in own.get(group, own).items() if key != "name"}
    return {key: value for key, value in shareable(dict(flatten(config))).items() if value != usual.get(key)}


def data_title(config: Config) -> str:
    return PurePath(str(config["data"].get("path") or config["data"]["name"]).removesuffix("*")).name


def run_title(config: Config) -> str:
    subject = f"{config['model'].get('_target_') or config['model']['name']} on {data_title(config)}"
    return f"{config['name']}: {subject}" if config["name"] else subject
