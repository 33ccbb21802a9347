"""Watching training from a terminal."""

import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Self

from tqdm import tqdm

from sigmoidlab.cli import exits
from sigmoidlab.cli.display import print_table, resume_command, short
from sigmoidlab.cli.startup import importing
from sigmoidlab.cli.summary import summarise
from sigmoidlab.config.keys import flatten
from sigmoidlab.config.settings import Settings
from sigmoidlab.runs.folder import Run
from sigmoidlab.runs.sweep_folder import Sweep
from sigmoidlab.training.watcher import Start, Watcher

tqdm.monitor_interval = 0  # its monitor is a thread, and the bar is updated often enough without one


class Terminal(Watcher):
    def __init__(self) -> None:
        self.folder: Path | None = None
        self.bar: tqdm | None = None
        self.best = 0.0

    def before_imports(self) -> None:
        with importing():
            import_module("sigmoidlab.training.fit")

    def noted(self, notes: Sequence[str]) -> None:
        for note in notes:
            print(note)

    def run_started(self, start: Start) -> None:
        self.folder = start.folder
        print(f"{start.settings.data.name}: {start.samples}, on {start.device}")
        _print_recipe(start.settings)
        print(f"{_engine(start.settings)}, with {start.threads} CPU thread{'s' * (start.threads > 1)}")
        rows = [*start.layers, ("total", sum(count for _, count in start.layers))]
        print_table(["layer", "parameters"], [(layer, f"{count:,}") for layer, count in rows])
        self._open_bar(start.epochs_done, start.epochs, start.settings)

    def sweep_started(
        self, folder: Path, trials: int, epochs_done: int, epochs: int, settings: Settings
    ) -> None:
        self.folder = folder
        print(f"Sweep of {trials:,} trials in {short(folder)}")
        _print_recipe(settings, "the first trial")
        self._open_bar(epochs_done, epochs, settings)

    def advanced(self, epochs: float, accuracies: Sequence[float] = ()) -> None:
        if self.bar is not None:
            if accuracies:
                self.best = max(self.best, *accuracies)
                self.bar.set_postfix_str(f"best val/accuracy {self.best:.2%}", refresh=False)
            left = self.bar.total - self.bar.n if self.bar.total else 1
            self.bar.update(min(epochs + 1e-9, left))  # a sum of shares falls short

    def ended(self, trained: Run | Sweep) -> None:
        self._close_bar()
        self.folder = None
        summarise(trained)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._close_bar()
        if (exits.received or isinstance(error, OSError)) and self.folder:
            print(f"Stopped. Continue with:\n  {resume_command(self.folder)}", file=sys.stderr)
        elif exits.received:
            print("Stopped before training began.", file=sys.stderr)

    def _close_bar(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar, self.best = None, 0.0

    def _open_bar(self, done: int, total: int, settings: Settings) -> None:
        self._close_bar()
        sys.stdout.flush()
        if settings.trainer.enable_progress_bar:
            self.bar = tqdm(
                initial=done,
                total=total if total > 0 else None,
                bar_format="{l_bar}{bar:24}| {n:.1f}/{total_fmt} epochs [{elapsed}<{remaining}{postfix}]",
                mininterval=0.1 if sys.stderr.isatty() else 10,
                miniters=0,
            )


def _engine(settings: Settings) -> str:
    if settings.on_stack:
        return "Engine: stack, which does all that this run asks"
    return f"Engine: plain, because of {', '.join(settings.beyond_the_stack) or 'engine=plain'}"


def _print_recipe(settings: Settings, whose: str = "this run") -> None:
    if settings.recipe == "small":
        values = dict(flatten(settings.config))
        keys = ("loss", "monitor", "optimizer.name", "optimizer.lr", "data.batch_size", "trainer.max_epochs")
        words = (f"{key.removesuffix('.name')}={values[key]}" for key in keys if key in values)
        print(f"Recipe: small, so {whose} has {' '.join(words)}")
