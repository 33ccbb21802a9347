"""`sigmoidlab export`."""

from pathlib import Path

from sigmoidlab.cli.options import add_overwrite, check_outputs, parser_with_run
from sigmoidlab.cli.startup import importing
from sigmoidlab.errors import UserError


def main(arguments: list[str]) -> None:
    parser = parser_with_run("export", "Write the network for use without sigmoidlab.")
    parser.add_argument(
        "--output", type=Path, required=True, metavar="FILE", help=".onnx, or .pt for weights"
    )
    add_overwrite(parser)
    given = parser.parse_args(arguments)
    if (suffix := given.output.suffix.lower()) not in (".onnx", ".pt", ".pth"):
        raise UserError(f"{given.output} does not say which format to write. End it in .onnx or .pt.")
    check_outputs(given.overwrite, given.output)
    with importing():
        from sigmoidlab.inference.export import export_onnx, export_weights
        from sigmoidlab.inference.model import load

    model = load(given.run)
    units = "pixels from 0 to 1"
    if model.data["form"] == "table":
        units = f"the table's own values in {model.export_dtype}, with categories one-hot and NaN for a gap"
    result = "them rebuilt, as scaled for training" if model.rebuilds else "each class's probability"
    if suffix == ".onnx":
        export_onnx(model, given.output)
    else:
        print(export_weights(model, given.output))
    print(f"# Wrote {given.output}. It takes [batch, features], {units}, and gives {result}.")
