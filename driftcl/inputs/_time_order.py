"""Tell a table that is sorted series by series, or newest first, from one in order of time."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from driftcl.core._durations import DAY

MIN_ROWS = 20
MAX_TURNS = 0.25  # the share of steps that go the other way, as from one series to the next
IN_ORDER = 0.9  # the rank correlation of a row's time with its place


class _Times:
    """A column's known times, with the number of each one's task."""

    def __init__(self, times: Any, tasks: Any) -> None:
        times = np.asarray(times, float)
        self.times, self.tasks = times[np.isfinite(times)], tasks[np.isfinite(times)]
        self.steps = np.diff(self.times)

    def is_fixed_by_task(self) -> bool:
        """As a shop's opening date is."""
        _, first, task = np.unique(self.tasks, return_index=True, return_inverse=True)
        return 2 * len(first) <= len(task) and bool((self.times == self.times[first[task]]).all())

    def is_nearly_in_order(self) -> bool:
        if len(self.times) < MIN_ROWS or not self.steps.any():
            return False
        places = np.arange(len(self.times))
        return np.corrcoef(self.times.argsort(kind="stable"), places)[0, 1] > IN_ORDER

    def needs_sorting(self) -> bool:
        """Whether the times rise or fall in long runs, and yet are not in order overall.

        Shuffled times stay as they are, since they may be birth dates, or be shuffled on purpose.
        """
        if len(self.times) < MIN_ROWS or not self.steps.any():
            return False
        is_in_task = np.diff(self.tasks) == 0
        steps = self.steps[is_in_task] if is_in_task.mean() >= 0.5 else self.steps
        rises, falls = (steps > 0).sum(), (steps < 0).sum()
        return min(rises, falls) < MAX_TURNS * (rises + falls) and not self.is_nearly_in_order()


def find_unsorted_time(
    columns: Mapping[Hashable, Any], tasks: Sequence[Hashable], time: Hashable = None
) -> Hashable:
    """Of some columns of times in seconds, the one to sort the rows by, or None.

    Unless the `time` is known, there is none if another column is in order. Nor do times count that
    all lie within a day, which may be a clock that starts again each day.
    """
    if time is not None:
        columns = {name: times for name, times in columns.items() if name == time}
    if not any((np.diff(times) < 0).any() or np.isnan(times).any() for times in columns.values()):
        return None
    numbers: dict[Hashable, int] = {}
    task_numbers = np.array([numbers.setdefault(task, len(numbers)) for task in tasks])
    known = {name: _Times(times, task_numbers) for name, times in columns.items()}
    if time is not None:
        return time if known[time].needs_sorting() else None
    known = {name: it for name, it in known.items() if not it.is_fixed_by_task()}
    if any(it.is_nearly_in_order() for it in known.values()):
        return None
    names = [name for name, it in known.items() if it.needs_sorting() and np.ptp(it.times) > DAY]
    return max(names, key=lambda name: np.count_nonzero(known[name].steps), default=None)


def time_order(times: Any) -> list[int]:
    """The rows' places, sorted by time. A row with no time follows the row before it."""
    times = np.asarray(times, float)
    last_known = np.maximum.accumulate(np.where(np.isnan(times), 0, np.arange(len(times))))
    return np.nan_to_num(times[last_known], nan=-np.inf).argsort(kind="stable").tolist()
