"""Tell a table that is sorted series by series, or newest first, from one in order of time."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from driftcl.core._durations import DAY

MIN_STEPS = 20
MAX_TURNS = 0.25  # the share of steps that go the other way, as from one series to the next
IN_ORDER = 0.9  # the rank correlation of a row's time with its place


def _known(times: Any) -> Any:
    times = np.asarray(times, float)
    return times[np.isfinite(times)]


def _steps(times: Any) -> tuple[int, int]:
    """The number of rises and of falls."""
    steps = np.diff(times)
    return int((steps > 0).sum()), int((steps < 0).sum())


def _is_nearly_in_order(times: Any) -> bool:
    if sum(_steps(times)) < MIN_STEPS:
        return False
    return np.corrcoef(times.argsort(kind="stable"), np.arange(len(times)))[0, 1] > IN_ORDER


def needs_sorting(times: Any) -> bool:
    """Whether the times rise or fall in long runs, and yet are not in order overall.

    Shuffled times are left as they are, since they may be birth dates, or be shuffled on purpose.
    """
    steps = _steps(times := _known(times))
    is_in_runs = sum(steps) >= MIN_STEPS and min(steps) <= MAX_TURNS * sum(steps)
    return is_in_runs and not _is_nearly_in_order(times)


def find_unsorted_time(columns: Mapping[Hashable, Any]) -> Hashable:
    """Of some columns of dates in seconds, the first that `needs_sorting`, unless one is in order.

    Times that all lie within a day may be a clock that starts again each day.
    """
    known = {name: _known(times) for name, times in columns.items()}
    names = [name for name, times in known.items() if needs_sorting(times) and np.ptp(times) > DAY]
    return names[0] if names and not any(map(_is_nearly_in_order, known.values())) else None


def time_order(times: Any) -> list[int]:
    """The rows' places, sorted by time. A row with no time follows the row before it."""
    times = np.asarray(times, float)
    last_known = np.maximum.accumulate(np.where(np.isnan(times), 0, np.arange(len(times))))
    return np.nan_to_num(times[last_known], nan=-np.inf).argsort(kind="stable").tolist()
