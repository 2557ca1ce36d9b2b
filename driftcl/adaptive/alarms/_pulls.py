"""Allow for the shared answer's own moves, which would look like changes in the world.

Least squares is pulled about by outliers, by unlike tasks, and by changes that have been reported
already. The watch's correction is moved the other way, so that their sum moves only as a robust fit
to the corrected errors would.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import p_double

from driftcl.adaptive._standard import StandardRow
from driftcl.adaptive.families._family import Truth
from driftcl.adaptive.inputs._design import Design, Direction
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._vectors import add_scaled

# Until a feature has had this many values in its present unit, its slope is rightly moving fast.
SETTLED = cython.declare(cython.double, 128.0)


class Pulls:
    """For a quantity. `centre` is the linear part of the shared answer, by slot."""

    def __init__(self, row: StandardRow, centre: Table) -> None:
        self._row, self._centre = row, centre
        self._slopes = Table(1)  # the centre's, when the open block began
        self._fair, self._level = (
            Table(1),
            0.0,
        )  # their fair moves since, and the level's unfair one

    def grow(self) -> None:
        self._slopes.reserve(self._row.size)
        self._fair.reserve(self._row.size)

    def take(
        self, error: float, bounded: float, truth: Truth, direction: Direction, rows: float
    ) -> cython.void:
        """Hear that the centre has learnt from `error`, where `bounded` would have been fair."""
        share = min(truth.weight / rows, 1.0)
        add_scaled(self._fair.data, direction.steps.data, share * bounded, self._row.size)
        if rows > SETTLED:
            self._level += share * (error + truth.arrears - bounded)

    def offset(self, design: Design, correction: p_double) -> cython.void:
        """End a block."""
        row, slopes, fair = self._row, self._slopes.data, self._fair.data
        for i in range(1, row.size):
            slope = self._centre.data[design.slots.data[i]]
            if row.moments.counts[i] > SETTLED and slopes[i] != 0 and not row.is_stale(i):
                unfair = slope - slopes[i] - fair[i]  # which turns about the feature's mean
                correction[i] -= unfair / row.factors.data[i]
                correction[0] += unfair * (row.moments.means[i] - row.centres.data[i])
            slopes[i], fair[i] = slope, 0.0
        correction[0] -= self._level
        self._level = fair[0] = 0.0

    def get_state(self) -> list:
        size = self._row.size
        return [self._slopes.dump(size), self._fair.dump(size), float(self._level)]

    def set_state(self, state: Any) -> None:
        slopes, fair, self._level = state
        self._slopes.load(slopes, self._row.size)
        self._fair.load(fair, self._row.size)
