"""What training tells whoever is watching. This watcher ignores it; the terminal's is in cli/."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sigmoidlab.config.settings import Settings
from sigmoidlab.runs.folder import Run
from sigmoidlab.runs.sweep_folder import Sweep


@dataclass(frozen=True)
class Start:
    folder: Path
    settings: Settings
    layers: list[tuple[str, int]]
    parts: dict[str, int]  # samples in each
    device: str
    threads: int
    epochs_done: int
    epochs: int  # 0 if there is no set end

    @property
    def samples(self) -> str:
        data = self.settings.data
        uses = {"train": "train", "stopping": "choose the epoch", "val": "validate", "test": "test"}
        counts = self.parts | ({} if data.holdout or data.fold is not None else {"val": 0})
        return ", ".join(f"{counts[part]:,} to {use}" for part, use in uses.items() if counts.get(part))


class Watcher:
    def before_imports(self) -> None:
        """The settings are valid, and torch is about to be loaded."""

    def noted(self, notes: Sequence[str]) -> None:
        """What was decided or left out."""

    def run_started(self, start: Start) -> None: ...

    def sweep_started(
        self, folder: Path, trials: int, epochs_done: int, epochs: int, settings: Settings
    ) -> None: ...

    def advanced(self, epochs: float, accuracies: Sequence[float] = ()) -> None:
        """The epochs just trained, summed over trials, and any fresh validation accuracies."""

    def ended(self, trained: Run | Sweep) -> None: ...
