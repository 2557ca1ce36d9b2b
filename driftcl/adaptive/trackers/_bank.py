"""Run a set of trackers side by side, with one pass over the row for all of their slopes."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._aged import Aged
from driftcl.adaptive.families._family import Family, Truth
from driftcl.adaptive.inputs._design import Design, Direction
from driftcl.adaptive.inputs._moments import Moments
from driftcl.adaptive.mixing._stack import Candidates
from driftcl.adaptive.trackers._focus import Focus
from driftcl.adaptive.trackers._tracker import Lesson, Tracker
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._pointers import at
    from driftcl.core._vectors import move_rows, sum_rows


class Memory:
    """What a bank's trackers have learnt, of the stream or of one task.

    `slopes` has a row for each feature, laid out as [output × sloped trackers + tracker]. `states`
    has two rows for each tracker.
    """

    def __init__(self, n_trackers: Py_ssize_t) -> None:
        self.slopes, self.states, self.age = Aged(1), Aged(2 * n_trackers), 0.0

    def cells(self, n_rows: Py_ssize_t) -> Py_ssize_t:
        return self.slopes.cells(n_rows) + self.states.cells(self.states.capacity)

    def get_state(self, n_rows: Py_ssize_t) -> list:
        states = self.states.get_state(self.states.capacity)
        return [self.slopes.get_state(n_rows), states, self.age]

    def set_state(self, state: Any, n_rows: Py_ssize_t) -> None:
        self.slopes.set_state(state[0], n_rows)
        self.states.set_state(state[1], self.states.capacity)
        self.age = state[2]


class Bank:
    """The trackers with slopes come first. The very first shows the focus which slopes vary.

    `rows` gives the row of `Memory.slopes` for each entry of the design.
    """

    def __init__(self, trackers: Any, moments: Moments) -> None:
        self.trackers, self.size = list(trackers), len(trackers)
        self.n_sloped = sum([tracker.has_slopes for tracker in trackers])
        if False in [tracker.has_slopes for tracker in trackers[: self.n_sloped]]:
            raise ValueError("the trackers with slopes must come first")
        focused = [k for k, tracker in enumerate(trackers) if tracker.has_focus]
        self.focus = Focus(moments)
        self._first_focused = focused[0] if focused else self.n_sloped
        self.resize(1)

    def resize(self, n_outputs: Py_ssize_t) -> None:
        """Make room for more classes. Each memory must then be widened too."""
        self.n_outputs, self._lesson = n_outputs, Lesson(n_outputs)
        width = n_outputs * self.n_sloped
        self._sums, self._along_row, self._along_focus = Table(width), Table(width), Table(width)
        self._steps = Table(2, n_outputs)

    def widen(self, memory: Memory) -> None:
        memory.slopes.widen(self.n_outputs * self.n_sloped)
        memory.states.widen(self.n_outputs)

    def new_memory(self) -> Memory:
        memory = Memory(self.size)
        self.widen(memory)
        return memory

    def start(self, memory: Memory, level: float) -> cython.void:
        for k in range(self.size):
            tracker = cython.cast(Tracker, self.trackers[k])
            tracker.start(memory.states.row(2 * k), level)

    def forecast(
        self,
        memory: Memory,
        design: Design,
        rows: cython.pointer[Py_ssize_t],
        family: Family,
        epoch: float,
        candidates: Candidates,
    ) -> cython.void:
        """Given the candidates' base, fill in the first `size` corrections."""
        n_outputs, n_sloped, sums = self.n_outputs, self.n_sloped, self._sums.data
        slopes = memory.slopes.as_of(epoch, rows, design.size)
        states = memory.states.first_as_of(epoch, 2 * self.size)
        n_columns, width = n_outputs * n_sloped, memory.slopes.width
        sum_rows(sums, n_columns, slopes, width, rows, design.values.data, design.size)
        base, corrections = candidates.base.data, candidates.corrections.data
        for k in range(self.size):
            correction = at(corrections, k * n_outputs)
            for o in range(n_outputs):
                correction[o] = sums[o * n_sloped + k] if k < n_sloped else 0.0
            tracker = cython.cast(Tracker, self.trackers[k])
            tracker.correct(at(states, 2 * k * n_outputs), base, correction, family)

    def learn(
        self,
        memory: Memory,
        design: Design,
        rows: cython.pointer[Py_ssize_t],
        candidates: Candidates,
        truth: Truth,
        direction: Direction,
    ) -> cython.void:
        """Learn the row for which the latest weights gave these candidates."""
        lesson, n_outputs, n_sloped = self._lesson, self.n_outputs, self.n_sloped
        slopes, width, first_focused = memory.slopes.data, memory.slopes.width, self._first_focused
        lesson.truth, lesson.base, lesson.age = truth, candidates.base, memory.age
        lesson.rate, lesson.leverage = direction.rate, direction.leverage
        truth.family.judge(candidates.base.data, truth.target, lesson.of_base)
        if first_focused < n_sloped:
            lesson.focus_leverage = self.focus.aim(design)
            for o in range(n_outputs):
                residual = truth.weight * lesson.of_base.residuals.data[o]
                self.focus.credit(design, at(slopes, o * n_sloped), width, rows, residual)
        along_row, along_focus = self._along_row.data, self._along_focus.data
        row_steps, focus_steps = self._steps.data, at(self._steps.data, n_outputs)
        for k in range(self.size):
            tracker = cython.cast(Tracker, self.trackers[k])
            state = at(memory.states.data, 2 * k * n_outputs)
            correction = at(candidates.corrections.data, k * n_outputs)
            tracker.learn(state, correction, lesson, row_steps, focus_steps)
            for o in range(n_outputs if k < n_sloped else 0):
                along_row[o * n_sloped + k] = row_steps[o]
                along_focus[o * n_sloped + k] = focus_steps[o] if tracker.has_focus else 0.0
        n_columns, steps = n_outputs * n_sloped, direction.steps.data
        move_rows(along_row, n_columns, slopes, width, rows, steps, design.size)
        if first_focused < n_sloped:
            along, cells = at(along_focus, first_focused), at(slopes, first_focused)
            steps = self.focus.steps.data
            move_rows(along, n_columns - first_focused, cells, width, rows, steps, design.n_block)
        memory.age += 1.0
