"""How far the lasting forest's votes should count, judged on rows that it was not grown on.

Trees always fit some noise. So a few of the stored rows are held out, and the votes are scaled by
the factor that serves those rows best. Where there is nothing for trees to find, it falls to zero.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t
from cython.cimports.libc.math import hypot

from driftcl.adaptive.families._family import Family
from driftcl.boosted._offsets import Offsets
from driftcl.boosted.trees._store import Store
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._vectors import fill

# What is expected of the factor before any evidence, and the most that it may be.
PRIOR_MEAN = cython.declare(cython.double, 0.8)
PRIOR_VARIANCE = cython.declare(cython.double, 0.25)
LARGEST = cython.declare(cython.double, 1.0)
STEP = cython.declare(cython.double, 0.5)  # of the way to Newton's answer, at each review


class Trust:
    """The shared margins are the centre's plus `factor` × (votes − `level`) + `offsets`.

    A quantity's centre has the mean of all rows, and the store has only a sample's, which may lack
    the rare large targets. So the votes' own mean is taken off. Offsets do the like for classes.
    """

    def __init__(self) -> None:
        self.factor, self.level, self.offsets = PRIOR_MEAN, 0.0, Offsets()
        self._margins, self._chances, self._totals = Table(1), Table(2), Table(2, 2)
        self._slope = self._curvature = 0.0

    def widen(self, n_classes: Py_ssize_t) -> None:
        for table in (self._margins, self._chances, self._totals, self.offsets.scores):
            table.reserve(n_classes)

    def apply(self, votes: Table, scaled: Table) -> cython.void:
        offsets = self.offsets.scores.data
        for o in range(votes.capacity):
            scaled.data[o] = self.factor * (votes.data[o] - self.level) + offsets[o + 1]

    def review(self, store: Store, class_weights: Table, family: Family) -> cython.void:
        """Move the factor and the offsets. A stored row is held out if its weight is negative."""
        weights, n_classes = store.weights.data, store.n_outputs + 1
        self._total(store, family.is_quantity)
        self.offsets.begin(n_classes)
        slope = curvature = 0.0
        slopes = 0.0  # the root of their summed squares
        for row in range(store.size):
            if weights[row] < 0:
                weight = -weights[row]
                if family.is_quantity:
                    self._measure_quantity(store, row)
                else:
                    self._measure_classes(store, row, family)
                    label = cython.cast(Py_ssize_t, store.targets.data[row])
                    totals = self._totals.row(label)
                    weight *= class_weights.data[label] * totals[0] / totals[1]
                    self.offsets.add(label, self._chances.data, weight, n_classes)
                slope += weight * self._slope
                curvature += weight * self._curvature
                slopes = hypot(slopes, weight * self._slope)
        self.offsets.move(n_classes)
        if curvature > 0:
            # The variance of Newton's step is taken from the rows' own scatter (Huber 1967).
            doubt = min(slopes / curvature, 1e6) ** 2
            found = self.factor + slope / curvature
            found += (PRIOR_MEAN - found) * doubt / (doubt + PRIOR_VARIANCE)
            self.factor += STEP * (min(max(found, 0.0), LARGEST) - self.factor)

    def _total(self, store: Store, is_quantity: cython.bint) -> cython.void:
        """Find a quantity's level, or each class's weight: in all, and held out."""
        weights = store.weights.data
        if is_quantity:
            summed, total = 0.0, 1e-300
            for row in range(store.size):
                summed += abs(weights[row]) * store.sums.data[row]
                total += abs(weights[row])
            self.level = summed / total
            return
        fill(self._totals.data, 0.0, 2 * (store.n_outputs + 1))
        for row in range(store.size):
            totals = self._totals.row(cython.cast(Py_ssize_t, store.targets.data[row]))
            totals[0] += abs(weights[row])
            totals[1] += max(-weights[row], 0.0)

    def _measure_quantity(self, store: Store, row: Py_ssize_t) -> cython.void:
        """Set the fall of this row's loss as the factor rises, and its curvature."""
        vote = store.sums.data[row] - self.level
        error = store.targets.data[row] - store.bases.data[row] - self.factor * vote
        self._slope, self._curvature = error * vote, vote * vote

    def _measure_classes(self, store: Store, row: Py_ssize_t, family: Family) -> cython.void:
        votes, bases, chances = store.sums.row(row), store.bases.row(row), self._chances.data
        first = 0.0  # the first class's vote
        for o in range(store.n_outputs):
            self._margins.data[o] = (
                bases[o] + self.factor * votes[o] + self.offsets.scores.data[o + 1]
            )
            first -= votes[o]
        family.answer(self._margins.data, chances)
        mean, square = chances[0] * first, chances[0] * first * first
        for o in range(store.n_outputs):
            mean += chances[o + 1] * votes[o]
            square += chances[o + 1] * votes[o] * votes[o]
        label = cython.cast(Py_ssize_t, store.targets.data[row])
        self._slope = (votes[label - 1] if label else first) - mean
        self._curvature = square - mean * mean

    def get_state(self, n_outputs: Py_ssize_t) -> list:
        return [float(self.factor), float(self.level), self.offsets.scores.dump(n_outputs + 1)]

    def set_state(self, state: Any, n_outputs: Py_ssize_t) -> None:
        self.factor, self.level, offsets = state
        self.offsets.scores.load(offsets, n_outputs + 1)
