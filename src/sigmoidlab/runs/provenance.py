"""Which code produced a result."""

import platform
import subprocess
from functools import cache
from importlib.metadata import version
from typing import Any

from sigmoidlab.config.location import HOME

_PACKAGES = ("sigmoidlab", "torch", "lightning", "torchmetrics", "hydra-core", "numpy")


@cache
def provenance() -> dict[str, Any]:
    versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    return {"versions": versions, "git_commit": _git_commit()}


def _git_commit() -> str | None:
    """The commit of our checkout, ending in -dirty if it has changes."""
    if not (HOME / ".git").exists():  # git would look further up, and find the user's own repository
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        answer = subprocess.run(command, cwd=HOME, capture_output=True, text=True)
    except OSError:
        return None
    return answer.stdout.strip() or None
