"""Measure how late labels come, from the ages of the rows that they are joined to."""

from __future__ import annotations

from math import exp, log

MIN_LABELS = 64
TOLERANCE = 1.25  # learners hardly mind a factor of three, so a smaller change is not passed on


class DelayEstimator:
    """`delay` is None until a label has been joined.

    A row's age is the number of rows predicted after it. A learner's clock is the rows that it
    learns, so the geometric mean of the ages is scaled by the share of rows that get a label. Each
    measurement spans more than one delay: within a nightly batch of labels, ages fall to nothing.
    A `guess` stands until the first.
    """

    def __init__(self, guess: int = 0) -> None:
        self.delay: int | None = None
        self._guess = guess
        self.n_labels = self.sum_of_logs = self.start = 0.0

    def first_delay(self, age: int) -> int:
        return self._guess or age

    def update(self, age: int, n_predicted: int) -> int | None:
        """Count a labelled row. Return the delay if it has changed."""
        if self.delay is None:
            self.delay, self.start = self.first_delay(age), float(n_predicted)
            return self.delay
        self.n_labels = n_labels = self.n_labels + 1.0
        self.sum_of_logs += log(1.0 + age)
        span = n_predicted - self.start
        if n_labels < MIN_LABELS or span < 2.0 * self.delay:
            return None
        mean_age = exp(self.sum_of_logs / n_labels) - 1.0
        if span < 2.0 * mean_age:
            return None
        measured = round(mean_age * n_labels / max(span, n_labels))
        self.n_labels, self.sum_of_logs, self.start = 0.0, 0.0, float(n_predicted)
        if measured / TOLERANCE <= self.delay <= measured * TOLERANCE:
            return None
        self.delay = measured
        return measured
