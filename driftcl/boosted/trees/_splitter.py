"""Find the best way to divide a leaf, from its histogram.

With summed residuals G and curvatures H, a leaf's value is G / (H + ridge), and it lowers twice the
loss by G² / (H + ridge). A split's gain is that of its two halves less that of the whole.
"""

from __future__ import annotations

import cython
from cython import Py_ssize_t, p_float

from driftcl.boosted.trees._buffers import Floats
from driftcl.core._vectors import Indices, Table

if not cython.compiled:
    from driftcl.boosted.trees._bins import MISSING, N_BINS
    from driftcl.core._pointers import floats_at

ONE = cython.declare(cython.ulonglong, 1)
# Of splits that differ only by rounding the first wins, so that machines agree.
CLEARLY = cython.declare(cython.double, 1.0 + 2e-5)
LEVEL_COST = cython.declare(cython.double, 0.6)  # near 2/π, which noise gains for each level
# Levels are sorted as if each had this many more small leaves' worth of average rows.
LEVEL_PRIOR = cython.declare(cython.double, 2.0)


class Split:
    """A leaf, whose rows lie from `start` to `stop`, and the best split of it so far.

    `right` is the set of bins that go right. Of a column of numbers, `last_left` is the last that
    does not. `column` is negative until a split beats the `gain` that it started with.
    """

    def __init__(self) -> None:
        self.residual = self.curvature = self.gain = 0.0
        self.left_residual = self.left_curvature = 0.0
        self.column = self.last_left = -1
        self.histogram = self.start = self.stop = self.right = 0


class Splitter:
    """Each half must hold `least_curvature`. Sorting a category's levels by their residuals would
    find a gain in pure noise, so each level but two costs `LEVEL_COST`."""

    def __init__(self) -> None:
        self.ridge = self.least_curvature = 1.0
        self._order, self._keys = Indices(N_BINS), Table(N_BINS)
        self._sums = Floats(3, N_BINS)

    def try_numbers(
        self,
        histograms: Floats,
        position: Py_ssize_t,
        column: Py_ssize_t,
        n_bins: Py_ssize_t,
        best: Split,
    ) -> cython.void:
        """Try each threshold of the column at this position of the leaf's histogram."""
        cells = floats_at(histograms.row(best.histogram), 2 * N_BINS * position)
        self._scan(cells, column, n_bins, False, best)
        if cells[2 * MISSING + 1] > 0.01 * self.least_curvature:
            self._scan(cells, column, n_bins, True, best)
        elif best.column == column and 2.0 * best.left_curvature > CLEARLY * best.curvature:
            best.right ^= ONE << MISSING  # with no gap to learn from, they follow the crowd

    def _scan(
        self,
        cells: p_float,
        column: Py_ssize_t,
        n_bins: Py_ssize_t,
        gaps_go_left: cython.bint,
        best: Split,
    ) -> cython.void:
        residuals, lefts, gains = self._sums.row(0), self._sums.row(1), self._sums.row(2)
        residual: cython.float = cells[2 * MISSING] if gaps_go_left else 0.0
        left: cython.float = self.ridge + (cells[2 * MISSING + 1] if gaps_go_left else 0.0)
        for b in range(n_bins):
            residual += cells[2 * b]
            left += cells[2 * b + 1]
            residuals[b], lefts[b] = residual, left
        total: cython.float = best.residual
        least: cython.float = self.least_curvature + self.ridge
        both: cython.float = best.curvature + 2.0 * self.ridge
        whole = best.residual * best.residual / (best.curvature + self.ridge)
        bar: cython.float = CLEARLY * (best.gain + whole)
        tiny: cython.float = 1e-30
        nothing: cython.float = 0.0
        excess: cython.float = 0.0
        gain: cython.float
        for b in range(n_bins):  # written so that the compiler takes several bins at a time
            residual, left = residuals[b], lefts[b]
            right, rest = both - left, total - residual
            gain = (residual * residual * right + rest * rest * left) / max(left * right, tiny)
            gains[b] = gain = gain if min(left, right) >= least else nothing
            excess += max(gain - bar, nothing)
        if not excess > 0:
            return
        found: Py_ssize_t = 0
        for b in range(n_bins):
            if gains[b] > bar:
                found, bar = b, CLEARLY * gains[b]
        best.gain, best.column, best.last_left = gains[found] - whole, column, found
        best.left_residual, best.left_curvature = residuals[found], lefts[found] - self.ridge
        best.right = (ONE << MISSING) - (ONE << (found + 1))
        if not gaps_go_left:
            best.right |= ONE << MISSING

    def try_levels(
        self, histograms: Floats, position: Py_ssize_t, column: Py_ssize_t, best: Split
    ) -> cython.void:
        """Try a category. Its best split is a threshold on the levels' values (Fisher 1958)."""
        cells, order, keys = (
            floats_at(histograms.row(best.histogram), 2 * N_BINS * position),
            self._order.data,
            self._keys.data,
        )
        total, ridge, least = best.residual, self.ridge, self.least_curvature
        mean, prior = total / (best.curvature + ridge), LEVEL_PRIOR * least
        n: Py_ssize_t = 0
        for b in range(N_BINS):
            if cells[2 * b + 1] > 0.01 * least:
                key = (cells[2 * b] + prior * mean) / (cells[2 * b + 1] + prior)
                i = n
                while i > 0 and keys[i - 1] > key:
                    keys[i], order[i] = keys[i - 1], order[i - 1]
                    i -= 1
                keys[i], order[i] = key, b
                n += 1
        residual = left = 0.0
        bar = total * mean + (n - 2) * LEVEL_COST
        listed: cython.ulonglong = 0
        seen: cython.ulonglong = 0
        for i in range(n):
            seen |= ONE << order[i]
        for i in range(n - 1):
            residual += cells[2 * order[i]]
            left += cells[2 * order[i] + 1]
            listed |= ONE << order[i]
            right, rest = best.curvature - left, total - residual
            if left < least or right < least:
                continue
            gain = residual * residual / (left + ridge) + rest * rest / (right + ridge) - bar
            if gain + bar > CLEARLY * (best.gain + bar):
                best.gain, best.column, best.last_left = gain, column, -1
                # Levels that it has not seen go left, which is made the larger half.
                if CLEARLY * left >= right:
                    best.left_residual, best.left_curvature = residual, left
                    best.right = seen ^ listed
                else:
                    best.left_residual, best.left_curvature, best.right = rest, right, listed
