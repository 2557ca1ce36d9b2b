"""Quantiles of the target, for each of the three answers, whose errors all differ."""

from __future__ import annotations

import math
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t

from driftcl.adaptive._aged import Aged
from driftcl.adaptive._standard import StandardRow
from driftcl.adaptive.inputs._design import Design
from driftcl.adaptive.intervals._ladder import CHANCES
from driftcl.adaptive.intervals._spread import Spread
from driftcl.core._checks import check_count
from driftcl.core._vectors import Random, Table

if not cython.compiled:
    from driftcl.adaptive.intervals._history import ROWS
    from driftcl.adaptive.intervals._ladder import between
    from driftcl.adaptive.intervals._spread import new_history

SAMPLE = cython.declare(Py_ssize_t, 1024)
FEW_ROWS = cython.declare(Py_ssize_t, 16)
SIGN_ROWS = cython.declare(Py_ssize_t, 5)  # fewer targets are often all positive by chance
POSITIVE_ROWS = cython.declare(cython.double, 10.0)  # before their least says where they begin
NEWCOMER_FADING = cython.declare(cython.double, 1.0 - 1.0 / 1000.0)
# Where rows have tasks, the present is seldom asked about. It hears of one row in this many.
THINNING = cython.declare(Py_ssize_t, 8)
UNTHINNED = cython.declare(Py_ssize_t, 256)


class Intervals:
    """The answers for the present and for a task have a `Spread` each, which follows the stream.

    The shared answer speaks for all rows so far, so its quantiles are those of an even sample of
    all its errors. `own` is a task's history, and None if there is no task or it is unknown.
    """

    def __init__(self, row: StandardRow) -> None:
        self._of_tasks, self._of_present, self._blank = Spread(row), Spread(row), new_history()
        self._sample, self._random, self._rows, self._least = Table(SAMPLE), Random(0), 0, math.inf
        self._least_positive, self._n_positive = math.inf, 0.0
        self._newcomers = 0.0  # a fading count of the rows whose task was unknown when issued
        self._sample_rungs: Any = None  # made when asked for

    def grow(self) -> None:
        self._of_tasks.scale.grow()
        self._of_present.scale.grow()

    def prime(self, size: float, least: float) -> None:
        """Start a trained model that kept no errors from a guess at their size."""
        self._of_present.prime(size)
        self._least = least

    def _floored(self, value: float) -> float:
        return 0.0 if value < 0 and self._least >= 0 and self._rows >= SIGN_ROWS else value

    def _possible(self, quantile: float) -> float:
        """No count lies between 0 and 1, nor any claim under the least. A quantile there is 0."""
        has_gap: cython.bint = self._least == 0 and self._n_positive >= POSITIVE_ROWS
        return 0.0 if has_gap and quantile < self._least_positive else self._floored(quantile)

    def learn(
        self,
        design: Design,
        own: Aged | None,
        answer: float,
        present: float,
        shared: float,
        target: float,
        epoch: float,
        lag: float,
    ) -> cython.void:
        """`answer` was issued for the row's task, and `present` for no task."""
        is_first: cython.bint = self._least > 1e300
        self._least = min(self._least, target)
        if target > 0:
            self._least_positive = min(self._least_positive, target)
            self._n_positive += 1.0
        if is_first:  # the model was started at this target, so its error tells nothing
            return
        self._rows += 1
        draw = self._random.below(self._rows)
        place = self._rows - 1 if self._rows <= SAMPLE else draw
        if place < SAMPLE:
            self._sample.data[place], self._sample_rungs = target - self._floored(shared), None
        if own is not None:
            is_new: cython.bint = own.first_as_of(epoch, 1)[ROWS] == 0
            self._newcomers = NEWCOMER_FADING * self._newcomers + is_new
            self._of_tasks.learn(design, own, self._floored(answer), target, epoch, lag)
        if own is None or draw % THINNING == 0 or self._rows < UNTHINNED:
            self._of_present.learn(design, None, self._floored(present), target, epoch, lag)

    def quantile(
        self,
        design: Design,
        own: Aged | None,
        has_task: cython.bint,
        answer: float,
        shared: float,
        chance: float,
    ) -> float:
        answer, spread = self._floored(answer), self._of_tasks
        is_unknown: cython.bint = has_task and own is None
        if not has_task or spread.n_rows() < min(self._of_present.n_rows(), FEW_ROWS):
            spread, own = self._of_present, None
        elif is_unknown:
            own = self._blank
        value = self._possible(answer + spread.offset(design, own, answer, chance))
        if not is_unknown or self._newcomers > FEW_ROWS:
            return value
        # Too few new tasks have come of late to go by, so this one may be like any of the old ones.
        other = self.shared_quantile(design, answer, shared, chance)
        low, high = min(value, other), max(value, other)
        return high if chance > 0.5 else low if chance < 0.5 else value

    def shared_quantile(
        self, design: Design, present: float, shared: float, chance: float
    ) -> float:
        n_kept = min(self._rows, SAMPLE)
        if n_kept < FEW_ROWS:  # the present's errors stand in, with its distance from the shared
            offset = self._of_present.offset(design, None, self._floored(present), chance)
            reach = (4.0 * chance - 2.0) * abs(present - shared)
            return self._possible(self._floored(shared) + offset + reach)
        if self._sample_rungs is None:
            self._sample_rungs = Table(len(CHANCES), 1)
            rungs = np.quantile(self._sample.array[:n_kept], CHANCES, method="weibull")
            self._sample_rungs.array[:, 0] = rungs
        return self._possible(
            self._floored(shared) + between(self._sample_rungs.data, chance, n_kept)
        )

    def get_state(self) -> dict:
        return {
            "spreads": [self._of_tasks.get_state(), self._of_present.get_state()],
            "sample": [self._sample.dump(SAMPLE), self._rows, self._random.state],
            "newcomers": float(self._newcomers),
            "least": float(self._least),
            "positive": [float(self._least_positive), self._n_positive],
        }

    def set_state(self, state: dict) -> None:
        self._of_tasks.set_state(state["spreads"][0])
        self._of_present.set_state(state["spreads"][1])
        sample, rows, self._random.state = state["sample"]
        self._sample.load(sample, SAMPLE)
        self._rows = check_count("the number of sampled errors", rows, 0, 2**62)
        self._least, self._newcomers = state["least"], state["newcomers"]
        self._least_positive, self._n_positive = state["positive"]
