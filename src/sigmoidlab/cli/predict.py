"""`sigmoidlab predict`."""

import sys
from pathlib import Path
from typing import Any

from sigmoidlab.cli.options import add_decimal, add_overwrite, check_outputs, parser_with_run
from sigmoidlab.cli.startup import importing


def main(arguments: list[str]) -> None:
    parser = parser_with_run("predict", "Label pictures, or a table's rows. Prints input,label,confidence.")
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="a picture, folder, table or .npy"
    )
    parser.add_argument("--output", type=Path, metavar="FILE.csv", help="write the labels here instead")
    parser.add_argument("--show", type=Path, metavar="FILE.png", help="draw what the network saw")
    parser.add_argument("--probabilities", action="store_true", help="add a column for each class")
    add_decimal(parser)
    add_overwrite(parser)
    given = parser.parse_args(arguments)
    check_outputs(given.overwrite, given.output, given.show, inputs=given.inputs)
    with importing():
        from sigmoidlab.data.readers.pictures import skipped_note
        from sigmoidlab.inference.model import load
        from sigmoidlab.inference.sheet import write_sheet
        from sigmoidlab.runs.files import csv_text, write_csv

    model = load(given.run)
    inputs = model.gather(given.inputs, given.decimal)
    outputs = model.outputs(inputs.values)
    if given.show:
        write_sheet(given.show, inputs, outputs)
    header = ["input", "label", "confidence", *filter(None, [inputs.id_name])]
    rows: list[list[Any]] = [
        [p.input, p.label, p.confidence and round(p.confidence, 6), p.id][: len(header)]
        for p in model.label(inputs, outputs)
    ]
    if given.probabilities:
        header += model.classes
        each = iter(outputs.round(6).tolist())
        for row, item in zip(rows, inputs.items, strict=True):
            first, *further = (next(each) for _ in item.lines)
            row += [None] * len(first) if further or item.verdict else first
    table = [header, *rows]
    if given.output:
        write_csv(given.output, table)
        print(f"Wrote {len(rows):,} labels to {given.output}")
    else:
        print(csv_text(table), end="")
    for note in (*inputs.notes, *skipped_note(inputs.skipped)):
        print(note, file=sys.stderr)
