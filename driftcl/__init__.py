"""River-compatible learners that keep up with concept drift without forgetting."""

from driftcl import evaluation, memory, replay, streams
from driftcl.adaptive import AdaptiveClassifier, AdaptiveRegressor
from driftcl.boosted import BoostedClassifier, BoostedRegressor
from driftcl.checkpoint import CheckpointError, load, save
from driftcl.core import _compiled
from driftcl.core._drop import DropNonFinite
from driftcl.core._tasks import SHARED
from driftcl.lda import StreamingLDA
from driftcl.prox import ProxClassifier, ProxRegressor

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

_compiled.warn_if_uncompiled()
