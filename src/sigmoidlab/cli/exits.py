"""How a command ends when it cannot finish: a short message, a status above 0, and no traceback."""

import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from sigmoidlab.errors import Stopped, UserError

received: int | None = None  # the signal that is stopping the program


@contextmanager
def short_errors() -> Iterator[None]:
    try:
        yield
    except (Exception, Stopped) as error:
        if received:  # an interrupted library may raise an error of its own in place of Stopped
            sys.exit(128 + received)
        if isinstance(error, UserError):
            sys.exit(f"Error: {error}")
        if isinstance(error, OSError):
            cause = f"{error.strerror or error}{f' ({error.filename})' if error.filename else ''}"
            sys.exit(f"Error: {cause}. Check the path, its permissions and the free space.")
        if isinstance(error, MemoryError) or re.search("can't allocate memory|out of memory", str(error)):
            sys.exit(
                "Error: there is not enough memory for this. Use less data, or a smaller model or batch."
            )
        raise


def stop_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    sys.unraisablehook = _stop_again


def _stop(number: int, frame: FrameType | None) -> None:
    """Raises wherever the program stands, which is safe because every write survives even SIGKILL."""
    global received
    received = number
    raise Stopped


def _stop_again(ignored: Any) -> None:
    """Python drops an exception that is raised inside a finaliser."""
    if received and isinstance(ignored.exc_value, Stopped):
        threading.Timer(0.01, os.kill, (os.getpid(), received)).start()
    else:
        sys.__unraisablehook__(ignored)
