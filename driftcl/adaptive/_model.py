"""Wire the stages together. A row passes one way, and each stage fills a record for the next.

reader → Design → centre → present → visits → pooled, alone → margins → monitor
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._aged import Timeline
from driftcl.adaptive._assessor import Assessor
from driftcl.adaptive._monitor import Monitor
from driftcl.adaptive._present import Present, PresentForecast
from driftcl.adaptive.centre._centre import Centre
from driftcl.adaptive.families._classes import Logistic, Softmax
from driftcl.adaptive.families._family import Truth
from driftcl.adaptive.families._squared import Squared
from driftcl.adaptive.inputs._design import Design, Direction
from driftcl.adaptive.inputs._designer import Designer
from driftcl.adaptive.inputs._reader import RawReader
from driftcl.adaptive.tasks._alone import Alone, AloneForecast
from driftcl.adaptive.tasks._pooled import Pooled, PooledForecast
from driftcl.adaptive.tasks._roster import Roster
from driftcl.adaptive.tasks._task import Task
from driftcl.adaptive.tasks._visits import Standing, Visits
from driftcl.adaptive.trackers._bank import Bank
from driftcl.core._tasks import TaskTable
from driftcl.core._vectors import Indices, Table

LATEST = cython.declare(cython.double, 0.0)  # in place of an epoch
RARE_PACE = cython.declare(cython.double, 0.1)  # below it, 2% of the rows hold all the error


class Forecast:
    """What each stage made of one row."""

    def __init__(self, model: Model) -> None:
        n_outputs = model.family.n_outputs
        self.centre = Table(n_outputs)
        self.present = PresentForecast(model.present, n_outputs)
        self.standing = Standing(n_outputs)
        self.pooled = PooledForecast(model.pooled, n_outputs)
        self.alone: Any = None if model.alone is None else AloneForecast(model.alone)

    def answer(self, task: Task | None) -> Table:
        """The margins for the task that it was last made for, or for none."""
        if task is None:
            return self.present.margins
        if self.alone is not None and self.alone.wins:
            return self.alone.answer
        return self.pooled.margins


class Model:
    """A `task` of None is no task. `alone` is None for classes.

    A subclass may put more stages on top. It makes them in `build_upper`, and extends `start`,
    `resize`, `widen`, `margins`, `rival`, `learn`, `loosen`, `shrink` and the state. Its `learn`
    calls `review` after `teach`.

    A row is usually learnt just after it is predicted, so the `latest` forecast is kept.
    `n_forecasts` goes up whenever any part of it is made again, and `n_stream_forecasts` when
    the centre's and the present's are.
    """

    def __init__(self, reader: RawReader, notices: Any, limits: Any, has_classes: bool) -> None:
        self.family = Logistic() if has_classes else Squared()
        self.designer = Designer(reader, notices, limits.max_dense)
        self.assessor, self.timeline = Assessor(has_classes), Timeline()
        self.centre = Centre(self.designer, has_classes)
        weights, moments = self.centre.weights, self.designer.moments
        self.present = Present(weights, moments, limits.max_concepts)
        self.visits, self.pooled = Visits(weights, moments), Pooled(moments)
        self.alone: Any = None if has_classes else Alone(moments)
        self.roster = Roster(
            TaskTable(limits.max_tasks, notices),
            weights,
            self.pooled.bank,
            None if self.alone is None else self.alone.bank,
            self.build_upper(limits),
        )
        self.monitor = Monitor(reader, self)
        # Scratch, for the row in hand.
        self.design, self._spare, self.rows = Design(), Design(), Indices(1)
        self.direction, self.truth = Direction(), Truth(self.family)
        self.latest = self.issued = Forecast(self)
        self._aged = Forecast(self)
        self.task: Any = None
        self._forecast_task: Task | None = None
        self.epoch, self._credence = LATEST, 1.0
        self.n_forecasts = self.n_stream_forecasts = 0
        self._has_met_all = self.was_predicted = False  # the last row learnt, just before that
        self.resize(reader.n_slots, 2)

    def build_upper(self, limits: Any) -> Bank | None:
        """Make a subclass's stages, and return the bank of each `Task.upper`, if it wants one.

        Every stage but the roster exists by now, and `resize` has not yet been called.
        """
        return None

    def start(self, level: float, weight_unit: float) -> None:
        """Before the first row, hear the typical target (of a quantity) and the typical weight."""
        self.assessor.weighting.unit, self._has_forecast = weight_unit, False
        if self.family.is_quantity:
            self.centre.weights.data[0] = level
            self.present.start(level)

    def resize(self, n_slots: Py_ssize_t, n_classes: Py_ssize_t) -> cython.void:
        self.n_slots, self._has_forecast, self._forecast_task = n_slots, False, None
        if n_classes > self.family.n_outputs + 1:
            self.family = self.truth.family = Softmax(n_classes)
            self.widen(self.family.n_outputs)
        self.centre.resize(n_slots, self.family.n_outputs)
        self.present.resize(n_slots, self.family.n_outputs)

    def widen(self, n_outputs: Py_ssize_t) -> None:
        """Make the tasks' room for more classes. An upper bank must have been resized first."""
        self.pooled.resize(n_outputs)
        self.roster.widen()
        self.latest = self.issued = Forecast(self)
        self._aged = Forecast(self)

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
        latest = self.latest
        if not self._has_forecast:
            self._forecast_stream(LATEST, latest)
            self._has_forecast, self._forecast_task = True, None
            self.n_stream_forecasts += 1
            self.n_forecasts += 1
        if task is None:
            return latest.centre if is_shared else latest.present.margins
        if task is not self._forecast_task:
            if self.design.size > self.rows.capacity:
                self.rows.reserve(self.design.size)
            self._has_met_all = task.met.find_all(self.design, self.rows.data)
            self._forecast_for(task, LATEST, latest)
            self._forecast_task = task
            self.n_forecasts += 1
        return latest.answer(task)

    def quantile(self, task: Task | None, is_shared: cython.bint, chance: float) -> float:
        """The value that a quantity falls below with this chance, for the design."""
        shared = self.margins(None, True).data[0]
        answer = self.margins(task, False).data[0]
        return self.monitor.quantile(self.design, task, is_shared, answer, shared, chance)

    def _forecast_stream(self, epoch: float, forecast: Forecast) -> cython.void:
        design = self.design
        self.centre.forecast(design, epoch, forecast.centre)
        self.present.forecast(design, forecast.centre, None, epoch, forecast.present)

    def _forecast_for(self, task: Task, epoch: float, forecast: Forecast) -> cython.void:
        design, rows, standing = self.design, self.rows.data, forecast.standing
        self.visits.forecast(task, design, rows, forecast.centre, epoch, standing)
        self.pooled.forecast(
            task.pooled,
            design,
            rows,
            standing.base,
            standing.situation,
            forecast.present.margins,
            epoch,
            forecast.pooled,
        )
        if self.alone is not None:
            self.alone.forecast(task, design, rows, epoch, forecast.alone)

    def learn(
        self, target: float, weight: float, name: Any, task: Task | None, delay: float
    ) -> cython.void:
        """Learn the reader's row. `task` is what the roster found for the id `name`."""
        self.prepare(name, task, delay)
        self.teach(target, weight)
        self.review(self.issued.answer(self.task), self.issued.present.margins, self.latest.centre)

    def prepare(self, name: Any, task: Task | None, delay: float) -> cython.void:
        """Take in the row's features. Set `task`, `design`, `rows`, `epoch` and both forecasts.

        `latest` is made by `margins`. With prompt labels `epoch` is zero, and `issued` is `latest`.
        """
        if task is not None:
            task = self.roster.enrol(name, task)
        self.task, self._credence = task, self._observe(task)
        self.was_predicted = self._has_forecast
        self.margins(task, False)
        self._has_forecast = False
        if task is not None and not self._has_met_all:
            self.roster.meet(task, self.design, self.rows)
        # Between rare large targets, older weights show nothing of the leap that follows each one.
        # Such errors do not come in runs, so a prompt forecast flatters no tracker.
        is_sparse: cython.bint = delay > 0 and self.present.noise.pace() < RARE_PACE
        self.epoch = self.timeline.tick(0.0 if is_sparse else delay)
        self.issued = self._aged if self.epoch else self.latest
        if self.epoch:
            self._forecast_stream(self.epoch, self.issued)
            if task is not None:
                self._forecast_for(task, self.epoch, self.issued)

    def teach(self, target: float, weight: float) -> cython.void:
        """Learn the label of the row just prepared. Set `truth` and `direction`."""
        latest, truth = self.latest, self.truth
        forecast, impurity = latest.present.margins.data[0], self.centre.impurity()
        self.assessor.assess(target, weight, self._credence, forecast, impurity, truth)
        # Whatever weighs forecasts learns from them as they were issued. The candidates themselves
        # learn from every label as soon as it comes.
        self.present.weigh(self.issued.present, truth, self.timeline.lag)
        self.centre.learn(self.design, latest.centre, truth, self.direction)
        self.present.track(self.design, latest.present, truth, self.direction)
        if self.task is None:
            self.visits.interrupt(self.epoch)
        else:
            self._teach_task(self.task)

    def review(self, answer: Table, present: Table, shared: Table) -> cython.void:
        """Show the row just taught to the intervals and the alarms.

        `answer` is the margins as issued for the row's task, and `present` those for no task.
        `shared` is the latest shared margins, from before the row was learnt. None need be linear.
        """
        design, task, centre = self.design, self.task, self.latest.centre
        self.monitor.review(
            design, task, self.truth, self.direction, self.epoch, answer, present, shared, centre
        )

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
                self.loosen(slot)
            else:
                self.shrink(task, slot, factor, designer.features.pivot(slot))
        return credence

    def loosen(self, slot: Py_ssize_t) -> cython.void:
        """A feature's values have shrunk for good, so its slopes must be learnt afresh."""
        self.centre.loosen(self.design, slot)
        self.roster.forget_moments(self.designer.positions.data[slot])

    def shrink(
        self, task: Task | None, slot: Py_ssize_t, factor: float, pivot: float
    ) -> cython.void:
        """A feature's values have grown, and with them the harm of the noise in its slopes."""
        position = self.designer.positions.data[slot]
        self._has_forecast = False
        self.centre.tighten(self.design, slot, factor)
        self.present.shrink(slot, factor, pivot)
        # A task may not be back for long, so its slopes are given a wider margin.
        self.roster.shrink(task, slot, position, factor * factor, pivot)
        if position:
            self.timeline.note_growth()

    def rival(self) -> float:
        """The answer, as issued, that the row's task must beat to answer alone."""
        return self.issued.pooled.margins.data[0]

    def _teach_task(self, task: Task) -> cython.void:
        design, rows, truth = self.design, self.rows.data, self.truth
        latest, issued = self.latest, self.issued
        task.moments.follow(design)
        if self.alone is not None:
            rival = self.rival()
            self.alone.learn(
                task, design, rows, latest.alone, issued.alone, rival, truth, self.direction
            )
        contrast = self.pooled.weigh(issued.pooled, truth, self.timeline.lag)
        self.visits.weigh(issued.pooled.margins, issued.centre, contrast)
        self.pooled.track(task.pooled, design, rows, latest.pooled, truth, self.direction)
        self.visits.track(task, design, rows, latest.standing)
        self.roster.recount(task)

    def get_state(self) -> dict:
        return {
            "inputs": self.designer.get_state(),
            "assessor": self.assessor.get_state(),
            "timeline": self.timeline.get_state(),
            "centre": self.centre.get_state(),
            "present": self.present.get_state(),
            "visits": self.visits.get_state(),
            "pooled": self.pooled.get_state(),
            "alone": None if self.alone is None else self.alone.stack.get_state(),
            "roster": self.roster.get_state(),
            "monitor": self.monitor.get_state(),
        }

    def set_state(self, state: dict) -> None:
        """Fill a new model that has been resized for the reader's slots and the classes."""
        self.designer.set_state(state["inputs"])
        self.assessor.set_state(state["assessor"])
        self.timeline.set_state(state["timeline"])
        self.centre.set_state(state["centre"])
        self.present.set_state(state["present"], self.designer.n_block)
        self.visits.set_state(state["visits"])
        self.pooled.set_state(state["pooled"], self.designer.n_block)
        if self.alone is not None:
            self.alone.stack.set_state(state["alone"])
        self.roster.set_state(state["roster"], self.n_slots, self.designer.n_block)
        self.monitor.set_state(state["monitor"], self.family.n_outputs)
