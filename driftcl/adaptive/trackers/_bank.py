"""Run a set of trackers side by side, with one pass over the row for all of their slopes."""

from __future__ import annotations

import math
from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._aged import Aged
from driftcl.adaptive.families._family import Truth
from driftcl.adaptive.inputs._design import Design, Direction
from driftcl.adaptive.inputs._moments import Moments
from driftcl.adaptive.mixing._stack import Candidates
from driftcl.adaptive.trackers._focus import Focus
from driftcl.adaptive.trackers._stepper import Stepper
from driftcl.adaptive.trackers._tracker import Lesson, Tracker
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._gather import move_rows, sum_rows
    from driftcl.core._hints import status
    from driftcl.core._pointers import at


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
        focused = [k for k in range(self.n_sloped) if trackers[k].focus < math.inf]
        self._is_whole = Table(self.size)
        self._is_whole.array[:, 0] = [tracker.is_whole for tracker in trackers]
        self.focus = Focus(moments)
        self._first_focused = focused[0] if focused else self.n_sloped
        self.resize(1)

    def resize(self, n_outputs: Py_ssize_t) -> None:
        """Make room for more classes. Each memory must then be widened too."""
        self.n_outputs, self._lesson = n_outputs, Lesson(n_outputs)
        self._stepper = Stepper(self.trackers[: self.n_sloped], n_outputs)
        self._sums = Table(n_outputs * self.n_sloped)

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
        epoch: float,
        candidates: Candidates,
    ) -> status:
        """Given the candidates' base, fill in the first `size` corrections."""
        n_outputs, n_sloped, sums = self.n_outputs, self.n_sloped, self._sums.data
        slopes, states = memory.slopes.data, memory.states.data
        if epoch:
            slopes = memory.slopes.as_of(epoch, rows, design.size)
            states = memory.states.first_as_of(epoch, 2 * self.size)
        n_columns, width = n_outputs * n_sloped, memory.slopes.width
        sum_rows(sums, n_columns, slopes, width, rows, design.values.data, design.size)
        base, corrections = candidates.base.data, candidates.corrections.data
        is_whole = self._is_whole.data
        for o in range(n_outputs):
            margin = base[o]
            for k in range(self.size):
                level = states[2 * k * n_outputs + o] - is_whole[k] * margin
                corrections[k * n_outputs + o] = level
            for k in range(n_sloped):
                corrections[k * n_outputs + o] += sums[o * n_sloped + k]

    def learn(
        self,
        memory: Memory,
        design: Design,
        rows: cython.pointer[Py_ssize_t],
        candidates: Candidates,
        truth: Truth,
        direction: Direction,
    ) -> status:
        """Learn the row for which the latest weights gave these candidates."""
        lesson, n_outputs, n_sloped = self._lesson, self.n_outputs, self.n_sloped
        slopes, width, first_focused = memory.slopes.data, memory.slopes.width, self._first_focused
        states, focus_leverage = memory.states.data, 0.0
        lesson.truth, lesson.age = truth, memory.age
        truth.family.judge(candidates.base.data, truth.target, lesson.of_base)
        if first_focused < n_sloped:
            focus_leverage = self.focus.aim(design)
            for o in range(n_outputs):
                residual = truth.weight * lesson.of_base.residuals.data[o]
                self.focus.credit(design, at(slopes, o * n_sloped), width, rows, residual)
        self._stepper.step(states, memory.age, candidates, truth, direction, focus_leverage)
        for k in range(n_sloped, self.size):
            cython.cast(Tracker, self.trackers[k]).learn(at(states, 2 * k * n_outputs), lesson)
        n_columns, steps = n_outputs * n_sloped, direction.steps.data
        move_rows(self._stepper.along_row.data, n_columns, slopes, width, rows, steps, design.size)
        if first_focused < n_sloped:
            along = at(self._stepper.along_focus.data, first_focused)
            cells, steps = at(slopes, first_focused), self.focus.steps.data
            move_rows(along, n_columns - first_focused, cells, width, rows, steps, design.n_block)
        memory.age += 1.0
