"""All that is kept for one task."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._aged import Aged
from driftcl.adaptive.inputs._guard import Guard
from driftcl.adaptive.inputs._moments import Moments
from driftcl.adaptive.tasks._anchors import Anchors
from driftcl.adaptive.tasks._met import Met
from driftcl.adaptive.trackers._bank import Memory

OVERHEAD = cython.declare(Py_ssize_t, 400)  # its Python objects, in cells of eight bytes


class Task:
    """`anchors` and `visits` belong to `Visits`, and `pooled` to `Pooled`. `alone`, `contest` and
    `guard` belong to `Alone`, which only quantities have. `upper` is for a second `Pooled`, in a
    model that has one. `outliers` counts the task's latest rows with a fenced value."""

    def __init__(
        self, pooled: Memory, alone: Memory | None, upper: Memory | None, n_outputs: Py_ssize_t
    ) -> None:
        self.number = self.outliers = 0.0
        self.cells = 0
        self.met, self.moments = Met(), Moments()
        self.anchors, self.pooled, self.visits = Anchors(2, 2 * n_outputs), pooled, Aged(1, 2)
        self.alone: Any = alone
        self.upper: Any = upper
        self.contest, self.guard = Aged(1, 5), Guard()
        self.reserve(self.met.size)

    def reserve(self, n_rows: Py_ssize_t) -> cython.void:
        self.pooled.slopes.reserve(n_rows)
        if self.alone is not None:
            self.alone.slopes.reserve(n_rows)
        if self.upper is not None:
            self.upper.slopes.reserve(n_rows)

    def count_cells(self) -> Py_ssize_t:
        n_rows = self.met.size
        cells = OVERHEAD + 5 * n_rows + 4 * self.moments.size + self.anchors.cells(n_rows)
        cells += self.pooled.cells(n_rows)
        if self.upper is not None:
            cells += self.upper.cells(n_rows)
        return cells if self.alone is None else cells + self.alone.slopes.cells(n_rows)

    def get_state(self) -> dict:
        n_rows = self.met.size
        state = {
            "counts": [self.number, self.outliers],
            "met": self.met.get_state(),
            "moments": self.moments.get_state(),
            "anchors": self.anchors.get_state(n_rows),
            "pooled": self.pooled.get_state(n_rows),
            "visits": self.visits.get_state(1),
        }
        if self.alone is not None:
            state["alone"] = self.alone.get_state(n_rows)
            state["contest"], state["guard"] = self.contest.get_state(1), self.guard.get_state()
        if self.upper is not None:
            state["upper"] = self.upper.get_state(n_rows)
        return state

    def set_state(self, state: dict, n_slots: Py_ssize_t, n_block: Py_ssize_t) -> None:
        self.number, self.outliers = state["counts"]
        self.met.set_state(state["met"], n_slots)
        self.moments.set_state(state["moments"], n_block)
        self.anchors.set_state(state["anchors"], self.met.size)
        self.pooled.set_state(state["pooled"], self.met.size)
        self.visits.set_state(state["visits"], 1)
        if self.alone is not None:
            self.alone.set_state(state["alone"], self.met.size)
            self.contest.set_state(state["contest"], 1)
            self.guard.set_state(state["guard"])
        if self.upper is not None:
            self.upper.set_state(state["upper"], self.met.size)
