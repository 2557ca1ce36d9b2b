"""The options of a service, and those that `driftcl run` adds."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import driftcl
from driftcl.core._checks import check_choice, check_count, check_positive, check_probability

if TYPE_CHECKING:
    from driftcl.streams._options import FileOptions

MAX_WAITING = 100_000
SAVE_ROWS, SAVE_SECONDS, MAX_JOURNAL_MB = 100_000, 30.0, 256.0
# By --model, and then by --classify. They go by name, so that --help need not load them.
MODELS = {
    "adaptive": ("AdaptiveRegressor", "AdaptiveClassifier"),
    "boosted": ("BoostedRegressor", "BoostedClassifier"),
}


def learner_class(model: str, classify: bool) -> Any:
    return getattr(driftcl, MODELS[model][classify])


def family_of(model: Any) -> str | None:
    return next((name for name, kinds in MODELS.items() if type(model).__name__ in kinds), None)


@dataclasses.dataclass(frozen=True)
class Options:
    """Each is the flag of that name, and None if it was not given. `reading` has the others."""

    checkpoint: Path
    reading: FileOptions
    classify: bool = False
    model: str | None = None
    interval: float | None = None
    id: str | None = None
    delay: int | Literal["auto"] | None = None
    max_waiting: int | None = None
    default_label: str | None = None
    save_rows: int = SAVE_ROWS
    save_seconds: float = SAVE_SECONDS
    max_journal_mb: float | None = None
    strict: bool = False
    from_start: bool = False
    roles: dict[str, Any] = dataclasses.field(default_factory=dict)  # a new model's arguments

    def __post_init__(self) -> None:
        check_count("--save-rows", self.save_rows)
        check_positive("--save-seconds", self.save_seconds)
        if self.max_journal_mb is not None:
            check_positive("--max-journal-mb", self.max_journal_mb)
        if self.model is not None:
            check_choice("--model", self.model, tuple(MODELS))
        if self.model == "adaptive" and "monotone" in self.roles:
            raise ValueError("--monotone is for the boosted model")
        if self.delay not in (None, "auto"):
            check_count("--delay", self.delay, 0, 10**15)
        if self.max_waiting is not None:
            check_count("--max-waiting", self.max_waiting)
        if self.interval is not None:
            check_probability("--interval", self.interval)
            if self.classify:
                raise ValueError("--interval is for a quantity; --classify writes probabilities")
