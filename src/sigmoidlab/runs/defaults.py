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
        if (file := HOME / "conf" / group / f"{option}.yaml").is_file():
            config[group] = config.get(group, {}) | yaml.safe_load(file.read_bytes())
    return dict(flatten(config)) | {"loss": "bce", "recipe": "usual"}  # what `auto` is for the default run


def shareable(values: Config) -> Config:
    """By dotted key: with file names in place of paths, and without what may hold a secret."""
    return {
        key: PurePath(str(value).strip("'\"")).name if key.lstrip("+") in _PATHS and value else value
        for key, value in values.items()
        if not key.lstrip("+").startswith(_PRIVATE)
    }


def differences(config: Config) -> dict[str, Any]:
    return {
        key: value for key, value in shareable(dict(flatten(config))).items() if value != defaults().get(key)
    }


def data_title(config: Config) -> str:
    return PurePath(str(config["data"].get("path") or config["data"]["name"]).removesuffix("*")).name


def run_title(config: Config) -> str:
    subject = f"{config['model'].get('_target_') or config['model']['name']} on {data_title(config)}"
    return f"{config['name']}: {subject}" if config["name"] else subject
