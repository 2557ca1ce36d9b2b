"""How large an error to expect of this row, above its forecast and below it.

The size is the task's typical error times exp(w · cues + v · z + the effects of rare levels). Each
side has its own weights, which follow the gradient of the Laplace likelihood.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import p_double
from cython.cimports.libc.math import exp, sqrt

from driftcl.adaptive._aged import Aged
from driftcl.adaptive._standard import StandardRow
from driftcl.adaptive.inputs._design import Design
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.adaptive.intervals._history import (
        DEVIATION,
        LAST_ERROR,
        LAST_TARGET,
        LASTING,
        LEVEL,
        QUICK,
        RECENT,
        ROWS,
        STRETCH,
    )
    from driftcl.core._pointers import at
    from driftcl.core._vectors import add_scaled, dot

    # A side's weights: the cues', then the buckets' into which the tail's slots fall, then z's.
    N_CUES, N_BUCKETS = 10, 256

CUE_RATE = cython.declare(cython.double, 0.01)
ROW_RATE = cython.declare(cython.double, 0.001)
TAIL_RATE = cython.declare(cython.double, 0.04)
# Many features share out the steps of this many, since each step also adds noise.
ROW_BUDGET = cython.declare(cython.double, 40.0)
LARGEST_RATIO = cython.declare(cython.double, 4.0)
WIDEST = cython.declare(cython.double, 7.0)  # the logarithm of the largest factor
YOUTH_PRIOR = 0.3


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _squashed(value: float, unit: float) -> float:
    return value / (abs(value) + unit)


class Scale:
    """`describe` a row's situation first. Then ask for a `size`, and `learn` how right it was."""

    def __init__(self, row: StandardRow) -> None:
        self._row, self._cues = row, Table(N_CUES)
        self._typical = self._stretch = 0.0
        self._weights = Aged(2, N_CUES + N_BUCKETS + row.size)
        self._cues.data[0] = 1.0
        self._weights.array[:, 1] = YOUTH_PRIOR  # a task that is hardly known starts wide

    def grow(self) -> None:
        self._weights.widen(N_CUES + N_BUCKETS + self._row.size)

    def describe(self, own: p_double, stream: p_double, forecast: float) -> cython.bint:
        """Read the task's history and the stream's. False if they have no error to go by."""
        cues, youth = self._cues.data, 1.0 / (1.0 + own[ROWS])
        typical = sqrt(own[LASTING] * own[RECENT]) + youth * youth * youth * stream[LASTING]
        self._typical, self._stretch = typical, own[STRETCH]
        if not typical > 1e-140:
            return False
        known = own if own[ROWS] > 0 else stream
        last, move = _squashed(known[LAST_ERROR], typical), forecast - known[LAST_TARGET]
        height = _squashed(forecast - known[LEVEL], known[DEVIATION] + typical)
        cues[1] = 2.0 * youth
        # The cues are bounded, and near zero as a rule: whether errors have been large of late;
        cues[2] = 2.0 - 4.0 * typical / (known[QUICK] + typical)
        cues[3] = 4.0 - 8.0 * typical / (known[RECENT] + typical)
        cues[4], cues[5] = last, 2.0 * abs(last) - 1.0
        # whether the forecast is far from the last target, or from the usual ones;
        cues[6] = 2.0 * abs(_squashed(move, typical)) - 1.0
        cues[7], cues[8] = 2.0 * height, 3.0 * abs(height) - 1.0
        # and whether it is near zero, where counts are tight.
        cues[9] = 2.0 * typical / (abs(forecast) + typical)
        return True

    def size(self, design: Design, is_above: cython.bint, epoch: float) -> float:
        """The expected size of an error on one side, by the weights of an epoch."""
        weights = at(self._weights.first_as_of(epoch, 2), is_above * self._weights.width)
        cues, row = self._cues.data, self._row
        power = self._stretch + dot(at(weights, N_CUES + N_BUCKETS), row.values.data, row.size)
        for i in range(N_CUES):
            power += weights[i] * cues[i]
        for i in range(design.n_block, design.size):
            power += weights[N_CUES + design.slots.data[i] % N_BUCKETS]
        return self._typical * exp(min(max(power, -WIDEST), WIDEST))

    def learn(
        self, design: Design, is_above: cython.bint, ratio: float, pace: float
    ) -> cython.void:
        """Hear that the error was `ratio` times the latest weights' size."""
        weights, cues, row = self._weights.row(is_above), self._cues.data, self._row
        n_tail = design.size - design.n_block
        row_rate = ROW_RATE * ROW_BUDGET / max(row.size, ROW_BUDGET)
        tail_rate = TAIL_RATE / max(n_tail, 1)
        # An implicit step, which no row can make overshoot.
        leverage = 0.5 * N_CUES * CUE_RATE + row_rate * row.square
        step = (min(ratio, LARGEST_RATIO) - 1.0) * pace / (1.0 + 2.0 * pace * leverage)
        cue_step = CUE_RATE * step
        for i in range(N_CUES):
            weights[i] += cue_step * cues[i]
        add_scaled(at(weights, N_CUES + N_BUCKETS), row.values.data, row_rate * step, row.size)
        for i in range(design.n_block, design.size):
            weights[N_CUES + design.slots.data[i] % N_BUCKETS] += tail_rate * step

    def get_state(self) -> list:
        return self._weights.get_state(2)

    def set_state(self, state: Any) -> None:
        self._weights.set_state(state, 2)
