"""Loading the large libraries."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Pauses the garbage collector, which would otherwise visit the new modules again and again."""
    # OpenMP's threads would spin for milliseconds while waiting for one that has lost its core.
    os.environ.setdefault("GOMP_SPINCOUNT", "400")
    gc.disable()
    yield
    gc.freeze()
    gc.enable()
