"""Loading torch and Lightning, which would otherwise take longer than a whole run."""

import gc
import os
from contextlib import nullcontext
from importlib import import_module
from unittest.mock import patch

# torchmetrics imports these at once if it finds them, for plots, audio and pictures: half of all start-up.
_UNUSED_BY_OUR_METRICS = {"matplotlib", "scipy", "torchvision"}


def import_training(with_users_code: bool) -> None:
    """Users' own classes get torchmetrics whole, since they may use any part of it."""
    # OpenMP's threads would spin for milliseconds while waiting for one that has lost its core.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    gc.disable()
    from lightning_utilities.core.imports import RequirementCache

    is_met = RequirementCache.__bool__
    hidden = patch.object(
        RequirementCache,
        "__bool__",
        lambda self: self.requirement not in _UNUSED_BY_OUR_METRICS and is_met(self),
    )
    with nullcontext() if with_users_code else hidden:
        import_module("sigmoidlab.training.single")
    gc.freeze()  # the collector need never visit the modules again
    gc.enable()
