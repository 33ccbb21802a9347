"""A sweep's folder: sweep.json, and a run's folder for each trial."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sigmoidlab.config.keys import by_key
from sigmoidlab.errors import UserError
from sigmoidlab.runs.defaults import shareable
from sigmoidlab.runs.files import FORMAT, read_json, write_json
from sigmoidlab.runs.folder import SIGNS_OF_TRAINING, Job, Run, check_unused
from sigmoidlab.runs.migrations import migrate_config


@dataclass(frozen=True)
class Sweep:
    folder: Path

    @property
    def index_file(self) -> Path:
        return self.folder / "sweep.json"

    @property
    def leaderboard_file(self) -> Path:
        return self.folder / "leaderboard.csv"

    @property
    def index(self) -> dict[str, Any]:
        index = read_json(self.index_file)
        if search := index.get("search"):
            search["job"]["config"] = migrate_config(search["job"]["config"])
        return index

    @property
    def runs(self) -> list[Run]:
        return [self.run(name) for name in self.index["trials"]]

    @property
    def winner(self) -> Run | None:
        """The best trial of the best setting, once the sweep has ended."""
        name = self.index.get("winner")
        return self.run(name) if name else None

    @property
    def winners(self) -> list[Run]:
        """One for each group of trials that can be compared. With several, there is no `winner`."""
        index = self.index
        return [self.run(name) for name in index.get("winners", [index.get("winner")]) if name]

    def run(self, name: str) -> Run:
        if Path(name).is_absolute() or ".." in Path(name).parts or not Path(name).parts:
            raise UserError(
                f"The trial folder {name!r} is not inside {self.folder}. Change hydra.sweep.subdir."
            )
        return Run(self.folder / name)

    def add(self, jobs: dict[str, Job], **index: Any) -> None:
        """Makes a folder for each job, by name. Trials count once sweep.json lists them."""
        for name in jobs:
            check_unused(self.run(name).folder, SIGNS_OF_TRAINING)
        known = self.index["trials"] if self.index_file.exists() else {}
        trials = known | {name: job.overrides for name, job in jobs.items()}
        varied = [key for key, values in swept_values(trials).items() if len(values) > 1]
        for name, job in jobs.items():
            own = shareable(by_key(job.overrides))
            self.run(name).create(
                job, " ".join(f"{key.rpartition('.')[2]}={own[key]}" for key in varied if key in own)
            )
        self.update(**index, trials=trials)

    def update(self, **changes: Any) -> None:
        known = self.index if self.index_file.exists() else {}
        write_json(self.index_file, known | {"format": FORMAT} | changes)


def swept_values(trials: dict[str, list[str]]) -> dict[str, list[str]]:
    """The values that the trials' overrides give each key."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for overrides in trials.values():
        for key, value in by_key(overrides).items():
            found[key][value] = None
    return {key: list(values) for key, values in found.items()}


def holds_training(folder: Path) -> bool:
    """Other Hydra programs leave a config too, but without our settings."""
    run = Run(folder)
    if Sweep(folder).index_file.is_file():
        return True
    return run.config_file.is_file() and (
        run.results_file.exists() or b"early_stopping" in run.config_file.read_bytes()
    )


def find_run(folder: Path) -> Run:
    """A sweep's folder stands for its winner."""
    sweep = Sweep(folder)
    if not sweep.index_file.exists():
        Run(folder).read_config()
        return Run(folder)
    if winner := sweep.winner:
        return winner
    if winners := sweep.winners:
        listed = ", ".join(str(run.folder) for run in winners[:10])
        raise UserError(f"The sweep has a winner for each of its datasets or tasks. Name one: {listed}")
    raise UserError(
        f"The sweep in {folder} has no winner yet. Resume it, or name one of its trials' folders."
    )


def run_of(path: Path) -> Run:
    """Of a folder as `find_run` takes it, or of a checkpoint in a run."""
    folder = path.parent if path.is_file() else path
    return find_run(folder.parent if path.is_file() and folder.name == "checkpoints" else folder)
