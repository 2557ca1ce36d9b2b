"""Sum chosen rows of a table, or move them: the inner loop of a linear model with many outputs."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t, p_double

if not cython.compiled:
    from driftcl.core._hints import LANES, ZEROS, lanes, simd_void


def sum_rows(
    totals: p_double,
    n_columns: Py_ssize_t,
    table: p_double,
    width: Py_ssize_t,
    rows: cython.pointer[Py_ssize_t],
    factors: p_double,
    n: Py_ssize_t,
) -> cython.void:
    """totals = Σ factors[i] × (the first `n_columns` of the table's row `rows[i]`)."""
    if cython.compiled:
        _sum(totals, n_columns, table, width, rows, factors, n)
    else:
        cells = np.add.outer(np.asarray(rows[:n]) * width, np.arange(n_columns))
        totals[:n_columns] = factors[:n] @ table[cells]


def move_rows(
    steps: p_double,
    n_columns: Py_ssize_t,
    table: p_double,
    width: Py_ssize_t,
    rows: cython.pointer[Py_ssize_t],
    factors: p_double,
    n: Py_ssize_t,
) -> cython.void:
    """(The first `n_columns` of the table's row `rows[i]`) += factors[i] × steps, for each i."""
    if cython.compiled:
        _move(steps, n_columns, table, width, rows, factors, n)
    else:
        cells = np.add.outer(np.asarray(rows[:n]) * width, np.arange(n_columns))
        table[cells] += np.outer(factors[:n], steps[:n_columns])


@cython.cfunc
@cython.exceptval(check=False)
def _sum(
    totals: p_double,
    n_columns: Py_ssize_t,
    table: p_double,
    width: Py_ssize_t,
    rows: cython.pointer[Py_ssize_t],
    factors: p_double,
    n: Py_ssize_t,
) -> simd_void:
    """A block of columns at a time, so that their totals stay in registers."""
    while n_columns >= 3 * LANES:
        _sum_block(totals, 3, 0, table, width, rows, factors, n)
        totals, table, n_columns = totals + 3 * LANES, table + 3 * LANES, n_columns - 3 * LANES
    while n_columns >= LANES + 2:
        _sum_block(totals, 1, 2, table, width, rows, factors, n)
        totals, table, n_columns = totals + LANES + 2, table + LANES + 2, n_columns - LANES - 2
    if n_columns == 1:
        _sum_block(totals, 0, 1, table, width, rows, factors, n)
    elif n_columns == 2:
        _sum_block(totals, 0, 2, table, width, rows, factors, n)
    elif n_columns == 3:
        _sum_block(totals, 0, 3, table, width, rows, factors, n)
    elif n_columns == LANES:
        _sum_block(totals, 1, 0, table, width, rows, factors, n)
    elif n_columns:
        _sum_block(totals, 1, 1, table, width, rows, factors, n)


@cython.cfunc
@cython.exceptval(check=False)
def _move(
    steps: p_double,
    n_columns: Py_ssize_t,
    table: p_double,
    width: Py_ssize_t,
    rows: cython.pointer[Py_ssize_t],
    factors: p_double,
    n: Py_ssize_t,
) -> simd_void:
    """A block of columns at a time, so that their steps stay in registers."""
    while n_columns >= 3 * LANES:
        _move_block(steps, 3, 0, table, width, rows, factors, n)
        steps, table, n_columns = steps + 3 * LANES, table + 3 * LANES, n_columns - 3 * LANES
    while n_columns >= LANES + 2:
        _move_block(steps, 1, 2, table, width, rows, factors, n)
        steps, table, n_columns = steps + LANES + 2, table + LANES + 2, n_columns - LANES - 2
    if n_columns == 1:
        _move_block(steps, 0, 1, table, width, rows, factors, n)
    elif n_columns == 2:
        _move_block(steps, 0, 2, table, width, rows, factors, n)
    elif n_columns == 3:
        _move_block(steps, 0, 3, table, width, rows, factors, n)
    elif n_columns == LANES:
        _move_block(steps, 1, 0, table, width, rows, factors, n)
    elif n_columns:
        _move_block(steps, 1, 1, table, width, rows, factors, n)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _sum_block(
    totals: p_double,
    n_vectors: Py_ssize_t,
    n_singles: Py_ssize_t,
    table: p_double,
    width: Py_ssize_t,
    rows: cython.pointer[Py_ssize_t],
    factors: p_double,
    n: Py_ssize_t,
) -> cython.void:
    vectors = cython.declare(lanes[3])
    singles = cython.declare(cython.double[3])
    for k in range(3):
        vectors[k], singles[k] = ZEROS, 0.0
    for i in range(n):
        factor, cells = factors[i], table + rows[i] * width
        for k in range(n_vectors):
            vectors[k] += factor * cython.cast(cython.pointer[lanes], cells)[k]
        for k in range(n_singles):
            singles[k] += factor * cells[n_vectors * LANES + k]
    for k in range(n_vectors):
        cython.cast(cython.pointer[lanes], totals)[k] = vectors[k]
    for k in range(n_singles):
        totals[n_vectors * LANES + k] = singles[k]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _move_block(
    steps: p_double,
    n_vectors: Py_ssize_t,
    n_singles: Py_ssize_t,
    table: p_double,
    width: Py_ssize_t,
    rows: cython.pointer[Py_ssize_t],
    factors: p_double,
    n: Py_ssize_t,
) -> cython.void:
    vectors = cython.declare(lanes[3])
    singles = cython.declare(cython.double[3])
    for k in range(n_vectors):
        vectors[k] = cython.cast(cython.pointer[lanes], steps)[k]
    for k in range(n_singles):
        singles[k] = steps[n_vectors * LANES + k]
    for i in range(n):
        factor, cells = factors[i], table + rows[i] * width
        for k in range(n_vectors):
            cython.cast(cython.pointer[lanes], cells)[k] += factor * vectors[k]
        for k in range(n_singles):
            cells[n_vectors * LANES + k] += factor * singles[k]
