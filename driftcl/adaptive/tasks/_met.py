"""The features that a task has met, and their rows in its tables."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive.inputs._design import Design
from driftcl.core._checks import check_count
from driftcl.core._vectors import Indices

BLANK = 1
SCATTER = cython.declare(cython.longlong, 2654435761)  # 2³² over the golden ratio
FIRST_ROW = cython.declare(Py_ssize_t, 2)


class Met:
    """Row 0 is the intercept's. Row 1 stays zero, and stands for every feature not yet met.

    A hash table of our own, because a dict would cost more than all the arithmetic on the rows.
    """

    def __init__(self) -> None:
        self.size, self.slots, self._cells = FIRST_ROW, Indices(16), Indices(32)

    def _cell_of(self, slot: Py_ssize_t) -> Py_ssize_t:
        cells, mask = self._cells.data, self._cells.capacity - 1
        cell: Py_ssize_t = (slot * SCATTER >> 12) & mask
        while cells[cell] and self.slots.data[cells[cell]] != slot:
            cell = (cell + 1) & mask
        return cell

    def find(self, slot: Py_ssize_t) -> Py_ssize_t:
        return self._cells.data[self._cell_of(slot)] or BLANK

    def find_all(self, design: Design, rows: cython.pointer[Py_ssize_t]) -> cython.bint:
        """Write the row of each entry. True if all have been met."""
        slots, met, is_complete = design.slots.data, self.slots.data, True
        rows[0], n_entries, last = 0, design.size, self.size - 1
        for i in range(1, n_entries):
            if i < last and met[i + 1] == slots[i]:  # in the order of its first row
                rows[i] = i + 1
            else:
                rows[i] = self._cells.data[self._cell_of(slots[i])] or BLANK
                is_complete = is_complete and rows[i] != BLANK
        return is_complete

    def add(self, slot: Py_ssize_t) -> Py_ssize_t:
        row = self.size
        self.size += 1
        self.slots.reserve(self.size)
        self.slots.data[row] = slot
        if 2 * self.size > self._cells.capacity:
            self._index()
        self._cells.data[self._cell_of(slot)] = row
        return row

    def _index(self) -> cython.void:
        self._cells = Indices(4 << int(self.size - 1).bit_length())
        for row in range(FIRST_ROW, self.size):
            self._cells.data[self._cell_of(self.slots.data[row])] = row

    def get_state(self) -> Any:
        return self.slots.dump(self.size)

    def set_state(self, state: Any, n_slots: Py_ssize_t) -> None:
        self.size = check_count("a task's number of rows", len(state), FIRST_ROW)
        self.slots.load(state, self.size, n_slots)
        if state[:FIRST_ROW].any() or len(set(state.tolist())) < self.size - 1:
            raise ValueError("a stored task names a feature twice")
        self._index()
