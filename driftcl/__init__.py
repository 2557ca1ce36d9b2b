"""River-compatible learners that keep up with concept drift without forgetting."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from driftcl.adaptive import AdaptiveClassifier, AdaptiveRegressor
from driftcl.boosted import BoostedClassifier, BoostedRegressor
from driftcl.checkpoint import CheckpointError, load, save
from driftcl.core._drop import DropNonFinite
from driftcl.core._tasks import SHARED
from driftcl.lda import StreamingLDA
from driftcl.prox import ProxClassifier, ProxRegressor

if TYPE_CHECKING:
    from driftcl import evaluation, memory, replay, streams

__version__ = "0.2.0"
__all__ = [
    "SHARED",
    "AdaptiveClassifier",
    "AdaptiveRegressor",
    "BoostedClassifier",
    "BoostedRegressor",
    "CheckpointError",
    "DropNonFinite",
    "ProxClassifier",
    "ProxRegressor",
    "StreamingLDA",
    "evaluation",
    "load",
    "memory",
    "replay",
    "save",
    "streams",
]


def __getattr__(name: str) -> ModuleType:
    """The subpackages in `__all__` load on first use, since they import much of River and SciPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
