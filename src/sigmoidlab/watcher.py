"""What training tells whoever is watching. This watcher ignores it; the terminal's is in cli/."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sigmoidlab.settings import Settings


@dataclass(frozen=True)
class Start:
    folder: Path
    settings: Settings
    layers: list[tuple[str, int]]
    parts: tuple[int, ...]  # samples to train, validate and test on
    device: str
    epochs_done: int
    epochs: int


class Watcher:
    def before_imports(self, settings: list[Settings]) -> None:
        """The settings are valid, and torch is about to be loaded."""

    def data_loaded(self, notes: Sequence[str]) -> None: ...

    def run_started(self, start: Start) -> None: ...

    def sweep_started(
        self, folder: Path, trials: int, epochs_done: int, epochs: int, settings: Settings
    ) -> None: ...

    def advanced(self, epochs: float, accuracies: list[float]) -> None: ...
