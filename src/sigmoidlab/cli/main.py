"""The `sigmoidlab` command. Each subcommand is the module of its name."""

import argparse
import sys
from importlib import import_module

from sigmoidlab.cli.exits import exit_successfully, short_errors, stop_on_signals

COMMANDS = {
    "train": "train a network",
}


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    listing = "\n".join(f"  {name:10}{job}" for name, job in COMMANDS.items())
    parser = argparse.ArgumentParser(
        "sigmoidlab", epilog=f"commands:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="each has its own --help")
    command = parser.parse_args(arguments[:1]).command
    stop_on_signals()
    with short_errors():
        import_module(f"sigmoidlab.cli.{command}").main(arguments[1:])
        exit_successfully()
