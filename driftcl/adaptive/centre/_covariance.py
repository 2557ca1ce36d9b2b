"""The uncertainty P of a weight vector, for recursive least squares."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
import scipy.linalg
from cython import Py_ssize_t, p_double

from driftcl.core._checks import checked_array
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._hints import constant, p_apart, simd_void
    from driftcl.core._vectors import fill

GROUP = cython.declare(constant, 4)  # columns that are taken together


@cython.cfunc
@cython.exceptval(check=False)
def _project(
    columns: p_apart, width: Py_ssize_t, size: Py_ssize_t, u: p_apart, projected: p_apart
) -> simd_void:
    """projected = Uᵀu. Several columns at a time, which share the loads of u."""
    for group in range((size + GROUP - 1) // GROUP):
        first, a, b, c, d = group * GROUP, 0.0, 0.0, 0.0, 0.0
        for i in range((group + 1) * GROUP):
            a += columns[first * width + i] * u[i]
            b += columns[(first + 1) * width + i] * u[i]
            c += columns[(first + 2) * width + i] * u[i]
            d += columns[(first + 3) * width + i] * u[i]
        projected[first], projected[first + 1] = a, b
        projected[first + 2], projected[first + 3] = c, d


@cython.cfunc
@cython.exceptval(check=False)
def _turn(
    columns: p_apart,
    width: Py_ssize_t,
    size: Py_ssize_t,
    turns: p_apart,
    weights: p_apart,
    gain: p_apart,
) -> simd_void:
    """For each column j in order: it takes turns[j] × gain, and gain takes weights[j] × it."""
    for group in range((size + GROUP - 1) // GROUP):
        first = group * GROUP
        for lane in range(GROUP):
            gain[first + lane] = 0.0
        for i in range((group + 1) * GROUP):
            total = gain[i]
            for lane in range(GROUP):
                old = columns[(first + lane) * width + i]
                columns[(first + lane) * width + i] = old + turns[first + lane] * total
                total += weights[first + lane] * old
            gain[i] = total


class Covariance:
    """P = U·D·Uᵀ, with U unit upper triangular (Bierman 1977).

    In this form P stays symmetric and positive however long the stream, and a feature's offset
    is subtracted before anything is squared.
    """

    def __init__(self) -> None:
        # Row j holds U[0..j, j]. All tables are padded with zeros to a multiple of `GROUP`.
        self.columns, self.diagonal = Table(GROUP, GROUP), Table(GROUP)
        self.gain, self._u, self._projected = Table(GROUP), Table(GROUP), Table(GROUP)
        self._turns, self._weights = Table(GROUP), Table(GROUP)
        self.size = 0

    def append(self, variance: float, pivot: float) -> cython.void:
        """Add a weight whose uncertainty turns about `pivot`: weight 0 makes up for it there."""
        last = self.size
        self.size += 1
        if self.size > self.columns.width:
            width = (last + last // 2) // GROUP * GROUP + GROUP
            self.columns.widen(width)
            for table in (self.columns, self.diagonal, self.gain, self._u, self._projected):
                table.reserve(width)
            self._turns.reserve(width)
            self._weights.reserve(width)
        self.diagonal.data[last] = variance
        self.columns.row(last)[0] = -pivot
        self.columns.row(last)[last] = 1.0

    def project(self, u: p_double) -> float:
        """Return uᵀPu, and keep Uᵀu for `observe`."""
        padded, projected, diagonal = self._u.data, self._projected.data, self.diagonal.data
        for i in range(self.size):
            padded[i] = u[i]
        _project(self.columns.data, self.columns.width, self.size, padded, projected)
        total = 0.0
        for j in range(self.size):
            total += diagonal[j] * projected[j] * projected[j]
        return total

    def observe(self, noise: float) -> cython.void:
        """P ← P − Puuᵀ P / (noise + uᵀPu) for the u just projected. Leaves the old Pu in `gain`."""
        projected, diagonal = self._projected.data, self.diagonal.data
        turns, weights, inverse = self._turns.data, self._weights.data, 1.0 / noise
        for j in range(self.size):
            along, variance, before = projected[j], diagonal[j], noise
            weights[j], turns[j] = variance * along, -along * inverse
            noise += variance * along * along
            inverse = 1.0 / noise
            diagonal[j] = variance * (before * inverse)
        _turn(self.columns.data, self.columns.width, self.size, turns, weights, self.gain.data)

    def loosen(self, position: Py_ssize_t, variance: float, pivot: float) -> cython.void:
        """P ← P + variance·aaᵀ for a = e_position − pivot·e₀ (Agee and Turner 1972)."""
        a = self._projected.data
        fill(a, 0.0, position)
        a[0], a[position] = -pivot, 1.0
        for j in range(position, -1, -1):
            column, along = self.columns.row(j), a[j]
            grown = self.diagonal.data[j] + variance * along * along
            if grown > 0:
                turn = along * variance / grown
                variance *= self.diagonal.data[j] / grown
                self.diagonal.data[j] = grown
                for i in range(j):
                    a[i] -= along * column[i]
                    column[i] += turn * a[i]

    def information(self, weights: Any) -> float:
        """wᵀP⁻¹w."""
        lower = self.columns.array[: self.size, : self.size]
        solved = scipy.linalg.solve_triangular(lower.T, weights, unit_diagonal=True)
        return float(np.sum(solved**2 / self.diagonal.array[: self.size, 0]))

    def get_state(self) -> list:
        square = self.columns.array[: self.size, : self.size]
        return [square[np.tril_indices(self.size, -1)], self.diagonal.dump(self.size)]

    def set_state(self, state: Any, size: Py_ssize_t) -> None:
        checked_array(state[0], (size * (size - 1) // 2,))
        while self.size < size:
            self.append(0.0, 0.0)
        self.columns.array[np.tril_indices(size, -1)] = state[0]
        self.diagonal.load(state[1], size)
