"""Serve the model to a learner: the first rows, the delay, and margins turned into answers."""

from __future__ import annotations

import statistics
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t

from driftcl.adaptive._format_1 import migrated
from driftcl.adaptive._model import Model
from driftcl.adaptive._warm_up import WARM_UP_ROWS, FirstRow, middle, screened
from driftcl.adaptive.inputs._reader import RawReader
from driftcl.adaptive.mixing._delay import DelayMeter
from driftcl.adaptive.tasks._task import Task
from driftcl.core._checks import check_count
from driftcl.core._engine import Engine
from driftcl.core._notices import Notices
from driftcl.core._tasks import SHARED

# A feature's coefficient is read off the answer for this one value, which drowns the intercept.
PROBE = 2.0**400


class AdaptiveEngine(Engine):
    """At a delay of zero the meter only watches, to warn once. It is then no part of the state."""

    def __init__(self, limits: Any, labels: Any) -> None:
        notices = Notices()
        Engine.__init__(self, RawReader(limits.max_features, notices), labels, notices)
        self.limits, self.least_target = limits, np.inf
        self.first_rows = []  # type: list[FirstRow]
        self._chances: Any = None  # while quantiles are asked for
        self._quantiles = []  # type: list[float]
        self.is_warm = self.is_auto = False
        self.set_delay(0)
        self._forget()

    def set_delay(self, delay: Any) -> None:
        if not (self.is_auto and delay == "auto"):
            self.is_auto, self.told_delay = delay == "auto", 0.0 if delay == "auto" else delay
            self.meter, self.is_watching = DelayMeter(), delay == 0

    def delay(self) -> float:
        return self.meter.delay if self.is_auto else self.told_delay

    def new_model(self) -> Model:
        """An untrained model. One is made in `__init__`, after the first rows, and on loading."""
        return Model(self.reader, self.notices, self.limits, self.labels is not None)

    def _forget(self) -> cython.void:
        self.model = self.new_model()
        self.model.resize(self.reader.n_slots, len(self._label_names))

    def find(self, name: Any) -> Task | None:
        """None for no task, and the roster's blank for an unknown one."""
        return None if name is None or name is SHARED else self.model.roster.find(name)

    def _is_metering(self) -> cython.bint:
        """A meter that only watches can rest while labels are plainly prompt."""
        return self.is_auto or (self.is_watching and not self.model.was_predicted)

    def score(self, name: Any) -> cython.void:
        model, task, scores = self.model, self.find(name), self.scores.data
        model.arrange(task)
        model.family.answer(model.margins(task, name is SHARED).data, scores)
        if len(self._label_names) == 1:
            scores[0] = 1.0
        elif scores[0] < 0 and self.has_floor():
            scores[0] = 0.0
        if self._is_metering() and name is not SHARED:
            key = self.meter.key(self.reader, model.n_slots)
            self.meter.predicted(key, 0.0 if task is None else task.number)
        if self._chances is not None:
            self._add_quantiles(task, name is SHARED)

    def _add_quantiles(self, task: Task | None, is_shared: cython.bint) -> cython.void:
        for chance in self._chances:
            self._quantiles.append(float(self.model.quantile(task, is_shared, chance)))

    def quantiles(self, chances: tuple, predict: Any, rows: Any, task: Any) -> list:
        """The quantiles of each row that `predict(rows, task)` scores, one after another."""
        self._chances, found = chances, self._quantiles
        try:
            predict(rows, task)
        finally:
            self._chances, self._quantiles = None, []
        return found

    def is_held_at_zero(self, x: Any, name: Any) -> bool:
        """Whether the prediction for this row would be negative, but for the floor."""
        task = self.find(name)
        self.reader.read(x)
        self.model.arrange(task)
        return self.has_floor() and self.model.margins(task, name is SHARED).data[0] < 0

    def has_floor(self) -> cython.bint:
        """Whether a quantity has had enough targets, none negative, to be held at zero or above."""
        return self.labels is None and self.is_warm and self.least_target >= 0

    def step(self, target: float, weight: float, name: Any) -> cython.void:
        model = self.model
        if len(self._label_names) > model.family.n_outputs + 1:
            model.resize(model.n_slots, len(self._label_names))
        task = self.find(name)
        if self._is_metering():
            key = self.meter.key(self.reader, model.n_slots)
            self.meter.learnt(key, 0.0 if task is None else task.number)
        self.least_target = min(self.least_target, target)
        if self.is_warm:
            model.learn(target, weight, name, task, self.delay())
        else:
            self._warm_up(target, weight, name)
        if self.is_watching and self.meter.is_steady and self.meter.delay >= 1:
            self._warn_of_late_labels()

    def _warn_of_late_labels(self) -> None:
        # Not through `notices.add`, which would make the saved state depend on predictions.
        rows, self.is_watching = round(self.meter.delay), False
        self.notices.waiting.append(
            f"labels come about {rows:,} row{'s' * (rows > 1)} after their predictions, but "
            "delay=0 makes the model count on having each one at once, which can make it far "
            f"worse. Set delay={rows} or delay='auto'."
        )

    def _warm_up(self, target: float, weight: float, name: Any) -> cython.void:
        slots = self.reader.slots.dump(self.reader.size)
        values = self.reader.values.dump(self.reader.size)
        order = slots.argsort()  # so that the order of the row's keys cannot matter
        rows = self.first_rows
        rows.append(FirstRow(slots[order], values[order], float(target), float(weight), name))
        if len(rows) == 1:
            self.model.start(target, weight)
        if len(rows) < WARM_UP_ROWS:
            self._learn_again(rows[len(rows) - 1])
        else:
            self.first_rows, self.is_warm = [], True
            self._learn_afresh(screened(rows))

    def _learn_afresh(self, rows: list) -> None:
        self._forget()
        model, targets = self.model, [row.target for row in rows]
        model.start(statistics.median(targets), statistics.median([row.weight for row in rows]))
        if model.family.is_quantity:
            low, high = middle(targets)
            model.assessor.guard.prime(high - low or abs(high))
        for row in rows:
            self._recall(row)
            model.designer.survey()
        model.designer.end_survey()
        for row in rows:
            self._learn_again(row)

    def _learn_again(self, row: Any) -> cython.void:
        self._recall(row)
        self.model.learn(row.target, row.weight, row.task, self.find(row.task), self.delay())

    def _recall(self, row: Any) -> cython.void:
        size: Py_ssize_t = len(row.slots)
        self.reader.slots.load(row.slots, size, self.reader.n_slots)
        self.reader.values.load(row.values, size)
        self.reader.size = size

    def is_sorted(self) -> bool:
        """Whether the rows so far have had their classes in one long run each."""
        return self.model.centre.is_sorted()

    def weights(self, name: Any) -> Any:
        """The weights that a prediction for this task uses, as an array of [slot, output]."""
        model, task = self.model, self.find(name)
        weights = np.zeros((model.n_slots, model.family.n_outputs))
        for slot in range(model.n_slots):
            model.probe(slot, PROBE)
            weights[slot] = model.margins(task, name is SHARED).array[:, 0]
        weights[1:] = (weights[1:] - weights[0]) / PROBE
        return weights

    def terms(self, x: Any, name: Any) -> list:
        """The non-zero (slot, value) pairs that a prediction uses."""
        self.reader.read(x)
        self.model.arrange(self.find(name))
        design = self.model.design
        slots, values = design.slots.dump(design.size), design.values.dump(design.size)[:, 0]
        return list(zip(slots[values != 0].tolist(), values[values != 0].tolist(), strict=True))

    def get_state(self) -> dict:
        return {
            **Engine.get_state(self),
            "first_rows": None if self.is_warm else list(map(tuple, self.first_rows)),
            "least_target": float(self.least_target),
            "meter": self.meter.get_state() if self.is_auto else None,
            "model": self.model.get_state(),
        }

    def set_state(self, state: dict) -> None:
        Engine.set_state(self, state)
        self._forget()
        if "geometry" in state:
            state = migrated(state, self.model)
        self.is_warm, self.least_target = state["first_rows"] is None, state["least_target"]
        self.first_rows = [FirstRow(*row) for row in state["first_rows"] or ()]
        check_count("the number of first rows", len(self.first_rows), 0, WARM_UP_ROWS - 1)
        for row in self.first_rows:
            self._recall(row)
            if self.labels is not None and row.target not in range(len(self._label_names)):
                raise ValueError("a stored row has a label that the model does not know")
        if self.is_auto and state["meter"] is not None:
            self.meter.set_state(state["meter"])
        self.model.set_state(state["model"])
