"""The block of a design in standard units, for the alarms and the intervals."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t
from cython.cimports.libc.math import sqrt

from driftcl.adaptive.inputs._design import Design
from driftcl.adaptive.inputs._moments import Moments
from driftcl.core._checks import check_count
from driftcl.core._vectors import Table

REACH = cython.declare(cython.double, 4.0)
GUESSED = cython.declare(cython.double, 40.0)  # with fewer rows, the moments are a first guess
STALE_SHIFT = cython.declare(cython.double, 1.5)
STALE_VARIANCE = cython.declare(cython.double, 4.0)


class StandardRow:
    """`values` is z: one, then (value − centre) × factor within ±4, and zero for a gap.

    The centres and factors stand still until they are refreshed. If they followed the stream, a
    change would fade from z, and the fading would look like a second change.
    """

    def __init__(self, moments: Moments) -> None:
        self.moments, self.size, self.square, self.n_gaps = moments, 1, 0.0, 0.0
        self.values, self.centres, self.factors = Table(1), Table(1), Table(1)
        self.values.data[0] = self.factors.data[0] = 1.0

    def grow(self, size: Py_ssize_t) -> cython.void:
        for table in (self.values, self.centres, self.factors):
            table.reserve(size)
        for position in range(self.size, size):
            self.refresh(position)
        self.size = size

    def read(self, design: Design) -> cython.void:
        """Set z, `square` to |z|², and `n_gaps`."""
        u, given, z = design.values.data, design.given.data, self.values.data
        centres, factors, reach, square = self.centres.data, self.factors.data, REACH, 0.0
        n_given = 0.0
        for i in range(self.size):
            value = given[i] * min(max((u[i] - centres[i]) * factors[i], -reach), reach)
            z[i] = value
            square += value * value
            n_given += given[i]
        self.square, self.n_gaps = square, self.size - n_given

    def is_stale(self, position: Py_ssize_t) -> cython.bint:
        if self.moments.counts[position] < GUESSED:
            return True
        factor = self.factors.data[position]
        shift = (self.moments.usual[position] - self.centres.data[position]) * factor
        variance = max(self.moments.variances[position], 1e-140) * factor * factor
        return abs(shift) > STALE_SHIFT or not 1.0 / STALE_VARIANCE < variance < STALE_VARIANCE

    def refresh(self, position: Py_ssize_t) -> cython.void:
        self.centres.data[position] = self.moments.usual[position]
        self.factors.data[position] = 1.0 / sqrt(max(self.moments.variances[position], 1e-140))

    def get_state(self) -> list:
        return [self.centres.dump(self.size), self.factors.dump(self.size)]

    def set_state(self, state: Any) -> None:
        centres, factors = state
        self.grow(check_count("the number of stored scales", len(centres), 1, self.moments.size))
        self.centres.load(centres, self.size)
        self.factors.load(factors, self.size)
        if not (factors > 0).all():
            raise ValueError("a stored scale is not above zero")
