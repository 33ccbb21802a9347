"""`sigmoidlab list`."""

import argparse
from pathlib import Path

from sigmoidlab.cli.display import print_table
from sigmoidlab.errors import UserError
from sigmoidlab.runs.listing import entries


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("sigmoidlab list", description="Runs and sweeps, a row each.")
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path("outputs"), metavar="FOLDER", help="outputs"
    )
    folder = parser.parse_args(arguments).folder
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Train a run first, or name the folder that has some.")
    if rows := list(entries(folder)):
        print_table(
            ["folder", "name", "differs from the defaults", "status", "validation"], rows, text_columns=5
        )
    else:
        print(f"There are no runs in {folder}.")
