"""Measure how late labels come, from the ages of the rows that they are joined to."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import exp, log

LEAST_LABELS = cython.declare(cython.double, 64.0)
SLACK = 1.25  # learners hardly mind a factor of three, so a smaller change is not passed on


@cython.final
@cython.cclass
class Lateness:
    """`delay` is None until a label has been joined.

    A row's age is the number of rows predicted after it. A learner's clock is the rows that it
    learns, so the geometric mean of the ages is scaled by the share of rows that get a label. Each
    measurement spans more than one delay: within a nightly batch of labels, ages fall to nothing.
    A `guess` stands until the first.
    """

    delay = cython.declare(object, visibility="readonly")
    _guess: Any
    _n_labels: cython.double
    _sum_of_logs: cython.double
    _start: cython.double

    def __init__(self, guess: int = 0) -> None:
        self.delay, self._guess = None, guess
        self._n_labels = self._sum_of_logs = self._start = 0.0

    def first_delay(self, age: int) -> int:
        return self._guess or age

    def add(self, age: float, n_predicted: float) -> bool:
        """Hear of a labelled row. Return whether `delay` has changed."""
        if self.delay is None:
            self.delay, self._start = self.first_delay(int(age)), n_predicted
            return True
        self._n_labels += 1.0
        self._sum_of_logs += log(1.0 + age)
        if self._n_labels < LEAST_LABELS:
            return False
        span, usual = n_predicted - self._start, exp(self._sum_of_logs / self._n_labels) - 1.0
        if span < 2.0 * max(usual, self.delay):
            return False
        measured = round(usual * self._n_labels / max(span, self._n_labels))
        self._n_labels, self._sum_of_logs, self._start = 0.0, 0.0, n_predicted
        if measured / SLACK <= self.delay <= measured * SLACK:
            return False
        self.delay = int(measured)
        return True

    def get_state(self) -> list:
        return [self.delay, self._n_labels, self._sum_of_logs, self._start]

    def set_state(self, state: list) -> None:
        self.delay, self._n_labels, self._sum_of_logs, self._start = state
