"""Wire the stages together. A row passes one way, and each stage fills a record for the next.

reader → Design → centre → present → pooled, alone → margins
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._aged import Timeline
from driftcl.adaptive._present import Present, PresentForecast
from driftcl.adaptive.centre._centre import Centre
from driftcl.adaptive.families._classes import Logistic, Softmax
from driftcl.adaptive.families._family import Truth
from driftcl.adaptive.families._squared import Squared
from driftcl.adaptive.inputs._design import Design, Direction
from driftcl.adaptive.inputs._designer import Designer
from driftcl.adaptive.inputs._guard import Guard
from driftcl.adaptive.inputs._reader import RawReader
from driftcl.adaptive.inputs._weighting import Weighting
from driftcl.adaptive.mixing._noise import Noise
from driftcl.adaptive.tasks._alone import Alone, AloneForecast
from driftcl.adaptive.tasks._pooled import Pooled, PooledForecast
from driftcl.adaptive.tasks._roster import Roster
from driftcl.adaptive.tasks._task import Task
from driftcl.core._tasks import TaskTable
from driftcl.core._vectors import Indices, Table

LATEST = cython.declare(cython.double, 0.0)  # in place of an epoch


class Forecast:
    """What each stage made of one row."""

    def __init__(self, model: Model) -> None:
        n_outputs = model.family.n_outputs
        self.centre = Table(n_outputs)
        self.present = PresentForecast(model.present, n_outputs)
        self.pooled = PooledForecast(model.pooled, n_outputs)
        self.alone: Any = None if model.alone is None else AloneForecast(model.alone)


class Model:
    """A `task` of None is no task. `alone` and `guard` are None for classes."""

    def __init__(self, reader: RawReader, notices: Any, limits: Any, has_classes: bool) -> None:
        self.family = Logistic() if has_classes else Squared()
        self.designer = Designer(reader, notices, limits.max_dense)
        self.centre = Centre(self.designer, has_classes)
        self.present = Present(self.centre.weights, self.designer.moments, limits.max_concepts)
        self.pooled = Pooled(self.centre.weights, self.designer.moments)
        self.alone: Any = None if has_classes else Alone(self.designer.moments)
        self.guard = None if has_classes else Guard()
        self.roster = Roster(
            TaskTable(limits.max_tasks, notices),
            self.centre.weights,
            self.pooled.bank,
            None if self.alone is None else self.alone.bank,
        )
        self.timeline, self._noise, self._task_noise = Timeline(), Noise(), Noise()
        self._weighting = Weighting()
        # Scratch. A row is usually learnt just after it is predicted, so its forecast is kept.
        self.design, self._spare, self._rows = Design(), Design(), Indices(1)
        self._direction, self._truth = Direction(), Truth(self.family)
        self._latest, self._issued = Forecast(self), Forecast(self)
        self._forecast_task: Task | None = None
        self._has_met_all = self.was_predicted = False  # the last row learnt, just before that
        self.resize(reader.n_slots, 2)

    def start(self, level: float, weight_unit: float) -> None:
        """Before the first row, hear the typical target (of a quantity) and the typical weight."""
        self._weighting.unit, self._has_forecast = weight_unit, False
        if self.guard is not None:
            self.centre.weights.data[0] = level
            self.present.start(level)

    def resize(self, n_slots: Py_ssize_t, n_classes: Py_ssize_t) -> cython.void:
        self.n_slots, self._has_forecast, self._forecast_task = n_slots, False, None
        if n_classes > self.family.n_outputs + 1:
            self.family = self._truth.family = Softmax(n_classes)
            self.pooled.resize(self.family.n_outputs)
            self.roster.widen()
            self._latest, self._issued = Forecast(self), Forecast(self)
        self.centre.resize(n_slots, self.family.n_outputs)
        self.present.resize(n_slots, self.family.n_outputs)

    def arrange(self, task: Task | None) -> cython.void:
        """Make the reader's row the `design`."""
        self.design, self._spare = self._spare, self.design
        self.designer.arrange((self.roster.blank if task is None else task).moments, self.design)
        self._has_forecast = self._has_forecast and self.design.equals(self._spare)

    def probe(self, slot: Py_ssize_t, value: float) -> cython.void:
        """Make the `design` a row with this one value, past all fences. Slot 0 gives no value."""
        self.design.reserve(2)
        self.design.slots.data[1], self.design.values.data[1] = slot, value
        self.design.n_block, self.design.size = 1, 2 if slot else 1
        self._has_forecast = False

    def margins(self, task: Task | None, is_shared: cython.bint) -> Table:
        """The answer for the design: across all tasks, for the present, or for a task."""
        latest = self._latest
        if not self._has_forecast:
            self._forecast_stream(LATEST, latest)
            self._has_forecast, self._forecast_task = True, None
        if task is None:
            return latest.centre if is_shared else latest.present.margins
        if task is not self._forecast_task:
            if self.design.size > self._rows.capacity:
                self._rows.reserve(self.design.size)
            self._has_met_all = task.met.find_all(self.design, self._rows.data)
            self._forecast_for(task, LATEST, latest)
            self._forecast_task = task
        if latest.alone is not None and latest.alone.wins:
            return latest.alone.answer
        return latest.pooled.margins

    def _forecast_stream(self, epoch: float, forecast: Forecast) -> cython.void:
        self.centre.forecast(self.design, epoch, forecast.centre)
        self.present.forecast(self.design, forecast.centre, self.family, epoch, forecast.present)

    def _forecast_for(self, task: Task, epoch: float, forecast: Forecast) -> cython.void:
        design, rows, present = self.design, self._rows.data, forecast.present.margins
        self.pooled.forecast(
            task, design, rows, forecast.centre, present, self.family, epoch, forecast.pooled
        )
        if self.alone is not None:
            self.alone.forecast(task, design, rows, epoch, forecast.alone)

    def learn(
        self, target: float, weight: float, name: Any, task: Task | None, delay: float
    ) -> cython.void:
        """Learn the reader's row. `task` is what the roster found for the id `name`."""
        if task is not None:
            task = self.roster.enrol(name, task)
        credence = self._observe(task)
        self.was_predicted = self._has_forecast
        self.margins(task, False)
        self._has_forecast = False
        if task is not None and not self._has_met_all:
            self.roster.meet(task, self.design, self._rows)

        # Whatever weighs forecasts learns from them as they were issued.
        latest = issued = self._latest
        epoch = self.timeline.tick(delay)
        if epoch:
            issued = self._issued
            self._forecast_stream(epoch, issued)
            if task is not None:
                self._forecast_for(task, epoch, issued)

        weight, truth = self._weighting.scaled(weight), self._truth
        relative = self._weighting.relative(weight)
        own_weight, arrears, truth.target = credence * relative, 0.0, target
        if self.guard is None:
            truth.pace = self.centre.pace()
        else:
            credence *= self.guard.credence(target, latest.present.margins.data[0])
            arrears, error = self.guard.arrears, target - issued.present.margins.data[0]
            truth.variance, truth.pace = self._noise.update(error, credence), self._noise.pace()
            self.present.balance.learn(error + arrears, credence * relative, truth.pace)
        truth.weight = credence * relative
        truth.pace /= max(self._weighting.unevenness, 1.0)
        self.present.weigh(issued.present, truth, self.timeline.lag)

        # The candidates themselves learn from every label as soon as it comes.
        design, direction = self.design, self._direction
        self.centre.learn(design, latest.centre, truth, credence * weight, arrears, direction)
        self.present.track(design, latest.present, truth, direction)
        if task is None:
            self.pooled.interrupt(epoch)
        else:
            self._learn_task(task, issued, credence, own_weight)

    def _observe(self, task: Task | None) -> float:
        """Let the inputs see the row, lay it out, and return how far its values are believed."""
        designer = self.designer
        # Three outlying rows of one task are that task's own scale, however far apart they come.
        credence = designer.observe(task is not None and task.outliers >= 2)
        if task is not None:
            task.outliers = task.outliers + 1.0 if designer.had_outlier else 0.0
        if designer.features.n_slots > self.n_slots:
            self.resize(designer.features.n_slots, 0)
        self.arrange(task)
        if self.centre.covariance.size < designer.n_block:
            self.centre.admit(self.design)
        designer.follow(self.design)
        while designer.rescalings:
            slot, factor = designer.rescalings.pop()
            if factor > 1:
                self.centre.loosen(self.design, slot)
                self.roster.forget_moments(designer.positions.data[slot])
            else:
                self._shrink(task, slot, factor)
        return credence

    def _shrink(self, task: Task | None, slot: Py_ssize_t, factor: float) -> cython.void:
        """A feature's values have grown, and with them the harm of the noise in its slopes."""
        position, pivot = self.designer.positions.data[slot], self.designer.features.pivot(slot)
        self._has_forecast = False
        self.centre.tighten(self.design, slot, factor)
        self.present.shrink(slot, factor, pivot)
        # A task may not be back for long, so its slopes are given a wider margin.
        self.roster.shrink(task, slot, position, factor * factor, pivot)
        if position:
            self.timeline.note_growth()

    def _learn_task(
        self, task: Task, issued: Forecast, credence: float, own_weight: float
    ) -> cython.void:
        design, rows, truth, latest = self.design, self._rows.data, self._truth, self._latest
        rival = issued.pooled.margins.data[0]
        task.moments.follow(design)
        if self.alone is not None:
            truth.variance = self._task_noise.update(truth.target - rival, credence)
            self.alone.learn(
                task,
                design,
                rows,
                latest.alone,
                issued.alone,
                rival,
                truth.target,
                own_weight,
                self._direction,
            )
        self.pooled.weigh(issued.pooled, issued.centre, truth, self.timeline.lag)
        self.pooled.track(task, design, rows, latest.pooled, truth, self._direction)
        self.roster.recount(task)

    def get_state(self) -> dict:
        state = {
            "inputs": self.designer.get_state(),
            "centre": self.centre.get_state(),
            "present": self.present.get_state(),
            "pooled": self.pooled.get_state(),
            "roster": self.roster.get_state(),
            "timeline": self.timeline.get_state(),
            "weighting": self._weighting.get_state(),
        }
        if self.guard is not None:
            state["guard"], state["alone"] = self.guard.get_state(), self.alone.stack.get_state()
            state["noise"] = [self._noise.get_state(), self._task_noise.get_state()]
        return state

    def set_state(self, state: dict) -> None:
        """Fill a new model that has been resized for the reader's slots and the classes."""
        self.designer.set_state(state["inputs"])
        self.centre.set_state(state["centre"])
        self.present.set_state(state["present"], self.designer.n_block)
        self.pooled.set_state(state["pooled"], self.designer.n_block)
        self.roster.set_state(state["roster"], self.n_slots, self.designer.n_block)
        self.timeline.set_state(state["timeline"])
        self._weighting.set_state(state["weighting"])
        if self.guard is not None:
            self.guard.set_state(state["guard"])
            self.alone.stack.set_state(state["alone"])
            self._noise.set_state(state["noise"][0])
            self._task_noise.set_state(state["noise"][1])
