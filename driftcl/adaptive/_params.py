"""The settings that a model is built from: its limits, and its trackers.

Saved states know trackers by name, so they may be added and reordered freely.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple


class Tracker(NamedTuple):
    """A correction to a base prediction that follows the latest rows. Windows are in rows.

    Attributes
    ----------
    level, slopes
        The windows of its level and of its slopes. Without slopes, the level is a plain moving
        average: of the base's residual, or of the target if it `replaces_base`.
    relevant
        The window of one more step, for the slopes that have been seen to vary.
    trend
        The window of the level's own steps, as in Holt's smoothing.
    growth, growth_rows
        With slopes, for its first `growth_rows` each window grows by `growth` a row. A window that
        starts at S and grows by one a row is a mean with a prior worth S rows.
    replaces_base
        It is a whole prediction, and does not move when the base does.
    """

    level: float
    slopes: float = math.inf
    relevant: float = math.inf
    trend: float = math.inf
    growth: float = 0.0
    growth_rows: float = math.inf
    replaces_base: bool = False


STREAM_TRACKERS = {
    "medium slopes": Tracker(level=30, slopes=60),
    "fast level": Tracker(level=0.1, slopes=150),
    "fastest slopes": Tracker(level=2, slopes=4),
    "fast slopes": Tracker(level=0.3, slopes=10),
    "trend": Tracker(level=4, slopes=30, trend=60, replaces_base=True),
    "slow slopes": Tracker(level=100, slopes=1000),
    "last target": Tracker(level=1, replaces_base=True),
    "last 10 targets": Tracker(level=10, replaces_base=True),
    "last 100 targets": Tracker(level=100, replaces_base=True),
    "last error": Tracker(level=1),
    "last 4 errors": Tracker(level=4),
}
# These may also take over alone, while the stacker is still learning that the world has changed.
SINGLE_TRACKERS = ("medium slopes", "fastest slopes", "trend", "last target")

TASK_TRACKERS = {
    "level": Tracker(level=3, slopes=200, growth=1),
    "recent slopes": Tracker(level=2, slopes=15, growth=1, growth_rows=60),
    "all slopes": Tracker(level=2, slopes=15, growth=1),
    "relevant slopes": Tracker(level=3, slopes=300, relevant=3, growth=1),
}
# The first weights of those and of the present, for a new, a running and a returning task.
TASK_WEIGHTS = ([0, 0, 0, 0, 0], [0.06, 0.06, 0.06, 0.06, 0.75], [0, 0.3, 0.7, 0, 0])

LOCAL_TRACKERS = {
    "long run": Tracker(level=1, slopes=1, growth=0.5),  # the others correct this one
    "fast level": Tracker(level=0.01, slopes=0.5),
}


@dataclasses.dataclass(frozen=True)
class ModelParams:
    """A boosted model also has `trees`, a `TreeParams`."""

    max_tasks: int = 10_000
    max_dense: int = 256
    max_concepts: int = 8
    trees: Any = None
    time_column: Hashable = None
    offset_column: Hashable = None
    monotone: dict[Hashable, int] | None = None
    stream_trackers: dict[str, Tracker] = dataclasses.field(default_factory=STREAM_TRACKERS.copy)
    base_tracker: str = "last 100 targets"  # it answers for a row of which nothing is known
    single_trackers: tuple[str, ...] = SINGLE_TRACKERS
    task_trackers: dict[str, Tracker] = dataclasses.field(default_factory=TASK_TRACKERS.copy)
    task_weights: Sequence[Sequence[float]] = TASK_WEIGHTS
    local_trackers: dict[str, Tracker] = dataclasses.field(default_factory=LOCAL_TRACKERS.copy)
