"""How far the lasting forest's votes should count, judged on rows that it was not grown on.

Trees always fit some noise. So one stored row in sixteen is held out, and the votes are scaled by
the factor that serves those rows best. Where there is nothing for trees to find, it falls to zero.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t
from cython.cimports.libc.math import hypot

from driftcl.adaptive.families._family import Family
from driftcl.boosted.trees._store import Store
from driftcl.core._vectors import Table

# What is expected of the factor before any evidence, and the most that it may be.
PRIOR_MEAN = cython.declare(cython.double, 0.8)
PRIOR_VARIANCE = cython.declare(cython.double, 0.25)
LARGEST = cython.declare(cython.double, 1.0)
STEP = cython.declare(cython.double, 0.5)  # of the way to Newton's answer, at each review


class Trust:
    """The shared margins are the centre's plus `factor` × (votes − `level`).

    A quantity's centre has the mean of all rows, and the store has only a sample's, which may lack
    the rare large targets. So the votes' own mean is taken off.
    """

    def __init__(self) -> None:
        self.factor, self.level = PRIOR_MEAN, 0.0
        self._margins, self._chances = Table(1), Table(2)
        self._slope = self._curvature = 0.0

    def apply(self, votes: Table, scaled: Table) -> cython.void:
        for o in range(votes.capacity):
            scaled.data[o] = self.factor * (votes.data[o] - self.level)

    def review(self, store: Store, class_weights: Table, family: Family) -> cython.void:
        """Move the factor. A stored row is held out if its weight is negative."""
        weights = store.weights.data
        self._margins.reserve(store.n_outputs)
        self._chances.reserve(store.n_outputs + 1)
        if family.is_quantity:
            summed, total = 0.0, 1e-300
            for row in range(store.size):
                summed += abs(weights[row]) * store.sums.data[row]
                total += abs(weights[row])
            self.level = summed / total
        slope = curvature = 0.0
        slopes = 0.0  # the root of their summed squares
        for row in range(store.size):
            if weights[row] < 0:
                weight = -weights[row]
                if family.is_quantity:
                    self._measure_quantity(store, row)
                else:
                    self._measure_classes(store, row, family)
                    weight *= class_weights.data[cython.cast(Py_ssize_t, store.targets.data[row])]
                slope += weight * self._slope
                curvature += weight * self._curvature
                slopes = hypot(slopes, weight * self._slope)
        if curvature > 0:
            # The variance of Newton's step is taken from the rows' own scatter (Huber 1967).
            doubt = min(slopes / curvature, 1e6) ** 2
            found = self.factor + slope / curvature
            found += (PRIOR_MEAN - found) * doubt / (doubt + PRIOR_VARIANCE)
            self.factor += STEP * (min(max(found, 0.0), LARGEST) - self.factor)

    def _measure_quantity(self, store: Store, row: Py_ssize_t) -> cython.void:
        """Set the fall of this row's loss as the factor rises, and its curvature."""
        vote = store.sums.data[row] - self.level
        error = store.targets.data[row] - store.bases.data[row] - self.factor * vote
        self._slope, self._curvature = error * vote, vote * vote

    def _measure_classes(self, store: Store, row: Py_ssize_t, family: Family) -> cython.void:
        votes, bases, chances = store.sums.row(row), store.bases.row(row), self._chances.data
        first = 0.0  # the first class's vote
        for o in range(store.n_outputs):
            self._margins.data[o] = bases[o] + self.factor * votes[o]
            first -= votes[o]
        family.answer(self._margins.data, chances)
        mean, square = chances[0] * first, chances[0] * first * first
        for o in range(store.n_outputs):
            mean += chances[o + 1] * votes[o]
            square += chances[o + 1] * votes[o] * votes[o]
        label = cython.cast(Py_ssize_t, store.targets.data[row])
        self._slope = (votes[label - 1] if label else first) - mean
        self._curvature = square - mean * mean

    def get_state(self) -> list:
        return [float(self.factor), float(self.level)]

    def set_state(self, state: Any) -> None:
        self.factor, self.level = state
