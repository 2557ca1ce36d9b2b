"""Let a task keep its own weights while other tasks move the centre."""

from __future__ import annotations

import cython
from cython import Py_ssize_t, p_double

from driftcl.adaptive._aged import Aged
from driftcl.adaptive.inputs._design import Design

if not cython.compiled:
    from driftcl.adaptive.tasks._met import BLANK
    from driftcl.core._hints import status
    from driftcl.core._pointers import at


class Anchors(Aged):
    """For each feature and output: the centre's weight as the task last saw it, and then the sum
    of the centre's earlier moves that the task has undone. `owned` is the share that it undoes."""

    def drop(self, row: Py_ssize_t, centre: Aged, slot: Py_ssize_t) -> cython.void:
        """Anchor a new feature where the centre is."""
        self.reserve(row + 1)
        for o in range(centre.width):
            self.row(row)[2 * o] = centre.row(slot)[o]

    def pull(
        self,
        centre: Aged,
        design: Design,
        rows: cython.pointer[Py_ssize_t],
        epoch: float,
        owned: float,
        margins: p_double,
    ) -> status:
        """Turn the centre's margins into the task's base."""
        slots, u, n_outputs = design.slots.data, design.values.data, centre.width
        own, shared = self.data, centre.data
        if epoch:
            own = self.as_of(epoch, rows, design.size)
            shared = centre.as_of(epoch, slots, design.size)
        for o in range(n_outputs):
            total = 0.0
            for i in range(design.size):
                if rows[i] != BLANK:
                    cells = at(own, 2 * (rows[i] * n_outputs + o))
                    moved = shared[slots[i] * n_outputs + o] - cells[0]
                    total += u[i] * (cells[1] - owned * moved)
            margins[o] += total

    def follow(
        self, centre: Aged, design: Design, rows: cython.pointer[Py_ssize_t], owned: float
    ) -> cython.void:
        """Anchor the row's features afresh. The base stays as it was."""
        slots, n_outputs, own, shared = design.slots.data, centre.width, self.data, centre.data
        for o in range(n_outputs):
            for i in range(design.size):
                cells = at(own, 2 * (rows[i] * n_outputs + o))
                weight = shared[slots[i] * n_outputs + o]
                cells[1] -= owned * (weight - cells[0])
                cells[0] = weight

    def slacken(
        self, row: Py_ssize_t, centre: Aged, slot: Py_ssize_t, factor: float, pivot: float
    ) -> cython.void:
        """Do as `shrink`, but with the anchor drawn to the centre and not to zero."""
        for o in range(centre.width):
            self.row(row)[2 * o] -= centre.row(slot)[o]
        self.shrink(row, factor, pivot)
        for o in range(centre.width):
            self.row(row)[2 * o] += centre.row(slot)[o]
