"""Tables and closing lines for the terminal."""

import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from sigmoidlab.runs.scores import Scores, score_table


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int = 1) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False)
    for index, column in enumerate(table.columns):
        column.justify, column.overflow = "left" if index < text_columns else "right", "fold"
    for row in rows:
        table.add_row(*map(str, row))
    # Users' names stay text, and a log file gets whole lines.
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 400).print(
        table
    )


def print_scores(heading: str, scores: dict[str, Scores]) -> None:
    print_table(*score_table(heading, scores))


def short(folder: Path) -> str:
    return str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)


def resume_command(folder: Path) -> str:
    return command_line([f"resume={short(folder)}"])


def command_line(overrides: Sequence[str]) -> str:
    """The training command as the user starts it."""
    program = ["python", sys.argv[0]] if sys.argv[0].endswith(".py") else ["sigmoidlab", "train"]
    return shlex.join([*program, *overrides])
