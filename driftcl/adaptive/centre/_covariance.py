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
    from driftcl.core._vectors import fill


class Covariance:
    """P = U·D·Uᵀ, with U unit upper triangular (Bierman 1977).

    In this form P stays symmetric and positive however long the stream, and a feature's offset
    is subtracted before anything is squared.
    """

    def __init__(self) -> None:
        self.columns = Table(8, 8)  # row j holds U[0..j−1, j]
        self.diagonal = Table(8)
        self.projected = Table(8)
        self.gain = Table(8)
        self.size = 0

    def append(self, variance: float, pivot: float) -> cython.void:
        """Add a weight whose uncertainty turns about `pivot`: weight 0 makes up for it there."""
        self.size += 1
        self.columns.reserve(self.size)
        self.columns.widen(self.columns.capacity)
        self.diagonal.reserve(self.size)
        self.projected.reserve(self.size)
        self.gain.reserve(self.size)
        self.diagonal.data[self.size - 1] = variance
        self.columns.row(self.size - 1)[0] = -pivot

    def project(self, u: p_double) -> float:
        """Return uᵀPu, and keep Uᵀu for `observe`."""
        total = 0.0
        columns, width = self.columns.data, self.columns.width
        for j in range(self.size):
            above = 0.0
            for i in range(j):
                above += columns[j * width + i] * u[i]
            projected = u[j] + above
            self.projected.data[j] = projected
            total += self.diagonal.data[j] * projected * projected
        return total

    def observe(self, noise: float) -> cython.void:
        """P ← P − Puuᵀ P / (noise + uᵀPu) for the u just projected. Leaves the old Pu in `gain`."""
        columns, width, gain = self.columns.data, self.columns.width, self.gain.data
        inverse = 1.0 / noise
        for j in range(self.size):
            projected = self.projected.data[j]
            weighted = self.diagonal.data[j] * projected
            turn, before = -projected * inverse, noise
            noise += projected * weighted
            inverse = 1.0 / noise
            self.diagonal.data[j] *= before * inverse
            for i in range(j):
                old = columns[j * width + i]
                columns[j * width + i] = old + turn * gain[i]
                gain[i] += weighted * old
            gain[j] = weighted

    def loosen(self, position: Py_ssize_t, variance: float, pivot: float) -> cython.void:
        """P ← P + variance·aaᵀ for a = e_position − pivot·e₀ (Agee and Turner 1972)."""
        a = self.projected.data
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
