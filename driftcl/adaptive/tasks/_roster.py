"""The tasks that a model remembers, within a limit on their number and on their memory."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._aged import Aged
from driftcl.adaptive.inputs._design import Design
from driftcl.adaptive.tasks._task import Task
from driftcl.adaptive.trackers._bank import Bank
from driftcl.core._vectors import Indices

if not cython.compiled:
    from driftcl.adaptive.tasks._met import BLANK
    from driftcl.core._hints import status

MAX_CELLS = cython.declare(Py_ssize_t, 2**25)  # 256 MB
ESTABLISHED = cython.declare(cython.double, 32.0)  # rows, after which a task's scale is known


class Roster:
    """A task has rows only for the features that it has met. `blank` stands for any unknown id."""

    def __init__(
        self, table: Any, centre: Aged, pooled: Bank, alone: Bank | None, upper: Bank | None
    ) -> None:
        self.table, self._get = table, table.entries.get
        self._centre, self._pooled, self._alone, self._upper = centre, pooled, alone, upper
        self.cells, self._n_numbered = 0, 0.0
        self.blank = self._latest = self._new()
        self._latest_name = object()  # type: Any

    def _new(self) -> Task:
        alone = None if self._alone is None else self._alone.new_memory()
        upper = None if self._upper is None else self._upper.new_memory()
        return Task(self._pooled.new_memory(), alone, upper, self._pooled.n_outputs)

    def find(self, name: Any) -> Task:
        return self._latest if name is self._latest_name else self._get(name, self.blank)

    def enrol(self, name: Any, task: Task) -> Task:
        """Make this task, which `find` gave, the latest. An unknown one is created."""
        if task is self.blank:
            task = self._new()
            self._n_numbered += 1.0
            task.number = self._n_numbered
            task.anchors.drop(0, self._centre, 0)
        if task is not self._latest:
            self._latest, self._latest_name = task, name
            dropped: Task = self.table.put(name, task)
            self.cells -= 0 if dropped is None else dropped.cells
        return task

    def meet(self, task: Task, design: Design, rows: Indices) -> cython.void:
        """Give the task rows for the features that are new to it."""
        for i in range(1, design.size):
            if rows.data[i] == BLANK:
                rows.data[i] = task.met.add(design.slots.data[i])
                task.anchors.drop(rows.data[i], self._centre, design.slots.data[i])
        task.reserve(task.met.size)

    def recount(self, task: Task) -> status:
        """Take note of a task's growth, and drop the stalest others if it does not fit."""
        cells = task.count_cells()
        self.cells += cells - task.cells
        task.cells = cells
        if self.cells > MAX_CELLS:
            self._trim()

    def _trim(self) -> cython.void:
        while self.cells > MAX_CELLS and len(self.table.entries) > 1:
            self.cells -= self.table.drop_oldest("the tasks' weights fill 256 MB").cells

    def widen(self) -> None:
        """Follow the banks to more classes, with the latest tasks first in line for the room."""
        task: Task
        self.blank, room = self._new(), MAX_CELLS
        for task in reversed(list(self.table.entries.values())):
            if room > 0:  # or else it is about to be dropped
                self._pooled.widen(task.pooled)
                if self._upper is not None:
                    self._upper.widen(task.upper)
                task.anchors.widen(2 * self._pooled.n_outputs)
            self.cells += task.count_cells() - task.cells
            task.cells = task.count_cells()
            room -= task.cells
        self._trim()

    def forget_moments(self, position: Py_ssize_t) -> None:
        """Start a feature's moments afresh in every task, because its unit has changed."""
        task: Task
        for task in self.table.entries.values() if position else ():
            if position < task.moments.size:
                task.moments.counts[position] = 0.0

    def shrink(
        self, task: Task | None, slot: Py_ssize_t, position: Py_ssize_t, factor: float, pivot: float
    ) -> cython.void:
        """Shrink the slopes of a feature whose scale has grown in a row of this task, or of none.

        If the task is young, the scale may just be its own, and the others are left alone. So they
        are for a feature of the tail, which is too wide to visit every task for.
        """
        is_general = position and (task is None or task.pooled.age >= ESTABLISHED)
        for other in self.table.entries.values() if is_general else [task] if task else []:
            self._shrink(other, slot, position, factor, pivot)

    def _shrink(
        self, task: Task, slot: Py_ssize_t, position: Py_ssize_t, factor: float, pivot: float
    ) -> cython.void:
        row = task.met.find(slot)
        if row == BLANK:
            return
        if 0 < position < task.moments.size and task.moments.counts[position] > 0:
            pivot = task.moments.usual[position]
        task.anchors.slacken(row, self._centre, slot, factor, pivot)
        task.pooled.slopes.shrink(row, factor, pivot)
        if task.alone is not None:
            task.alone.slopes.shrink(row, factor, pivot)
        if task.upper is not None:
            task.upper.slopes.shrink(row, factor, pivot)

    def get_state(self) -> dict:
        tasks = [[name, task.get_state()] for name, task in self.table.entries.items()]
        return {"tasks": tasks, "numbered": self._n_numbered}

    def set_state(self, state: dict, n_slots: Py_ssize_t, n_block: Py_ssize_t) -> None:
        self._n_numbered = state["numbered"]
        for name, saved in state["tasks"]:
            task = self.table.entries[name] = self._new()
            task.set_state(saved, n_slots, n_block)
            task.cells = task.count_cells()
            self.cells += task.cells
        if len(state["tasks"]) != len(self.table.entries):
            raise ValueError("a task is stored twice")
