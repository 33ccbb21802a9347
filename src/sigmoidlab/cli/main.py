"""The `sigmoidlab` command. Each subcommand is the module of its name."""

import argparse
import io
import sys
from importlib import import_module
from pathlib import Path

from sigmoidlab.cli.exits import short_errors, stop_on_signals

COMMANDS = {
    "train": "train a network, or a sweep of them",
    "list": "show the runs and sweeps in a folder",
    "predict": "label pictures, or a table's rows",
    "draw": "draw digits in a browser, and watch a network read them",
    "evaluate": "score a network on its test set or on other labelled data",
    "report": "write one HTML page on a run, a sweep, or several runs",
    "embed": "map a dataset by ICA, LLE or a trained network",
    "separate": "separate mixed signals by ICA",
    "export": "write a network as ONNX, or as weights for a plain nn.Sequential",
}


def main(*first_words: str) -> None:
    arguments = [*first_words, *sys.argv[1:]]
    listing = "\n".join(f"  {name:10}{job}" for name, job in COMMANDS.items())
    parser = argparse.ArgumentParser(
        "sigmoidlab", epilog=f"commands:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="each has its own --help")
    command = parser.parse_args(arguments[:1]).command
    sys.path.append(str(Path.cwd()))  # where `model._target_` may lie, however the program was started
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal cannot show
    stop_on_signals()
    with short_errors():
        import_module(f"sigmoidlab.cli.{command}").main(arguments[1:])
