"""The rows that one tree's splits are chosen on.

A row that the forest already gets right says little, so it is seldom drawn, and then stands for
many (Ibragimov and Gusev 2019, Minimal Variance Sampling in Stochastic Gradient Boosting).
"""

from __future__ import annotations

import cython
from cython import Py_ssize_t
from cython.cimports.libc.math import fabs, sqrt

from driftcl.boosted.trees._buffers import Floats, Slots
from driftcl.boosted.trees._residuals import Residuals
from driftcl.core._vectors import Random, Table


class Sample:
    """`pairs` of residual and curvature are in the order of the store, and only `rows` are valid.

    `residual` and `curvature` are their sums. The residuals are scaled so that a split of pure
    noise gains about one, and so that any unit of the target fits a narrow float.
    """

    def __init__(self) -> None:
        self.size, self.residual, self.curvature = 0, 0.0, 0.0
        self.rows, self.pairs, self._chances = Slots(1), Floats(1, 2), Table(1)

    def draw(
        self, residuals: Residuals, wanted: Py_ssize_t, room: Py_ssize_t, random: Random
    ) -> cython.void:
        """Draw at most `wanted` rows from a store with `room` for so many."""
        self.rows.fit(room, 1)
        self.pairs.fit(room, 2)
        self._chances.reserve(residuals.size)
        self._weigh(residuals, wanted)
        source, rows, chances = residuals.pairs.data, self.rows.data, self._chances.data
        # Systematic sampling: a row is drawn whenever the chances so far pass a whole number.
        reached = random.below(1024) / 1024.0
        size: Py_ssize_t = 0
        for i in range(residuals.size):
            reached += chances[i]
            rows[size] = i
            size = cython.cast(Py_ssize_t, reached)
        square = residual = curvature = 0.0
        for k in range(size):
            i, stands_for = rows[k], 1.0 / chances[rows[k]]
            square += stands_for * source[2 * i] * stands_for * source[2 * i]
            residual += stands_for * source[2 * i]
            curvature += stands_for * source[2 * i + 1]
        scale, pairs = sqrt(curvature / square) if square > 1e-280 else 0.0, self.pairs.data
        for k in range(size):
            i, stands_for = rows[k], 1.0 / chances[rows[k]]
            row = rows[k] = residuals.rows.data[i]
            pairs[2 * row] = scale * stands_for * source[2 * i]
            pairs[2 * row + 1] = stands_for * source[2 * i + 1]
        self.size, self.residual, self.curvature = size, scale * residual, curvature

    def _weigh(self, residuals: Residuals, wanted: Py_ssize_t) -> cython.void:
        """Give each row a chance in proportion to its residual and its curvature, up to one."""
        n, source, chances = residuals.size, residuals.pairs.data, self._chances.data
        if n <= wanted:
            for i in range(n):
                chances[i] = 1.0
            return
        sizes = curvature = 1e-280
        for i in range(n):
            sizes += fabs(source[2 * i])
            curvature += source[2 * i + 1]
        by_size, by_curvature = 0.5 * wanted / sizes, 0.5 * wanted / curvature
        for i in range(n):
            chance = by_size * fabs(source[2 * i]) + by_curvature * source[2 * i + 1]
            chances[i] = chance if (chance >= 0) & (chance < 1) else 1.0  # they become indices
