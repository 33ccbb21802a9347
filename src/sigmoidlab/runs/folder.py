"""A run's folder: its config and its results."""

import math
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from sigmoidlab.config.keys import Config, changed
from sigmoidlab.config.settings import Settings, parse
from sigmoidlab.errors import UserError
from sigmoidlab.runs.files import FORMAT, read_json, write_atomically, write_json
from sigmoidlab.runs.migrations import migrate_config
from sigmoidlab.runs.scores import merit, monitored

Results = dict[str, Any]

EVENTS = "events.out.tfevents.0.sigmoidlab"
SETTLED = ("finished", "diverged", "pruned")  # statuses after which a sweep leaves a trial alone
SIGNS_OF_TRAINING = ("results.json", "metrics.csv", "best.ckpt", "last.ckpt", "sweep.json")
# Settings that say where to train rather than what, and so may change on resume.
PLACEMENT = (
    "data.root",
    "data.mirrors",
    "data.path",
    "data.test_path",
    "trainer.accelerator",
    "trainer.devices",
    "trainer.threads",
    "trainer.cuda_graph",
    "trainer.enable_progress_bar",
)


@dataclass(frozen=True)
class Job:
    """What Hydra composed for one run, as plain values."""

    config: Config
    overrides: list[str]
    hydra: Config


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def config_file(self) -> Path:
        return self.folder / ".hydra" / "config.yaml"

    @property
    def results_file(self) -> Path:
        return self.folder / "results.json"

    @property
    def best_checkpoint(self) -> Path:
        return self.folder / "best.ckpt"

    @property
    def last_checkpoint(self) -> Path:
        return self.folder / "last.ckpt"

    @property
    def results(self) -> Results:
        """The content of results.json; empty before the run has started."""
        return read_json(self.results_file) if self.results_file.exists() else {}

    @property
    def is_readable(self) -> bool:
        return "unreadable" not in self.results_or_problem

    @property
    def results_or_problem(self) -> Results:
        """For a sweep, which one damaged or deleted trial must not stop."""
        try:
            if not self.config_file.exists():
                self.read_config()
            return self.results
        except UserError as error:
            return {"status": "failed", "problem": str(error), "unreadable": True}

    @property
    def has_ended(self) -> bool:
        return self.results.get("status") in ("finished", "diverged")

    @property
    def objective(self) -> float:
        """The monitored validation score, signed so that higher is better: what a sweeper is given."""
        results = self.results
        return merit(results["val"], monitored(results))[0] if results.get("val") else -math.inf

    def update_results(self, changes: Results) -> None:
        write_json(self.results_file, {"format": FORMAT} | self.results | changes)

    def create(self, job: Job, label: str = "") -> None:
        """TensorBoard calls a run by its events' folder, so they get one with the run's name and `label`."""
        self.config_file.parent.mkdir(parents=True, exist_ok=True)
        label = re.sub(r"[^\w=,+.\[\] -]", "_", f"{job.config.get('name') or ''} {label}")[:80].strip(" .")
        if label and not any(self.folder.glob(f"*/{EVENTS}")):
            # In brackets, it cannot take the name of one of the run's files.
            (self.folder / f"({label})").mkdir(exist_ok=True)
            (self.folder / f"({label})" / EVENTS).touch()
        # config.yaml comes last: once it is there, the run can be resumed.
        files = {"hydra": {"hydra": job.hydra}, "overrides": job.overrides, "config": job.config}
        for name, content in files.items():
            text = yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False, encoding="utf-8")
            write_atomically(self.config_file.with_stem(name), text)

    def read_config(self) -> Config:
        """Read as plain YAML: a stored `${...}` stays text."""
        if not self.config_file.is_file():
            raise UserError(f"There is no run in {self.folder}. Name a folder that training left.")
        try:
            config = yaml.load(self.config_file.read_bytes(), yaml.CSafeLoader)
        except yaml.YAMLError:
            config = None
        if not isinstance(config, dict):
            raise UserError(f"{self.config_file} is damaged. Restore it from a copy.")
        return migrate_config(config)


@dataclass(frozen=True)
class Trial:
    """A run and the settings that it trains with."""

    run: Run
    settings: Settings
    job: Job | None = None  # if its folder is yet to be made

    @classmethod
    def open(cls, folder: Path, placement: Config | None = None) -> "Trial":
        run = Run(folder)
        return cls(run, parse(placed(run.read_config(), placement)))


def placed(stored: Config, placement: Config | None = None) -> Config:
    """A stored config for use on this machine, with `placement` in place of its own, by dotted key.

    The run may be a stranger's: its mirrors are not asked, and its data root is not made.
    """
    data = stored.get("data")
    root = data.get("root") if isinstance(data, dict) else None
    here = {"data.mirrors": None, "data.root": root if root and Path(str(root)).is_dir() else None}
    return changed(stored, here | (placement or {})) if isinstance(data, dict) else stored


def check_unused(folder: Path, signs: tuple[str, ...] = (".hydra/config.yaml", *SIGNS_OF_TRAINING)) -> None:
    if any((folder / name).exists() for name in signs):
        raise UserError(
            f"{folder} already holds a run. Choose another folder, or give {shlex.quote(f'resume={folder}')}"
        )
