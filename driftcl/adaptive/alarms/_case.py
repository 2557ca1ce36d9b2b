"""The rows seen since a change was first suspected, from which it is told what has moved."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_double

from driftcl.adaptive._standard import StandardRow
from driftcl.core._checks import check_count, checked_array
from driftcl.core._vectors import Table

ROOM = cython.declare(Py_ssize_t, 96)


class Case:
    """Keeps the latest rows' z and residuals. `n_rows` counts all that were added.

    `evidence` is its watch's, at the end of the last block.
    """

    def __init__(self, n_outputs: Py_ssize_t, size: Py_ssize_t) -> None:
        self._values, self._residuals, self.n_rows = Table(ROOM, size), Table(ROOM, n_outputs), 0
        self.evidence = 0.0

    def add(self, row: StandardRow, residuals: p_double) -> cython.void:
        values, kept = self._values.row(self.n_rows % ROOM), self._residuals.row(self.n_rows % ROOM)
        for i in range(self._values.width):
            values[i] = row.values.data[i]
        for o in range(self._residuals.width):
            kept[o] = residuals[o]
        self.n_rows += 1

    def arrays(self) -> tuple:
        """z as [row, position], and the residuals as [row, output]."""
        n_kept = min(self.n_rows, ROOM)
        return self._values.dump(n_kept), self._residuals.dump(n_kept)

    def get_state(self) -> list:
        return [self.n_rows, float(self.evidence), *self.arrays()]

    def set_state(self, state: Any, most_outputs: Py_ssize_t, most_size: Py_ssize_t) -> None:
        n_rows, self.evidence, values, residuals = state
        self.n_rows = check_count("the number of suspect rows", n_rows, 0, 2**62)
        for table, array, most in (
            (self._values, values, most_size),
            (self._residuals, residuals, most_outputs),
        ):
            width = checked_array(array, (None, None)).shape[1]
            table.widen(check_count("the width of a suspect row", width, 1, most))
            table.load(array, min(self.n_rows, ROOM))
