"""The command line as people type it, put into the form that Hydra takes; and Hydra's complaints about it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sigmoidlab.config.keys import flatten, key_of, unknown_setting
from sigmoidlab.config.settings import READER_KEYS
from sigmoidlab.errors import UserError

_TEXT_KEYS = (
    "resume",
    "init",
    "name",
    "data.path",
    "data.root",
    "data.test_path",
    "data.label",
    "data.group",
    "data.positive",
    "data.ignore",
    "data.categorical",
    "data.features",
    "hydra.run.dir",
    "hydra.sweep.dir",
)
_SWEPT_TEXT = ("data.", "init", "name")
_ITS_OWN_ARGUMENTS = ("model.", "logger.", "callbacks.", "metrics.")


def for_hydra(arguments: Sequence[str]) -> list[str]:
    keys = set(map(key_of, arguments))
    # ++ sets a key whether or not the config has it, which a user cannot know of a library's arguments.
    open_groups = ["+trainer.", "+model.dropout"]
    for group in ("optimizer", "schedule"):
        open_groups += [f"{group}.", f"+{group}."] if keys & {f"{group}._target_", "init"} else []
    words = ["++" + word.lstrip("+") if word.startswith(tuple(open_groups)) else word for word in arguments]
    words = [_quoted(re.sub("^monitor=val/", "monitor=", word)) for word in words]
    # Hydra takes flags only before or after all overrides.
    return sorted(words, key=lambda word: "=" in word and not word.startswith("-"))


def _quoted(word: str) -> str:
    """Lets a path or a column's name have the accents and brackets that Hydra's grammar refuses."""
    key, _, value = word.partition("=")
    if key not in _TEXT_KEYS or re.fullmatch(r"""null|["'].*|(choice|glob)\(.*\)""", value):
        return word
    if key in ("data.ignore", "data.categorical", "data.features") and value.startswith("["):
        return word
    is_sweep = key.startswith(_SWEPT_TEXT) and not Path(value).exists()
    # Quotes also keep a folder named 007 from becoming the number 7.
    parts = (
        part
        if re.fullmatch(r"[./]*[A-Za-z][\w./-]*", part, re.ASCII)
        else QuotedString(part, Quote.double).with_quotes()
        for part in (value.split(",") if is_sweep else [value])
    )
    return f"{key}={','.join(parts)}"


@contextmanager
def hydra_errors() -> Iterator[None]:
    """Turns Hydra's complaints into a `UserError`."""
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
    if key.startswith("data.") and (reader := READER_KEYS.get(key.removeprefix("data."))):
        return UserError(f"{key} is for data={reader}. Add data={reader}.")
    if key in ("optimizer.l2", "optimizer.iterations"):
        return UserError(f"{key} is for optimizer=lbfgs. Add that.")
    node = getattr(cause, "parent_node", None)
    config = OmegaConf.to_container(node._get_root()) if node is not None else {}
    known = [name for name, _ in flatten(config)]  # type: ignore[arg-type]
    error = unknown_setting(key, [*known, *(name.split(".")[0] for name in known)])
    if key.startswith("trainer."):
        return UserError(f"{error} To pass it to Lightning's Trainer, write +{key}=")
    if key.startswith(_ITS_OWN_ARGUMENTS) and key != "model.hidden":
        return UserError(f"{error} To add a class of your choice or an argument for it, write +{key}=")
    return error
