"""Offsets that give each class its true share of the shared answer's probability.

Scaled votes do not keep a rare class's mean. Its share of all rows is known exactly, and held-out
rows show what share the answer gives it, so the offset moves until the two agree.
"""

from __future__ import annotations

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import log

from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._vectors import fill

PRIOR_VARIANCE = cython.declare(cython.double, 0.1)  # of an offset, in log-odds
STEP = cython.declare(cython.double, 0.5)  # of the way to the answer, at each review
LONGEST_STEP = cython.declare(cython.double, 2.0)

# Sums for one class over the held-out rows, of weight × …
OWN = cython.declare(Py_ssize_t, 0)  # 1, in its own rows
OWN_CHANCE = cython.declare(Py_ssize_t, 1)  # its chance, in its own rows
OWN_SQUARE = cython.declare(Py_ssize_t, 2)  # the weight, in its own rows
CHANCE = cython.declare(Py_ssize_t, 3)  # its chance
CURVATURE = cython.declare(Py_ssize_t, 4)  # chance × (1 − chance)
SQUARE = cython.declare(Py_ssize_t, 5)  # weight × chance²
N_SUMS = cython.declare(Py_ssize_t, 6)


class Offsets:
    """`scores` has one for each class, and they sum to zero."""

    def __init__(self) -> None:
        self.scores, self._sums = Table(2), Table(2, N_SUMS)
        self._weight = self._square = 0.0  # of all held-out rows

    def begin(self, n_classes: Py_ssize_t) -> cython.void:
        self._sums.reserve(n_classes)
        fill(self._sums.data, 0.0, n_classes * N_SUMS)
        self._weight = self._square = 0.0

    def add(
        self, label: Py_ssize_t, chances: p_double, weight: float, n_classes: Py_ssize_t
    ) -> cython.void:
        """Count a held-out row. A class's rows together must weigh what the whole class does."""
        for c in range(n_classes):
            sums, given = self._sums.row(c), weight * chances[c]
            sums[CHANCE] += given
            sums[CURVATURE] += given * (1.0 - chances[c])
            sums[SQUARE] += given * given
        sums = self._sums.row(label)
        sums[OWN] += weight
        sums[OWN_CHANCE] += weight * chances[label]
        sums[OWN_SQUARE] += weight * weight
        self._weight += weight
        self._square += weight * weight

    def move(self, n_classes: Py_ssize_t) -> cython.void:
        scores, mean = self.scores.data, 0.0
        for c in range(n_classes):
            sums, found = self._sums.row(c), 0.0
            curvature = sums[CURVATURE]
            if 0 < sums[OWN] < self._weight and curvature > 1e-100:
                # Newton's step on the logarithm of the share. The classes' steps overlap.
                step = log(sums[OWN] / sums[CHANCE]) * sums[CHANCE] / curvature
                step = min(max(step, -LONGEST_STEP), LONGEST_STEP) * (n_classes - 1.0) / n_classes
                doubt = self._scatter(sums) / curvature / curvature
                found = (scores[c] + step) * PRIOR_VARIANCE / (PRIOR_VARIANCE + doubt)
            scores[c] += STEP * (found - scores[c])
            mean += scores[c] / n_classes
        for c in range(n_classes):
            scores[c] -= mean

    def _scatter(self, sums: p_double) -> float:
        """The variance of a class's summed chances.

        The total weights of its own rows and of the others are fixed, so only the spread within
        each counts. One more row of the widest spread keeps a handful from seeming sure.
        """
        own, weight = sums[OWN_CHANCE] / sums[OWN], sums[OWN_SQUARE] / sums[OWN]
        other = (sums[CHANCE] - sums[OWN_CHANCE]) / max(self._weight - sums[OWN], 1e-100)
        means = own * own * sums[OWN_SQUARE] + other * other * (self._square - sums[OWN_SQUARE])
        return max(sums[SQUARE] - means, 0.0) + max(own * (1.0 - own), 0.0) * weight * weight
