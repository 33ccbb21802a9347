"""`sigmoidlab report`."""

import argparse
from pathlib import Path

from sigmoidlab.cli.options import add_overwrite, check_outputs
from sigmoidlab.cli.startup import importing
from sigmoidlab.runs.files import write_atomically
from sigmoidlab.runs.sweep_folder import Sweep, find_run, holds_training


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "sigmoidlab report", description="Write one HTML page that opens offline."
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="RUN_OR_SWEEP", help="several are compared")
    parser.add_argument("--output", type=Path, metavar="FILE.html", help="by default, in the first folder")
    add_overwrite(parser)
    given = parser.parse_args(arguments)
    strays = [folder for folder in given.folders if folder.exists() and not holds_training(folder)]
    if len(strays) < len(given.folders):  # as when the shell has expanded outputs/*
        given.folders = [folder for folder in given.folders if folder not in strays]
        for folder in strays:
            print(f"Passed over {folder}, which holds no run.")
    first, *others = given.folders
    output = given.output or first / ("comparison.html" if others else "report.html")
    is_sweep = not others and Sweep(first).index_file.exists()
    runs = [] if is_sweep else [find_run(folder) for folder in given.folders]
    # A folder's own report is only ever replaced by a newer one on the same thing.
    check_outputs(given.overwrite or not (given.output or others), output)
    with importing():
        from sigmoidlab.report.comparisons import comparison_page, sweep_page

        if not is_sweep and not others:
            from sigmoidlab.report.run_page import run_page  # the only page that needs torch

    if is_sweep:
        page = sweep_page(Sweep(first))
    elif others:
        names = [folder.absolute().name for folder in given.folders]
        names = names if len(set(names)) == len(names) else [str(folder) for folder in given.folders]
        page = comparison_page(dict(zip(names, runs, strict=True)))
    else:
        page = run_page(runs[0])
    write_atomically(output, page.html().encode(errors="replace"))
    print(f"Wrote {output}")
