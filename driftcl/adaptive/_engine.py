"""The adaptive learner's path of a row, and its second look at the first rows."""

from __future__ import annotations

import statistics
from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._outcome import Category, Quantity
from driftcl.adaptive._warm_up import WARM_UP_ROWS, screened
from driftcl.core._checks import check_count, check_positive
from driftcl.core._notices import Notices
from driftcl.core._tasks import SHARED, TaskTable

if cython.compiled:
    from cython.cimports.driftcl.adaptive._geometry import Geometry
    from cython.cimports.driftcl.adaptive._outcome import Outcome
    from cython.cimports.driftcl.adaptive._tasks import TaskModel, Tasks
    from cython.cimports.driftcl.adaptive._tracker import Tracker
    from cython.cimports.driftcl.adaptive.inputs._reader import RawReader
    from cython.cimports.driftcl.core._engine import Engine
else:
    from driftcl.adaptive._geometry import Geometry
    from driftcl.adaptive._outcome import Outcome
    from driftcl.adaptive._tasks import TaskModel, Tasks
    from driftcl.adaptive._tracker import Tracker
    from driftcl.adaptive.inputs._reader import RawReader
    from driftcl.core._engine import Engine

# A row weighs at most this many times the first rows' mean, and at least its inverse.
WEIGHT_RANGE = cython.declare(cython.double, 1e6)
REGRESSION_PRIOR = 1.0
CLASSIFICATION_PRIOR = 0.25


@cython.final
@cython.cclass
class AdaptiveEngine(Engine):
    limits: Any
    outcome: Outcome
    tracker: Tracker
    find_task: Any
    first_rows: list
    is_warm: cython.bint
    has_margins: cython.bint
    margins_task: Any
    margins_model: TaskModel | None
    weight_unit: float
    mean_weight: float
    geometry = cython.declare(Geometry, visibility="readonly")
    tasks = cython.declare(Tasks, visibility="readonly")

    def __init__(self, limits: Any, labels: Any) -> None:
        notices = Notices()
        Engine.__init__(self, RawReader(limits.max_features, notices), labels, notices)
        self.limits = limits
        self.first_rows = []
        self.is_warm = False
        self.weight_unit = 1.0
        self._forget()

    @cython.cfunc
    def _forget(self) -> cython.void:
        is_regression = self.labels is None
        prior = REGRESSION_PRIOR if is_regression else CLASSIFICATION_PRIOR
        self.outcome = Quantity() if is_regression else Category()
        self.geometry = Geometry(self.limits.max_dense, prior, self.reader.n_slots)
        self.tracker = Tracker(self.geometry, self.outcome, self.limits.max_concepts)
        self.tasks = Tasks(self.tracker, TaskTable(self.limits.max_tasks, self.notices))
        self.find_task = self.tasks.table.entries.get
        self.mean_weight = 1.0
        self._resize()

    @cython.cfunc
    def _resize(self) -> cython.void:
        self.has_margins, self.margins_task, self.margins_model = False, None, None
        self.outcome.resize(len(self._label_names))
        self.geometry.grow(self.reader.n_slots)
        self.tracker.resize()
        self.tasks.resize()

    @cython.cfunc
    def _forecast(self, task: Any) -> TaskModel | None:
        """Put the answer in the outcome's margins, and return the task's model if it has one."""
        self.geometry.arrange(self.reader)
        # A row is usually learnt just after it is predicted, and then its margins are at hand.
        if not self.geometry.repeats() or not self.has_margins:
            self.tracker.forecast()
            self.has_margins, self.margins_task = True, None
        model: TaskModel | None = None
        if task is None or task is SHARED:
            for o in range(self.outcome.n_outputs):
                centre = self.tracker.margins.data[o * self.tracker.n_columns]
                self.outcome.margins.data[o] = (
                    self.tracker.present.data[o] if task is None else centre
                )
        else:
            if task is not self.margins_task:
                self.margins_task, self.margins_model = task, self.find_task(task)
                self.tasks.forecast(self.margins_model)
            model = self.margins_model
            self.tasks.answer(model)
        return model

    @cython.ccall
    def score(self, task: Any) -> cython.void:
        self._forecast(task)
        self.outcome.answer(self.scores.data)
        if len(self._label_names) == 1:
            self.scores.data[0] = 1.0

    @cython.ccall
    def step(self, target: float, weight: float, task: Any) -> cython.void:
        reader = self.reader
        if len(self._label_names) > self.outcome.n_outputs + 1:
            self._resize()
        if not self.is_warm:
            slots, values = reader.slots.dump(reader.size), reader.values.dump(reader.size)
            order = slots.argsort()  # so that the order of the row's keys cannot matter
            self.first_rows.append(
                (slots[order], values[order], float(target), float(weight), task)
            )
            if len(self.first_rows) == WARM_UP_ROWS:
                self._learn_afresh()
                return
            self._recall(self.first_rows[len(self.first_rows) - 1])
            if len(self.first_rows) == 1:
                self._start(self.first_rows)
        self._learn(target, weight, task)

    @cython.cfunc
    def _learn(self, target: float, weight: float, task: Any) -> cython.void:
        geometry, tracker = self.geometry, self.tracker
        n_block = geometry.n_block
        if geometry.features.n_slots < self.reader.n_slots:
            geometry.grow(self.reader.n_slots)
            tracker.weights.reserve(self.reader.n_slots)
        geometry.observe(self.reader, True)
        if geometry.n_block > n_block:
            self._resize()
        while geometry.widened:
            slot, factor = geometry.widened.pop()
            self.has_margins = False
            tracker.shrink(slot, factor)
            self.tasks.shrink(self.find_task(task), slot, factor)
        model = self._forecast(task)
        self.has_margins = False
        weight = min(max(weight / self.weight_unit, 1.0 / WEIGHT_RANGE), WEIGHT_RANGE)
        self.mean_weight += (weight - self.mean_weight) / (geometry.rows + 1.0)
        weight *= self.outcome.reveal(target)
        tracker.aim(weight)
        if task is None:
            self.tasks.latest = None
        else:
            self.tasks.learn(task, model, weight, weight / self.mean_weight)
        tracker.learn(weight, weight / self.mean_weight)

    @cython.cfunc
    def _learn_afresh(self) -> cython.void:
        rows = screened(self.first_rows, self.labels is None)
        self.first_rows, self.is_warm = [], True
        self._forget()
        self._start(rows)
        for row in rows:
            self._recall(row)
            self.geometry.observe(self.reader, False)
        for row in rows:
            self._recall(row)
            self._learn(row[2], row[3], row[4])

    @cython.cfunc
    def _start(self, rows: list) -> cython.void:
        self.has_margins = False
        self.weight_unit = statistics.median([row[3] for row in rows])
        if self.labels is None:
            self.tracker.start_at(statistics.median([row[2] for row in rows]))

    @cython.cfunc
    def _recall(self, row: Any) -> cython.void:
        size: Py_ssize_t = len(row[0])
        self.reader.slots.load(row[0], size, self.reader.n_slots)
        self.reader.values.load(row[1], size)
        self.reader.size = size

    def weights(self, task: Any) -> Any:
        """The weights that a prediction for `task` uses, as an array of [slot, output]."""
        centre, present = self.tracker.centre_and_present()
        if task is None or task is SHARED:
            return present if task is None else centre
        return self.tasks.weights(task, centre, present)

    def terms(self, x: Any) -> list:
        """The non-zero (slot, value) pairs that a prediction uses."""
        self.reader.read(x)
        self.geometry.arrange(self.reader)
        slots = self.geometry.slots.dump(self.geometry.size).tolist()
        values = self.geometry.values.dump(self.geometry.size)[:, 0].tolist()
        return [(slot, value) for slot, value in zip(slots, values, strict=True) if value]

    def get_state(self) -> dict:
        return {
            **Engine.get_state(self),
            "first_rows": None if self.is_warm else list(self.first_rows),
            "weighting": [self.weight_unit, float(self.mean_weight)],
            "outcome": self.outcome.get_state(),
            "geometry": self.geometry.get_state(),
            "tracker": self.tracker.get_state(),
            "tasks": self.tasks.get_state(),
        }

    def set_state(self, state: dict) -> None:
        Engine.set_state(self, state)
        self.is_warm = state["first_rows"] is None
        self.first_rows = list(state["first_rows"] or ())
        check_count("the number of first rows", len(self.first_rows), 0, WARM_UP_ROWS - 1)
        for row in self.first_rows:
            self._recall(row)
            if self.labels is not None and not 0 <= row[2] < len(self._label_names):
                raise ValueError("a stored row has a label that the model does not know")
        unit, self.mean_weight = state["weighting"]
        self.weight_unit = check_positive("the unit of weight", unit)
        self.outcome.set_state(state["outcome"])
        self.geometry.set_state(state["geometry"], self.reader.n_slots)
        self._resize()
        self.tracker.set_state(state["tracker"])
        self.tasks.set_state(state["tasks"])
