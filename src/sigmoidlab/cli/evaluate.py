"""`sigmoidlab evaluate`."""

import sys
from pathlib import Path

from sigmoidlab.cli.display import print_scores, print_table
from sigmoidlab.cli.options import add_decimal, add_overwrite, check_outputs, parser_with_run
from sigmoidlab.cli.startup import importing
from sigmoidlab.runs.scores import Scores, results_table

_MOST_CLASSES_IN_A_MATRIX = 26


def main(arguments: list[str]) -> None:
    parser = parser_with_run("evaluate", "Every metric, on the run's test set or on other labelled data.")
    parser.add_argument(
        "path", nargs="?", type=Path, metavar="PATH", help="class folders, IDX files or a table"
    )
    parser.add_argument("--label", help="a table's label column: its name, or its number from 0")
    parser.add_argument("--output", type=Path, metavar="FILE.json", help="also write the scores here")
    add_decimal(parser)
    add_overwrite(parser)
    given = parser.parse_args(arguments)
    check_outputs(given.overwrite, given.output, inputs=[given.path])
    with importing():
        from sigmoidlab.inference.evaluate import evaluate, from_path, own_part
        from sigmoidlab.inference.model import load
        from sigmoidlab.runs.files import write_json
        from sigmoidlab.runs.uncertainty import intervals

    model = load(given.run)
    labelled = (
        from_path(model, given.path, given.label, given.decimal) if given.path else own_part(model, "test")
    )
    scores = evaluate(model, labelled)
    positive = model.positive
    scores["intervals"] = intervals(scores, positive, labelled.independent)
    part = given.path.name if given.path else "test"
    print_table(*results_table(f"{len(labelled.labels):,} samples", {part or "data": scores}, positive))
    if "confusion" in scores:
        _print_by_class(scores)
    if given.output:
        write_json(given.output, scores)
    for note in labelled.notes:
        print(note, file=sys.stderr)


def _print_by_class(scores: Scores) -> None:
    print_scores("class", scores["classes"])
    named = list(zip(scores["classes"], scores["confusion"], strict=True))
    if len(named) <= _MOST_CLASSES_IN_A_MATRIX:
        print_table(["true \\ predicted", *scores["classes"]], [[name, *row] for name, row in named])
    else:
        cells = [
            (true, guess, n)
            for true, row in named
            for guess, n in zip(scores["classes"], row, strict=True)
            if n
        ]
        print_table(["true", "predicted", "samples"], cells)
