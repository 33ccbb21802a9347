"""Arguments that several commands share."""

import argparse
from pathlib import Path

from sigmoidlab.errors import UserError


def parser_with_run(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"sigmoidlab {command}", description=description)
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder, or a sweep's for its winner")
    return parser


def add_decimal(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--decimal", choices=("point", "comma"), help="where a table leaves it in doubt")


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace output files that exist")


def check_outputs(overwrite: bool, *paths: Path | None) -> None:
    for path in filter(None, paths):
        if path.exists() and not overwrite:
            raise UserError(f"{path} exists. Name another file, or add --overwrite.")
        path.parent.mkdir(parents=True, exist_ok=True)
