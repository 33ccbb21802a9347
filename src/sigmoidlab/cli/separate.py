"""`sigmoidlab separate`."""

import argparse
import sys
from pathlib import Path

from sigmoidlab.cli.options import add_decimal, add_overwrite, check_output_folder, count
from sigmoidlab.cli.startup import importing


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("sigmoidlab separate", description="Separate mixed signals by ICA.")
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="WAV files, or one table")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--columns", default="", metavar="A,B", help="the channels: names, or numbers from 0")
    parser.add_argument("--components", type=count, metavar="N", help="fewer sources than channels")
    parser.add_argument(
        "--remove",
        type=_sources,
        default=[],
        metavar="1,3",
        help="also rebuild the recording without these sources",
    )
    parser.add_argument("--steps", type=count, default=200, metavar="N", help="the most Newton steps (200)")
    add_decimal(parser)
    add_overwrite(parser)
    given = parser.parse_args(arguments)
    with importing():
        from sigmoidlab.unsupervised.components import OUTPUTS, separate, write_separation
        from sigmoidlab.unsupervised.signals import read_recording

    earlier = check_output_folder(given.overwrite, given.output, OUTPUTS, given.inputs)
    recording = read_recording(given.inputs, given.columns.split(",") if given.columns else (), given.decimal)
    for note in recording.notes:
        print(note)
    ica, warnings = separate(recording, given.components, given.steps)
    written = write_separation(given.output, recording, ica, given.remove)
    for stale in set(earlier) - set(written):
        stale.unlink()
        print(f"Removed {stale}, of the earlier result.")
    print(f"Separated {len(ica.components_)} sources. Wrote in {given.output}:")
    print(" ", *(path.name for path in written), flush=True)
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def _sources(text: str) -> list[int]:
    return [count(number) for number in text.split(",")]
