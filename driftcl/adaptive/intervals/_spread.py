"""The errors of one kind of answer: error = scale(row, task, forecast, recent errors) × z."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import sqrt

from driftcl.adaptive._aged import Aged
from driftcl.adaptive._standard import StandardRow
from driftcl.adaptive.inputs._design import Design
from driftcl.adaptive.intervals._ladder import Ladder
from driftcl.adaptive.intervals._scale import Scale

if not cython.compiled:
    from driftcl.adaptive.intervals._history import (
        LAST_TARGET,
        LASTING,
        N_FIELDS,
        QUICK,
        RECENT,
        ROWS,
        STRETCH,
        note_error,
    )

FEW_ROWS = cython.declare(cython.double, 4.0)  # their errors may all be small by chance
YOUTH = cython.declare(cython.double, 1500.0)  # rows, after which the scale's steps shrink
LEAST_PACE = cython.declare(cython.double, 0.2)
# Each task's width is steered to cover 90% of its own targets, quickly for its first rows.
STEERING = cython.declare(cython.double, 0.15)
TASK_YOUTH = cython.declare(cython.double, 100.0)
LEAST_STEERING = cython.declare(cython.double, 0.1)
# If errors have grown this many times since a late row was issued, the history has already taken
# that in. The scale must not learn it again from each row that is still to come.
OUTDATED = cython.declare(cython.double, 8.0)
LONGEST_STRETCH = cython.declare(cython.double, 2.0)


def new_history() -> Aged:
    return Aged(1, N_FIELDS)


class Spread:
    """`own` is a task's history, or None for the stream's.

    Any model of the `scale` would do that has `describe`, `size` and `learn`: the ladder makes the
    coverage right, and a better scale only makes the intervals narrower.
    """

    def __init__(self, row: StandardRow) -> None:
        self.scale, self._ladder, self._history = Scale(row), Ladder(), new_history()

    def n_rows(self) -> float:
        return self._history.data[ROWS]

    def prime(self, size: float) -> None:
        """Start from a guess at the size of the errors, which counts as a few rows."""
        history = self._history.data
        history[ROWS] = FEW_ROWS
        history[LASTING] = history[RECENT] = history[QUICK] = size

    def offset(self, design: Design, own: Aged | None, forecast: float, chance: float) -> float:
        """How far above the forecast the quantile at this chance lies."""
        stream, z, size = self._history.data, self._ladder.quantile(chance), 0.0
        if self.scale.describe(stream if own is None else own.data, stream, forecast):
            size = self.scale.size(design, z > 0, 0.0)
        if stream[ROWS] < FEW_ROWS or (size == 0 and stream[ROWS] < 2 * FEW_ROWS):
            size = max(size, abs(forecast), abs(stream[LAST_TARGET])) or float("inf")
        return z * size if z else 0.0

    def learn(
        self,
        design: Design,
        own: Aged | None,
        forecast: float,
        target: float,
        epoch: float,
        lag: float,
    ) -> cython.void:
        """Learn from a forecast as it was issued, and so from the histories as they then were."""
        error, scale = target - forecast, self.scale
        stream = self._history.first_as_of(epoch, 1)
        issued = stream if own is None else own.first_as_of(epoch, 1)
        latest = self._history.data if own is None else own.data
        if scale.describe(issued, stream, forecast):
            size = scale.size(design, error > 0, epoch)
            missed = self._ladder.take(error / size, epoch, lag)
            if own is not None:
                rate = STEERING * max(TASK_YOUTH / (TASK_YOUTH + latest[ROWS]), LEAST_STEERING)
                step = rate * (missed - 0.1) / (1.0 + latest[ROWS] - issued[ROWS])
                latest[STRETCH] = min(
                    max(latest[STRETCH] + step, -LONGEST_STRETCH), LONGEST_STRETCH
                )
            pace = max(sqrt(YOUTH / (YOUTH + self._ladder.rows)), LEAST_PACE)
            if epoch:
                size = scale.size(design, error > 0, 0.0)
                pace /= sqrt(sqrt(1.0 + lag))  # what is learnt quickly is stale when it is used
            if latest[RECENT] <= OUTDATED * issued[RECENT] or not epoch:
                scale.learn(design, error > 0, abs(error) / size, pace)
        note_error(self._history.data, error, target)
        if own is not None:
            note_error(latest, error, target)

    def get_state(self) -> list:
        return [self.scale.get_state(), self._ladder.get_state(), self._history.get_state(1)]

    def set_state(self, state: Any) -> None:
        scale, ladder, history = state
        self.scale.set_state(scale)
        self._ladder.set_state(ladder)
        load_history(self._history, history)


def load_history(history: Aged, state: Any) -> None:
    history.set_state(state, 1)
    if not all((copy[0, [ROWS, LASTING, RECENT, QUICK]] >= 0).all() for copy in state[:3]):
        raise ValueError("a stored history of errors has a negative count or size")
