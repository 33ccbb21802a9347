"""A line on each run and sweep in a folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from sigmoidlab.errors import UserError
from sigmoidlab.runs.defaults import defaults, differences, shareable
from sigmoidlab.runs.folder import Results, Run
from sigmoidlab.runs.scores import monitored, show_metric, val_title
from sigmoidlab.runs.sweep_folder import Sweep, holds_training, swept_values

_DEEPEST = 3  # folders below the one that is listed
_MOST_VALUES = 4


class Entry(NamedTuple):
    folder: str
    name: str = ""
    changes: str = ""  # what the command gave, where that is not the default
    status: str = "damaged"
    score: str = ""


def entries(root: Path) -> Iterator[Entry]:
    """A sweep is one entry, unless it is the `root`."""
    for folder in [root] if Run(root).config_file.is_file() else _folders(root, _DEEPEST):
        shown = str(folder.relative_to(root)) if folder != root else root.absolute().name
        try:
            yield (
                _of_sweep(Sweep(folder), shown)
                if Sweep(folder).index_file.exists()
                else _of_run(Run(folder), shown)
            )
        except (UserError, OSError, KeyError, yaml.YAMLError):
            yield Entry(shown)


def _folders(root: Path, depth: int) -> Iterator[Path]:
    for folder in sorted(
        root.glob("[!.]*/"), key=lambda path: (path.name.isdecimal() and len(path.name), path.name)
    ):
        if holds_training(folder):
            yield folder
        elif depth > 1:
            yield from _folders(folder, depth - 1)


def _of_run(run: Run, shown: str) -> Entry:
    results = run.results
    given = yaml.load(run.config_file.with_stem("overrides").read_bytes(), yaml.CSafeLoader)
    values = swept_values({"": given or []})
    stored = run.config_file.with_stem("hydra")
    if b"config_name: train\n" not in stored.read_bytes():  # another config file, so the command says little
        values = {
            key.removesuffix(".name"): [str(value)] for key, value in differences(run.read_config()).items()
        }
    changes = _changes(values)
    return Entry(shown, results.get("name") or "", changes, results.get("status", "waiting"), _score(results))


def _of_sweep(sweep: Sweep, shown: str) -> Entry:
    index, winners = sweep.index, [run.results for run in sweep.winners]
    values = swept_values(index["trials"])
    status = f"{len(index['trials']):,} trials, {'finished' if winners else 'interrupted'}"
    name = ", ".join(spelling.strip('"') for spelling in values.get("name", ()))
    return Entry(shown, name, _changes(values), status, "; ".join(map(_score, winners)))


def _changes(values: dict[str, list[str]]) -> str:
    words = []
    for key, spellings in values.items():
        shown = [str(value) for spelling in spellings for value in shareable({key: spelling}).values()]
        is_default = [spelling.casefold() for spelling in spellings] == [
            str(defaults().get(key, defaults().get(f"{key}.name"))).casefold()
        ]
        if shown and not is_default and key != "name":
            words.append(
                f"{key}={','.join(shown) if len(shown) <= _MOST_VALUES else f'({len(shown)} values)'}"
            )
    return " ".join(words)


def _score(results: Results) -> str:
    """Accuracy is what people compare runs by, even where the loss picked the epoch."""
    if not (val := results.get("val")):
        return ""
    metric = "accuracy" if "loss" in monitored(results) and "accuracy" in val else monitored(results)
    return f"{show_metric(metric, val[metric])} {metric}" + " in training" * (
        val_title(results) == "training"
    )
