"""Watching training from a terminal."""

import re
import sys
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString
from tqdm import tqdm

from sigmoidlab.cli.display import command_line, print_table, short
from sigmoidlab.cli.startup import import_training
from sigmoidlab.settings import Settings, Target
from sigmoidlab.watcher import Start, Watcher

tqdm.monitor_interval = 0  # its monitor is a thread, and the bar is updated often enough without one


class Terminal(Watcher):
    def __init__(self) -> None:
        self.folder: Path | None = None
        self.bar: tqdm | None = None

    def before_imports(self, settings: list[Settings]) -> None:
        import_training(with_users_code=any(isinstance(s.model, Target) or s.logger for s in settings))

    def run_started(self, start: Start) -> None:
        self.folder = start.folder
        train, val, test = start.parts
        name = start.settings.data.name
        print(f"{name}: {train:,} to train, {val:,} to validate, {test:,} to test, on {start.device}")
        rows = [*start.layers, ("total", sum(count for _, count in start.layers))]
        print_table(["layer", "parameters"], [(layer, f"{count:,}") for layer, count in rows])
        self._open_bar(start.epochs_done, start.epochs, start.settings)

    def advanced(self, epochs: float, accuracies: list[float]) -> None:
        if self.bar is not None:
            if accuracies:
                self.bar.set_postfix_str(f"val/accuracy {max(accuracies):.2%}", refresh=False)
            self.bar.update(min(epochs, self.bar.total - self.bar.n))

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()

    def resume_command(self) -> str | None:
        if self.folder is None:
            return None
        path = short(self.folder)
        if not re.fullmatch(r"[\w./-]*/[\w./-]*", path, re.ASCII):  # Hydra's grammar would read it otherwise
            path = QuotedString(path, Quote.double).with_quotes()
        return command_line([f"resume={path}"])

    def _open_bar(self, done: int, total: int, settings: Settings) -> None:
        sys.stdout.flush()
        if settings.trainer.enable_progress_bar:
            self.bar = tqdm(
                initial=done,
                total=total,
                bar_format="{percentage:3.0f}%|{bar:24}| {n:.1f}/{total} epochs [{elapsed}<{remaining}{postfix}]",
                mininterval=0.1 if sys.stderr.isatty() else 10,
                miniters=0,
            )
