"""Loading torch and Lightning, which would otherwise take longer than a whole run."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from types import ModuleType
from typing import Any
from unittest.mock import patch

from sigmoidlab.cli import exits


@contextmanager
def importing() -> Iterator[None]:
    """Pauses the garbage collector, which would otherwise visit the new modules again and again."""
    # OpenMP's threads would spin for milliseconds while waiting for one that has lost its core.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def import_training(with_users_code: bool) -> None:
    """Users' own classes get the libraries whole, since they may use any part of them."""
    with importing():
        import_module("torch")
        with nullcontext() if with_users_code else _without_unused_parts():
            import_module("lightning.pytorch")
        import_module("sigmoidlab.training.stack")
    exits.skip_teardown = not with_users_code


@contextmanager
def _without_unused_parts() -> Iterator[None]:
    """Halves the start-up. Each package hidden here imports as usual afterwards.

    torchmetrics loads three large packages if it finds them, for plots, audio and pictures. Lightning loads
    torch's compiler only to recognise a compiled model.
    """
    from lightning_utilities.core.imports import RequirementCache

    compiler = _NoCompiler("torch._dynamo")
    stand_ins = {"matplotlib": None, "scipy": None, "torchvision": None, compiler.__name__: compiler}
    hidden = {name: stand_in for name, stand_in in stand_ins.items() if name not in sys.modules}
    is_met = RequirementCache.__bool__
    sys.modules.update(hidden)  # type: ignore[arg-type]
    try:
        with patch.object(RequirementCache, "__bool__", lambda r: r.requirement not in hidden and is_met(r)):
            yield
    finally:
        for name, stand_in in hidden.items():
            if sys.modules[name] is stand_in:
                del sys.modules[name]
        if vars(sys.modules["torch"]).get("_dynamo") is compiler:
            del vars(sys.modules["torch"])["_dynamo"]


class _NoCompiler(ModuleType):
    """What Lightning needs of the compiler when nothing is compiled. Any other name loads the real one."""

    class OptimizedModule: ...

    @staticmethod
    def disable(function: Any, *_: Any, **__: Any) -> Any:
        return function

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)
