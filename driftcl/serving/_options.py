"""The options of `driftcl run`."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import driftcl

if TYPE_CHECKING:
    from driftcl.streams._options import FileOptions

MAX_WAITING = 100_000
# By --model, and then by --classify. They go by name, so that --help need not load them.
MODELS = {
    "adaptive": ("AdaptiveRegressor", "AdaptiveClassifier"),
    "boosted": ("BoostedRegressor", "BoostedClassifier"),
}


def learner_class(model: str, classify: bool) -> Any:
    return getattr(driftcl, MODELS[model][classify])


@dataclasses.dataclass(frozen=True)
class RunOptions:
    """Each is the flag of that name, and None if it was not given. `reading` has the others."""

    checkpoint: Path
    reading: FileOptions
    classify: bool
    model: str | None
    interval: float | None
    id: str | None
    delay: int | Literal["auto"] | None
    max_waiting: int | None
    default_label: str | None
    save_rows: int
    save_seconds: float
    strict: bool
    from_start: bool
