"""Measure how late labels come, from the ages of the rows that they are joined to."""

from __future__ import annotations

import statistics
from typing import Any

WINDOW = 64  # labels
SLACK = 1.25  # learners hardly mind a factor of three, so a smaller change is not passed on


class Lateness:
    """`delay` is None until a label has been joined.

    A learner's clock is the rows that it learns. So the median age, in rows predicted, is scaled by
    the share of those that get a label.
    """

    def __init__(self) -> None:
        self.delay: int | None = None
        self._ages: list[int] = []
        self._start = 0

    def add(self, age: int, n_predicted: int) -> bool:
        """Hear of a row that was followed by `age` others. Return whether `delay` has changed."""
        if self.delay is None:
            self.delay, self._start = age, n_predicted
            return True
        self._ages.append(age)
        if len(self._ages) < WINDOW:
            return False
        share = WINDOW / max(n_predicted - self._start, WINDOW)
        measured = round(share * statistics.median(self._ages))
        self._ages, self._start = [], n_predicted
        if measured / SLACK <= self.delay <= measured * SLACK:
            return False
        self.delay = measured
        return True

    def get_state(self) -> list[Any]:
        return [self.delay, list(self._ages), self._start]

    def set_state(self, state: list[Any]) -> None:
        self.delay, self._ages, self._start = state
