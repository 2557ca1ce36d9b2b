"""River-compatible learners that keep up with concept drift without forgetting."""

import importlib
from typing import TYPE_CHECKING, Any

from driftcl.adaptive import AdaptiveClassifier, AdaptiveRegressor
from driftcl.boosted import BoostedClassifier, BoostedRegressor
from driftcl.checkpoint import CheckpointError, load, save
from driftcl.core._drop import DropNonFinite
from driftcl.core._notices import DriftclWarning
from driftcl.core._tasks import SHARED
from driftcl.lda import StreamingLDA
from driftcl.prox import ProxClassifier, ProxRegressor

if TYPE_CHECKING:
    from driftcl import evaluation, memory, replay, serving, streams
    from driftcl.forecaster import Forecaster

__version__ = "0.3.0"
__all__ = [
    "SHARED",
    "AdaptiveClassifier",
    "AdaptiveRegressor",
    "BoostedClassifier",
    "BoostedRegressor",
    "CheckpointError",
    "DriftclWarning",
    "DropNonFinite",
    "Forecaster",
    "ProxClassifier",
    "ProxRegressor",
    "StreamingLDA",
    "evaluation",
    "load",
    "memory",
    "replay",
    "save",
    "serving",
    "streams",
]


def __getattr__(name: str) -> Any:
    """The rest of `__all__` loads on first use, since it imports much of River and SciPy."""
    if name == "Forecaster":
        return importlib.import_module(f"{__name__}.forecaster").Forecaster
    if name not in (*__all__, "sklearn"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
