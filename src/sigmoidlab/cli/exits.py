"""How a command ends when it cannot finish: a short message, a status above 0, and no traceback."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from sigmoidlab.errors import Stopped, UserError

# Taking torch apart costs as long as an epoch. It is skipped where all open files are ours, and closed.
skip_teardown = False


def exit_successfully() -> None:
    if skip_teardown:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


@contextmanager
def short_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        cause = f"{error.strerror or error}{f' ({error.filename})' if error.filename else ''}"
        sys.exit(f"Error: {cause}. Check the path, its permissions and the free space.")
    except MemoryError:
        sys.exit("Error: there is not enough memory for this. Use less data, or a smaller model or batch.")
    except Stopped as stop:
        sys.exit(128 + stop.signal_number)


def stop_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)


def _stop(number: int, frame: FrameType | None) -> None:
    """Raises wherever the program stands, which is safe because every write survives even SIGKILL."""
    raise Stopped(number)
