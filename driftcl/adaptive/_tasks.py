"""What holds for one task: its own corrections, stacked with the answer for the present."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double

from driftcl.core._checks import checked_array

if cython.compiled:
    from cython.cimports.driftcl.adaptive._experts import Stack
    from cython.cimports.driftcl.adaptive._steps import Steps
    from cython.cimports.driftcl.adaptive._tracker import Tracker
    from cython.cimports.driftcl.core._pointers import at
    from cython.cimports.driftcl.core._vectors import (
        Indices,
        Table,
        add_rows,
        add_scaled,
        dot,
        fill,
    )
else:
    from driftcl.adaptive._experts import Stack
    from driftcl.adaptive._steps import Steps
    from driftcl.adaptive._tracker import Tracker
    from driftcl.core._pointers import at
    from driftcl.core._vectors import Indices, Table, add_rows, add_scaled, dot, fill

NEVER = float("inf")
# Each correction's first windows (level, slopes, focus), and the rows after which they stop
# growing. A window that starts at S and grows with the task is a prior worth S rows.
WINDOWS = (
    (3, 200, NEVER, NEVER),  # first, because it is the one that shows which coefficients vary
    (20, 2000, NEVER, NEVER),
    (3, 300, 3, NEVER),
    (2, 15, NEVER, NEVER),
    (2, 15, NEVER, 60),
)
# After the corrections come the anchor, which is the centre as the task last saw it, and the
# base, which undoes the centre's moves.
ANCHOR = cython.declare(Py_ssize_t, len(WINDOWS))
BASE = cython.declare(Py_ssize_t, len(WINDOWS) + 1)
N_COLUMNS = cython.declare(Py_ssize_t, 8)
# How far the present speaks for a task depends on the situation, so each has a stack. Its inputs
# are the corrections and then the present.
NEW = cython.declare(Py_ssize_t, 0)
RUNNING = cython.declare(Py_ssize_t, 1)
RETURNING = cython.declare(Py_ssize_t, 2)
FIRST_WEIGHTS = ([0] * 6, [0.05] * 5 + [0.75], [0, 0, 0, 0.7, 0.3, 0])
VARIETY_WINDOW = cython.declare(cython.double, 5000.0)
SETTLING_ROWS = cython.declare(cython.double, 200.0)
# All tasks' weights take at most 256 MB. A tail feature's dict entry counts as twelve more.
MAX_CELLS = cython.declare(Py_ssize_t, 2**25)


class TaskModel:
    """A row of weights for each place in the block, and for each tail feature that it has met."""

    def __init__(self, width: Py_ssize_t) -> None:
        self.block, self.tail = Table(1, width), Table(1, width)
        self.tail_rows = {}  # type: dict[int, int]
        self.n_block = 0
        self.rows = 0.0
        self.run = 0.0  # the rows of its latest visit

    def cells(self) -> Py_ssize_t:
        return self.n_block * self.block.width + len(self.tail_rows) * (self.block.width + 12)

    def get_state(self) -> list:
        slots = np.array(list(self.tail_rows), np.int64)
        return [
            self.rows,
            self.run,
            self.block.dump(self.n_block),
            slots,
            self.tail.dump(len(slots)),
        ]

    def set_state(self, state: Any, n_block: Py_ssize_t, n_slots: Py_ssize_t) -> None:
        self.rows, self.run, block, slots, tail = state
        self.n_block = n_block
        self.block.load(block, n_block)
        slots = checked_array(slots, (None,), np.int64).tolist()
        self.tail_rows = {slot: row for row, slot in enumerate(slots) if 0 < slot < n_slots}
        if len(self.tail_rows) < len(slots):
            raise ValueError("a stored task names a feature twice, or one that does not exist")
        self.tail.load(tail, len(slots))


class Tasks:
    """A task's answer is the centre, plus its base, plus a stack of its corrections.

    The centre keeps moving. If tasks differ a lot (`variety`), a task with a long visit behind it
    holds on to its own weights. If they are alike, it follows the centre.
    """

    def __init__(self, tracker: Tracker, table: Any) -> None:
        self.tracker, self.geometry, self.outcome = tracker, tracker.geometry, tracker.outcome
        self.table = table
        self.stacks = [Stack(weights) for weights in FIRST_WEIGHTS]
        self.steps = Steps(N_COLUMNS)
        self.windows = Table(ANCHOR, 4)
        self.windows.load(np.array(WINDOWS), ANCHOR)
        self.margins = Table(N_COLUMNS)
        self.rows_of = Indices(1)  # each entry of u's row in a task's block or tail
        self.latest = None  # type: Any
        self.variety = 0.0  # the mean square of (task − centre), in noise variances
        self.rows = 0.0
        self.cells = 0

    def resize(self) -> cython.void:
        self.steps.resize(self.outcome.n_outputs, self.geometry.n_block)
        self.margins.reserve(self.steps.width)
        self.rows_of.reserve(self.geometry.n_block)
        for position in range(self.geometry.n_block):
            self.rows_of.data[position] = position
        for model in self.table.entries.values():
            self._extend(model)

    def _extend(self, model: TaskModel) -> cython.void:
        self.cells -= model.cells()
        model.block.widen(self.steps.width)
        model.tail.widen(self.steps.width)
        model.block.reserve(self.geometry.n_block)
        for position in range(model.n_block, self.geometry.n_block):
            slot = self.geometry.slots.data[position]
            if slot in model.tail_rows:
                model.block.array[position] = model.tail.array[model.tail_rows[slot]]
            else:
                self._anchor(model.block.row(position), slot)
        model.n_block = self.geometry.n_block
        self.cells += model.cells()

    def _anchor(self, weights: p_double, slot: Py_ssize_t) -> cython.void:
        centre = self.tracker.weights.row(slot)
        for o in range(self.outcome.n_outputs):
            weights[o * N_COLUMNS + ANCHOR] = centre[o * self.tracker.n_columns]

    def _situation(self, model: TaskModel | None) -> Py_ssize_t:
        if model is None:
            return NEW
        is_settled = model.run >= min(model.rows, SETTLING_ROWS)
        return RUNNING if model is self.latest and is_settled else RETURNING

    def _owned(self, model: TaskModel) -> float:
        """The share of the centre's moves that the task undoes: its data against its prior."""
        evidence = max(model.run - 1.0, 0.0) * self.variety
        return evidence / (evidence + self.geometry.n_block)

    def forecast(self, model: TaskModel | None) -> cython.void:
        """After the tracker's forecast, set `margins`. `model` is None for a new task."""
        geometry, tracker, margins = self.geometry, self.tracker, self.margins.data
        fill(margins, 0.0, self.steps.width)
        owned = 0.0
        if model is not None:
            owned, width, values = self._owned(model), self.steps.width, geometry.values.data
            add_rows(margins, model.block.data, width, self.rows_of.data, values, geometry.n_block)
            for i in range(geometry.n_block, geometry.size):
                row = model.tail_rows.get(geometry.slots.data[i])
                if row is not None:
                    add_scaled(margins, model.tail.row(row), values[i], width)
                else:  # a feature that the task has not met is anchored where the centre is
                    centre = tracker.weights.row(geometry.slots.data[i])
                    for o in range(self.outcome.n_outputs):
                        margins[o * N_COLUMNS + ANCHOR] += values[i] * centre[o * tracker.n_columns]
        for o in range(self.outcome.n_outputs):
            # The margins hold the whole base, and in the anchor's place the stack's last input.
            first, shared = o * N_COLUMNS, tracker.margins.data[o * tracker.n_columns]
            margins[first + BASE] += shared - owned * (shared - margins[first + ANCHOR])
            margins[first + ANCHOR] = tracker.present.data[o] - margins[first + BASE]

    def answer(self, model: TaskModel | None) -> cython.void:
        """After `forecast`, put the task's answer in the outcome's margins."""
        self._combine(self.stacks[self._situation(model)])

    def _combine(self, stack: Stack) -> cython.void:
        for o in range(self.outcome.n_outputs):
            margins = at(self.margins.data, o * N_COLUMNS)
            self.outcome.margins.data[o] = margins[BASE] + dot(margins, stack.weights.data, BASE)

    def learn(
        self, task: Any, model: TaskModel | None, weight: float, relative_weight: float
    ) -> cython.void:
        """Learn the row just forecast, once the tracker has aimed and before it moves."""
        situation, outcome = self._situation(model), self.outcome
        self._learn_stack(self.stacks[situation], relative_weight)
        self._measure_variety()
        if situation == RUNNING:
            # So that old tasks are answered well even in a stream where none has ever returned.
            for o in range(outcome.n_outputs):
                self.margins.data[o * N_COLUMNS + ANCHOR] = 0.0
            self._learn_stack(self.stacks[RETURNING], relative_weight)
        if model is None:
            model = TaskModel(self.steps.width)
            self._extend(model)
        owned = self._owned(model)
        if model is not self.latest:
            dropped: TaskModel = self.table.put(task, model)
            self.cells -= 0 if dropped is None else dropped.cells()
            self.latest, model.run = model, 0.0
        self.steps.begin(self.geometry, weight)
        for k in range(ANCHOR):
            windows = at(self.windows.data, 4 * k)
            grown = min(model.rows, windows[3])
            self.steps.level_rates.data[k] = 1.0 / (windows[0] + grown)
            self.steps.slope_rates.data[k] = 1.0 / (windows[1] + grown)
            # The focus shares its step among the features that vary, so it slows down less.
            self.steps.focus_rates.data[k] = 1.0 / (windows[2] + 0.3 * grown)
        for o in range(outcome.n_outputs):
            margins = at(self.margins.data, o * N_COLUMNS)
            for k in range(ANCHOR):
                margins[k] += margins[BASE]
        outcome.judge_columns(self.margins.data, ANCHOR, N_COLUMNS)
        self.steps.plan(outcome, self.margins.data, ANCHOR)
        self._move(model, owned)
        model.rows += 1.0
        model.run += 1.0
        while self.cells > MAX_CELLS and len(self.table.entries) > 1:
            dropped = self.table.drop_oldest("the tasks' weights fill 256 MB")
            self.cells -= dropped.cells()

    def _learn_stack(self, stack: Stack, weight: float) -> cython.void:
        self._combine(stack)
        self.outcome.judge()
        stack.learn(self.outcome, self.margins.data, N_COLUMNS, weight)

    def _measure_variety(self) -> cython.void:
        outcome, gap = self.outcome, 0.0
        for o in range(outcome.n_outputs):
            centre = self.tracker.margins.data[o * self.tracker.n_columns]
            gap += outcome.contrast.data[o] * (outcome.margins.data[o] - centre)
        self.rows += 1.0
        square = min(gap * gap, 100.0 * outcome.noise) / outcome.noise
        self.variety += (square - self.variety) / min(self.rows, VARIETY_WINDOW)

    def _move(self, model: TaskModel, owned: float) -> cython.void:
        geometry, steps = self.geometry, self.steps
        n_block, size = geometry.n_block, geometry.size
        self.rows_of.reserve(size)
        rows, slots = self.rows_of.data, geometry.slots.data
        for i in range(n_block, size):
            rows[i] = self._tail_row(model, slots[i])
        block, tail, width = model.block.data, model.tail.data, steps.width
        steps.credit(block, rows, geometry, self.tracker.centre_residuals.data)
        steps.take(block, rows, geometry, 0, n_block)
        if size > n_block:
            steps.take(tail, rows, geometry, n_block, size)
        for o in range(self.outcome.n_outputs):
            centres = at(self.tracker.weights.data, o * self.tracker.n_columns)
            stride, anchor, base = (
                self.tracker.weights.width,
                o * N_COLUMNS + ANCHOR,
                o * N_COLUMNS + BASE,
            )
            for i in range(size):
                weights, centre = (
                    at(block if i < n_block else tail, rows[i] * width),
                    centres[slots[i] * stride],
                )
                weights[base] -= owned * (centre - weights[anchor])
                weights[anchor] = centre

    def shrink(self, model: TaskModel | None, slot: Py_ssize_t, factor: float) -> cython.void:
        """Shrink a task's corrections for a feature whose values have grown."""
        if model is None:
            return
        if self.geometry.positions.data[slot]:
            weights = model.block.row(self.geometry.positions.data[slot])
        else:
            row = self._tail_row(model, slot)
            weights = model.tail.row(row)
        pivot = self.geometry.features.pivot(slot)
        for cell in range(self.steps.width):
            if cell % N_COLUMNS != ANCHOR:
                model.block.data[cell] += pivot * (1.0 - factor) * weights[cell]
                weights[cell] *= factor

    def _tail_row(self, model: TaskModel, slot: Py_ssize_t) -> Py_ssize_t:
        known = model.tail_rows.get(slot)
        if known is not None:
            return known
        row: Py_ssize_t = len(model.tail_rows)
        model.tail.reserve(row + 1)
        model.tail_rows[slot] = row
        self.cells += model.tail.width + 12
        self._anchor(model.tail.row(row), slot)
        return row

    def weights(self, task: Any, centre: Any, present: Any) -> Any:
        """The weights that `forecast` uses, as an array of [slot, output]."""
        model: TaskModel | None = self.table.entries.get(task)
        stack: Stack = self.stacks[self._situation(model)]
        factors = stack.weights.array[:, 0]
        base, corrections = centre.copy(), np.zeros_like(centre)
        if model is not None:
            *_, block, tail_slots, tail = model.get_state()
            block_slots = self.geometry.slots.dump(model.n_block)
            in_tail = ~np.isin(tail_slots, block_slots)
            slots = np.concatenate([block_slots, tail_slots[in_tail]])
            own = np.concatenate([block, tail[in_tail]]).reshape(len(slots), -1, N_COLUMNS)
            moved = centre[slots] - own[:, :, ANCHOR]
            base[slots] += own[:, :, BASE] - self._owned(model) * moved
            corrections[slots] = own[:, :, :ANCHOR] @ factors[:ANCHOR]
        return base + corrections + factors[ANCHOR] * (present - base)

    def get_state(self) -> dict:
        return {
            "tasks": [[task, model.get_state()] for task, model in self.table.entries.items()],
            "stacks": [stack.get_state() for stack in self.stacks],
            "relevance": self.steps.get_state(self.geometry.n_block),
            "is_running": self.latest is not None,
            "variety": [float(self.variety), self.rows],
        }

    def set_state(self, state: dict) -> None:
        self.variety, self.rows = state["variety"]
        for task, saved in state["tasks"]:
            model: TaskModel = TaskModel(self.steps.width)
            model.set_state(saved, self.geometry.n_block, self.geometry.features.n_slots)
            self.table.entries[task] = model
            self.cells += model.cells()
            self.latest = model if state["is_running"] else None
        for stack, saved in zip(self.stacks, state["stacks"], strict=True):
            stack.set_state(saved)
        self.steps.set_state(state["relevance"], self.geometry.n_block)
