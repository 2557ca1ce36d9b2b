"""Sum rows' pairs (residual, curvature) by bin. A histogram has 64 pairs for each column."""

from __future__ import annotations

import cython
from cython import Py_ssize_t, p_float, p_int

from driftcl.boosted.trees._buffers import Bytes, Floats
from driftcl.core._vectors import Indices

if not cython.compiled:
    from driftcl.boosted.trees._bins import N_BINS
    from driftcl.core._pointers import floats_at


def build(
    sums: p_float,
    binned: Bytes,
    columns: Indices,
    n_columns: Py_ssize_t,
    pairs: Floats,
    rows: p_int,
    n: Py_ssize_t,
) -> cython.void:
    """Make `sums` the histogram of the first n of these stored rows, in these columns."""
    for cell in range(2 * N_BINS * n_columns):
        sums[cell] = 0.0
    # Four columns at a time share the loads of a row, and do not wait on each other's sums.
    first: Py_ssize_t = 0
    while first + 4 <= n_columns:
        _add(sums, binned, columns, first, 4, pairs.data, rows, n)
        first += 4
    if first + 2 <= n_columns:
        _add(sums, binned, columns, first, 2, pairs.data, rows, n)
        first += 2
    if first < n_columns:
        _add(sums, binned, columns, first, 1, pairs.data, rows, n)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _add(
    sums: p_float,
    binned: Bytes,
    columns: Indices,
    first: Py_ssize_t,
    n_columns: Py_ssize_t,
    pairs: p_float,
    rows: p_int,
    n: Py_ssize_t,
) -> cython.void:
    """Add the rows to one, two or four columns' sums, starting at position `first`."""
    sums, last = floats_at(sums, 2 * N_BINS * first), first + n_columns - 1
    a, b = binned.row(columns.data[first]), binned.row(columns.data[min(first + 1, last)])
    c, d = binned.row(columns.data[min(first + 2, last)]), binned.row(columns.data[last])
    for i in range(n):
        row: Py_ssize_t = rows[i]
        residual, curvature = pairs[2 * row], pairs[2 * row + 1]
        _add_pair(floats_at(sums, 2 * a[row]), residual, curvature)
        if n_columns > 1:
            _add_pair(floats_at(sums, 2 * (N_BINS + b[row])), residual, curvature)
        if n_columns > 2:
            _add_pair(floats_at(sums, 2 * (2 * N_BINS + c[row])), residual, curvature)
            _add_pair(floats_at(sums, 2 * (3 * N_BINS + d[row])), residual, curvature)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _add_pair(cell: p_float, residual: cython.float, curvature: cython.float) -> cython.void:
    cell[0], cell[1] = cell[0] + residual, cell[1] + curvature  # one instruction, in this form


def subtract(whole: p_float, part: p_float, n_columns: Py_ssize_t) -> cython.void:
    """Take one child's histogram from its parent's, which leaves the other child's."""
    for cell in range(2 * N_BINS * n_columns):
        whole[cell] -= part[cell]
