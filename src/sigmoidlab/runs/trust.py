"""A stored `_target_` names code to run, and the folder may be a stranger's.

So it is imported only if this user has given it on a command line before, or vouches for it now.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from sigmoidlab.errors import UserError
from sigmoidlab.settings import Settings, Target

_given_here: set[Path] = set()  # in case the markers cannot be written


def remember_targets(settings: Settings) -> None:
    for _, marker in _markers(settings):
        _given_here.add(marker)
        with suppress(OSError):
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def check_targets(settings: Settings) -> None:
    for path, marker in _markers(settings):
        vouched = path in os.environ.get("SIGMOIDLAB_TRUST", "").split(",")
        if not (vouched or marker in _given_here or marker.exists()):
            raise UserError(
                f"This run would import and call {path!r}, which you have not trained with here. "
                "If you trust it and its arguments, set SIGMOIDLAB_TRUST to that name."
            )


def _markers(settings: Settings) -> Iterator[tuple[str, Path]]:
    """A model is known by its class. A logger's arguments count too: they say where results are sent."""
    folder = user_state_path("sigmoidlab") / "trusted"
    for target in (settings.model, settings.logger):
        if isinstance(target, Target):
            identity = target.path if target is settings.model else repr(target)
            yield target.path, folder / hashlib.sha256(identity.encode()).hexdigest()
