"""Arguments that several commands share."""

import argparse
import re
from collections.abc import Sequence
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


def check_outputs(overwrite: bool, *paths: Path | None, inputs: Sequence[Path | None] = ()) -> None:
    for path in filter(None, paths):
        if path.resolve() in {given.resolve() for given in inputs if given}:
            raise UserError(f"{path} is also an input. Name another output.")
        if path.exists() and not overwrite:
            raise UserError(f"{path} exists. Name another output, or add --overwrite.")
        path.parent.mkdir(parents=True, exist_ok=True)


def check_output_folder(overwrite: bool, folder: Path, names: str, inputs: Sequence[Path] = ()) -> list[Path]:
    """Gives the files of an earlier result there: those whose `names` match that regular expression."""
    earlier = sorted(path for path in folder.glob("*") if re.fullmatch(names, path.name))
    check_outputs(overwrite, *earlier, inputs=inputs)
    return earlier


def count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
