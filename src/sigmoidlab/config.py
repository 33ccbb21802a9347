"""The edge between Hydra and the rest: composed configs leave here as plain values."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sigmoidlab.errors import UserError
from sigmoidlab.rules import unknown_setting
from sigmoidlab.runs.folder import Job
from sigmoidlab.settings import Config, Data, flatten, parse

_TEXT_KEYS = ("resume", "data.path", "data.root", "data.label", "hydra.run.dir", "hydra.sweep.dir")
_PACKAGE = Path(__file__).resolve().parent
# A wheel carries conf/ inside the package; a checkout has it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


def plain(node: Any, resolve: bool = True) -> Any:
    return OmegaConf.to_container(node, resolve=resolve, enum_to_str=True, throw_on_missing=resolve)


def without_hydra(config: DictConfig) -> DictConfig:
    return OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])


def job_config(config: DictConfig) -> Config:
    """The settings to store: resolved, and with paths that hold in any working folder."""
    values = plain(config)
    for key in ("resume", "cluster", "search"):  # they say how a run was started, not what it is
        values.pop(key, None)
    data = values.get("data")
    for key in ("root", "path"):
        if isinstance(data, dict) and type(data.get(key)) in (str, int):
            data[key] = str(Path(str(data[key])).expanduser().absolute())
    return values


def current_job(config: DictConfig) -> Job:
    hydra = plain(HydraConfig.get(), resolve=False)
    return Job(job_config(config), hydra["overrides"]["task"], hydra)


def quoted(word: str) -> str:
    """Lets a path or a column's name have the accents and brackets that Hydra's grammar refuses."""
    key, _, value = word.partition("=")
    if key not in _TEXT_KEYS or re.fullmatch(r"""null|["'].*|(choice|glob)\(.*\)""", value):
        return word
    is_sweep = key.startswith("data.") and not Path(value).exists()
    # Quotes also keep a folder named 007 from becoming the number 7.
    return (
        key
        + "="
        + ",".join(
            part
            if re.fullmatch(r"[./]*[A-Za-z][\w./-]*", part, re.ASCII)
            else QuotedString(part, Quote.double).with_quotes()
            for part in (value.split(",") if is_sweep else [value])
        )
    )


def data_settings(overrides: list[str]) -> Data:
    """The data that training would use with these overrides."""
    for word in overrides:
        if not word.lstrip("+").startswith(("data=", "data.")):
            raise UserError(f"{word} does not describe data. Give only data= and data.KEY= settings.")
    with hydra_errors(), initialize_config_dir(str(CONF), version_base="1.3"):
        return parse(job_config(compose("train", list(map(quoted, overrides))))).data


@contextmanager
def hydra_errors() -> Iterator[None]:
    """Turns Hydra's complaints about a command line into a `UserError`."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        message = str(error).strip()
        if mistyped := re.match(r"Could not override '(.+?)'", message):
            raise _unknown(mistyped[1], error.__cause__) from None
        lines = message.split("\nConfig search path:")[0].split("\n    full_key:")[0].strip()
        raise UserError(f"{lines}\n--help lists the settings.") from None
    except (yaml.YAMLError, UnicodeDecodeError) as error:
        raise UserError(f"A config file is not YAML in UTF-8. Mend it: {error}") from None


def _unknown(key: str, cause: BaseException | None) -> UserError:
    """The choices made, such as `model=logreg`, decide which keys exist."""
    if key == "data.label":
        return UserError("data.label is for tables. Add data=csv.")
    node = getattr(cause, "parent_node", None)
    known = [name for name, _ in flatten(plain(node._get_root(), resolve=False))] if node is not None else []
    error = unknown_setting(key, [*known, *(name.split(".")[0] for name in known)])
    return (
        UserError(f"{error} To add an argument for your own class, write +{key}=") if _is_open(key) else error
    )


def _is_open(key: str) -> bool:
    return key.startswith("logger.") or (key.startswith("model.") and key != "model.hidden")
