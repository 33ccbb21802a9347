"""The `sigmoidlab` command: picks a subcommand, and turns failures into short messages."""

import argparse
import signal
import sys
from importlib import import_module
from types import FrameType

from sigmoidlab.errors import Stopped, UserError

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

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    try:
        import_module(f"sigmoidlab.cli.{command}").main(arguments[1:])
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        sys.exit(
            f"Error: {error.strerror or error}{where}. Check the path, its permissions and the free space."
        )
    except Stopped as stop:
        sys.exit(128 + stop.signal_number)


def _stop(number: int, frame: FrameType | None) -> None:
    """Raises wherever the program stands, which is safe because every write survives even SIGKILL."""
    raise Stopped(number)
