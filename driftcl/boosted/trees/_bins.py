"""Cut each column into at most 63 bins of about equal weight, and one for missing values."""

from __future__ import annotations

import math
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double

from driftcl.core._checks import checked_array
from driftcl.core._vectors import Indices, Random, Table

if not cython.compiled:
    N_BINS, MISSING = 64, 63  # so that a set of bins fits one machine word

INFINITY = cython.declare(cython.double, math.inf)
CUT_FROM = cython.declare(Py_ssize_t, 1024)  # values, drawn afresh each time
FEW_VALUES = cython.declare(Py_ssize_t, 400)  # which get half as many bins, for a quicker search


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _search(edges: p_double, value: float) -> Py_ssize_t:
    found: Py_ssize_t = 32 * (value > edges[31])
    found += 16 * (value > edges[found + 15])
    found += 8 * (value > edges[found + 7])
    found += 4 * (value > edges[found + 3])
    found += 2 * (value > edges[found + 1])
    found += value > edges[found]
    return cython.cast(Py_ssize_t, found) if value == value else MISSING


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_gap(low: float, high: float, spread: float) -> Py_ssize_t:
    """Whether two values differ by more than rounding: their own, or that of a subtraction."""
    return 1 if high - low > 1e-13 * abs(high) + 1e-11 * spread else 0


class Bins:
    """Bin b holds the values above `edges[b − 1]`, up to `edges[b]`. The last edges are infinite.

    `counts` is each column's number of bins, without the missing one.
    """

    def __init__(self) -> None:
        self.edges, self.counts = Table(1, N_BINS), Indices(1)
        self._ordered = Table(CUT_FROM)

    def add(self, column: Py_ssize_t, is_category: cython.bint) -> None:
        """Start a column. A category's values are 0, 1, 2, …, and the late ones share a bin."""
        self.edges.reserve(column + 1)
        self.counts.reserve(column + 1)
        count: Py_ssize_t = MISSING if is_category else 1
        self.edges.array[column] = INFINITY
        self.edges.array[column, : count - 1] = np.arange(count - 1) + 0.5
        self.counts.data[column] = count

    def cut(
        self, column: Py_ssize_t, values: p_double, size: Py_ssize_t, random: Random
    ) -> cython.void:
        """Cut a column of numbers that holds these values."""
        drawn = self._ordered.data
        n: Py_ssize_t = 0
        for i in range(min(size, CUT_FROM)):
            drawn[n] = values[i if size <= CUT_FROM else random.below(size)]
            if drawn[n] == drawn[n]:
                n += 1
        self._ordered.array[:n, 0].sort()
        if n == 0 or drawn[0] == drawn[n - 1]:  # a rare flag must not share a bin with the zeros
            least, most = INFINITY, -INFINITY
            for i in range(size):
                least = values[i] if values[i] < least else least
                most = values[i] if values[i] > most else most
            drawn[0], drawn[1], n = least, most, 2 if least < most else 0
        self._place_edges(column, n)

    def _place_edges(self, column: Py_ssize_t, n: Py_ssize_t) -> cython.void:
        """Place the edges between n sorted values. Each gets a bin to itself if there is room."""
        edges, values = self.edges.row(column), self._ordered.data
        n_gaps: Py_ssize_t = 0
        n_edges: Py_ssize_t = 0
        start: Py_ssize_t = 0
        most: Py_ssize_t = MISSING if n > FEW_VALUES else MISSING // 2
        spread = values[n - 1 - n // 8] - values[n // 8] if n else 0.0
        for i in range(1, n):
            n_gaps += _is_gap(values[i - 1], values[i], spread)
        for i in range(1, n):
            if not _is_gap(values[i - 1], values[i], spread):
                continue
            # A value that fills many bins' share leaves those bins to the others.
            is_full = (i - start) * (most - n_edges) >= n - start
            if n_edges < most - 1 and (is_full or n_edges + n_gaps < most):
                edges[n_edges] = 0.5 * (values[i - 1] + values[i])
                n_edges, start = n_edges + 1, i
            n_gaps -= 1
        for b in range(n_edges, N_BINS):
            edges[b] = INFINITY
        self.counts.data[column] = n_edges + 1

    def find(self, column: Py_ssize_t, value: float) -> Py_ssize_t:
        return _search(self.edges.row(column), value)

    def find_all(
        self, column: Py_ssize_t, values: p_double, n: Py_ssize_t, found: cython.p_uchar
    ) -> cython.void:
        edges = self.edges.row(column)
        for i in range(n):
            found[i] = _search(edges, values[i])

    def get_state(self, n_columns: Py_ssize_t) -> Any:
        return self.edges.dump(n_columns)

    def set_state(self, state: Any, n_columns: Py_ssize_t) -> None:
        edges = checked_array(state, (n_columns, N_BINS))
        if not (
            (edges[:, 1:] >= edges[:, : N_BINS - 1]).all()
            and (edges[:, MISSING - 1] == INFINITY).all()
        ):
            raise ValueError("the stored edges of a column's bins are out of order")
        self.edges.load(edges, n_columns)
        self.counts.load(1 + (edges < INFINITY).sum(axis=1, dtype=np.int64), n_columns, N_BINS)
