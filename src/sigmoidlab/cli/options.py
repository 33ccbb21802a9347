"""Arguments that several commands share."""

import argparse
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


def check_outputs(overwrite: bool, *paths: Path | None) -> None:
    for path in filter(None, paths):
        if path.exists() and not overwrite:
            raise UserError(f"{path} exists. Name another output, or add --overwrite.")
        path.parent.mkdir(parents=True, exist_ok=True)


def check_output_folder(
    overwrite: bool, folder: Path, patterns: Sequence[str], inputs: Sequence[Path] = ()
) -> list[Path]:
    """Gives the files of an earlier result there, which may be replaced."""
    earlier = [path for pattern in patterns for path in folder.glob(pattern)]
    if {path.resolve() for path in earlier} & {path.resolve() for path in inputs}:
        raise UserError(f"Writing in {folder} would replace an input. Name another folder.")
    check_outputs(overwrite, *earlier)
    return earlier


def count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
