"""Pass each row to the watches, and say when one of them is sure of a change."""

from __future__ import annotations

import math
from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._standard import StandardRow
from driftcl.adaptive.alarms._case import Case
from driftcl.adaptive.alarms._classes import Classes
from driftcl.adaptive.alarms._distributions import InputWatch
from driftcl.adaptive.alarms._profiles import Profiles
from driftcl.adaptive.alarms._pulls import Pulls
from driftcl.adaptive.alarms._watch import Watch
from driftcl.adaptive.families._family import Family, Truth
from driftcl.adaptive.inputs._design import Design, Direction
from driftcl.core._vectors import Table

BLOCK = cython.declare(cython.double, 16.0)
ROWS_A_FALSE_ALARM = 300_000
# A case is opened this far below the threshold, and dropped a little lower.
SUSPICION = cython.declare(cython.double, 7.0)
ACQUITTAL = cython.declare(cython.double, 9.0)
FEWEST_CASE_ROWS = cython.declare(Py_ssize_t, 48)
LARGEST_ERROR = cython.declare(cython.double, 3.0)
COMMON = cython.declare(cython.double, 0.15)  # a class with this share is not rare
BEND_WINDOW = cython.declare(cython.double, 100.0)
QUIET = cython.declare(cython.double, 1024.0)  # rows without an alarm
TARGET_WINDOW = cython.declare(cython.double, 1000.0)
# Errors below this share of the target's own deviation are nothing. Nor is what is left of the
# prior, which weighs up to so many rows.
NEGLIGIBLE = cython.declare(cython.double, 2e-4)
PRIOR_ROWS = cython.declare(cython.double, 20.0)
# The correction starts after this many rows for each weight, and is slow until the first alarm.
ROWS_A_WEIGHT = cython.declare(cython.double, 3.0)
FIRST_PACE = cython.declare(cython.double, 0.4)


def swapped(number: Py_ssize_t) -> Py_ssize_t:
    """The class of a column of residuals, or the column of a class. Class 1 comes first."""
    return 1 - number if number < 2 else number


class Sentry:
    """Two classes have one column of residuals, class 1's. More have one each."""

    def __init__(self, row: StandardRow, centre: Table, is_quantity: cython.bint) -> None:
        self._row, self._is_quantity = row, is_quantity
        self.stream, self.inputs = Watch(is_quantity, 0.0), InputWatch()
        self.profiles, self.classes = Profiles(), Classes()
        self._level = self._deviation = self.bend = 0.0
        self._pulls = Pulls(row, centre)
        self.resize(1, [])

    def resize(self, n_outputs: Py_ssize_t, are_clocks: list) -> None:
        """Follow the family's outputs, and the features that have joined the row."""
        columns = 1 if n_outputs == 1 else n_outputs + 1
        self.n_outputs = n_outputs
        self._residuals, self._errors = Table(columns), Table(n_outputs + 1)
        self._units = Table(columns)
        self.classes.resize(n_outputs + 1)
        self._pulls.grow()
        if not self._is_quantity:
            self.profiles.resize(n_outputs + 1, self._row.size)
        self.inputs.grow(are_clocks)
        self.stream.resize(columns, self._row.size)
        # Each gauge tests two ways, and a row is in the gauges of the stream and of its task.
        n_tests = 2 * (2 * columns + 3) * self._row.size
        self.threshold = math.log(n_tests * ROWS_A_FALSE_ALARM / BLOCK)

    def take(
        self,
        design: Design,
        slow: Table,
        bend: float,
        truth: Truth,
        direction: Direction,
        rows: float,
        own: Watch | None,
    ) -> Watch:
        """Take the last of `rows`, and return a watch that is now sure of a change, if any.

        `slow` is the margins of the fit whose errors are tested, and `bend` its non-linear part.
        """
        row, stream, residuals = self._row, self.stream, self._residuals.data
        self._subtract(truth.family, slow, truth.target)
        is_fitted: cython.bint = rows > ROWS_A_WEIGHT * row.size
        uncorrected = residuals[0]
        stream.correct(row, residuals)
        unit = stream.unit
        if own is not None:
            own.correct(row, residuals)
            unit = own.unit
        if self._is_quantity:
            self._bound(truth, rows, own)
            self.bend += (min(abs(bend), 100.0 * unit) - self.bend) * (1.0 / BEND_WINDOW)
            self._pulls.take(uncorrected, unit * self._errors.data[0], truth, direction, rows)
            pace = FIRST_PACE if stream.age == stream.rows else 1.0
            self._units.data[0] = pace * min(unit, stream.unit) * is_fitted
        else:
            label: Py_ssize_t = cython.cast(Py_ssize_t, truth.target)
            self.classes.take(label, truth.absolute_weight, rows)
            self._weigh_classes(rows)
            self.profiles.take(row, self.inputs.is_clock, label, rows)
        is_sampling: cython.bint = self.is_sampling()
        if is_sampling:
            self.inputs.take(row, design)
        stream.take(row, self._errors.data, self._units.data)
        if stream.case is not None:
            stream.case.add(row, residuals)
        sure: Watch | None = None
        if own is not None:
            for o in range(own.n_outputs):
                self._units.data[o] = unit * is_fitted
            own.take(row, self._errors.data, self._units.data)
            if own.case is not None:
                own.case.add(row, residuals)
            if own.pending >= BLOCK:
                own.close(self.inputs.surges, self.bend)
                sure = own if self._is_due(own, own.evidence) else None
        if stream.pending >= BLOCK:
            if is_sampling:
                self.inputs.close(row, stream.pending)
            stream.close(self.inputs.surges, self.bend)
            if self._is_quantity:
                self._pulls.offset(design, stream.weights.data)
            else:
                stream.relax(BLOCK / max(rows, BLOCK))
            of_rows = max(self.inputs.evidence, self.profiles.evidence, self.classes.evidence)
            if self._is_due(stream, max(stream.evidence, of_rows)):
                sure = stream
        return sure  # type: ignore[return-value]

    def _subtract(self, family: Family, slow: Table, target: float) -> cython.void:
        residuals, answers = self._residuals.data, self._errors.data
        if self._is_quantity:
            residuals[0] = target - slow.data[0]
            return
        family.answer(slow.data, answers)
        self.classes.unweigh(answers)
        for o in range(self.stream.n_outputs):
            residuals[o] = (target == swapped(o)) - answers[swapped(o)]

    def _bound(self, truth: Truth, rows: float, own: Watch | None) -> cython.void:
        """Set a quantity's error, in the units of its task if it has one."""
        residual, unit = self._residuals.data[0], self.stream.unit if own is None else own.unit
        bounded = min(max(residual, -LARGEST_ERROR * unit), LARGEST_ERROR * unit)
        self._errors.data[0] = bounded / unit if unit > 0 else 0.0
        share = truth.credence * (1.0 if rows < 2 else 2.0 / min(rows, TARGET_WINDOW))
        self._level += share * (truth.target - self._level)
        self._deviation += share * (abs(truth.target - self._level) - self._deviation)
        least = (NEGLIGIBLE + PRIOR_ROWS / (rows + PRIOR_ROWS)) * self._deviation + 1e-9 * abs(
            self._level
        )
        self.stream.measure(residual, truth.credence, least)
        if own is not None:
            own.measure(residual, truth.credence, least)

    def _weigh_classes(self, rows: float) -> cython.void:
        """Set the classes' errors. Until an alarm, a rare class is hardly corrected.

        It has few rows behind it, so a correction would take up a change before it was found.
        """
        stream = self.stream
        for o in range(stream.n_outputs):
            share = self.classes.count(swapped(o)) / rows
            pace = min(share, 1.0 - share) / COMMON if stream.age == stream.rows else 1.0
            self._errors.data[o] = self._residuals.data[o] / stream.unit
            self._units.data[o] = min(pace, 1.0) * stream.unit

    def is_sampling(self) -> cython.bint:
        """Whether the features' own gauges hear of this block. When quiet, every other does."""
        stream = self.stream
        if stream.age - stream.pending < QUIET or self.inputs.evidence > self.threshold - ACQUITTAL:
            return True
        return cython.cast(Py_ssize_t, stream.rows / BLOCK) % 2 == 0

    def _is_due(self, watch: Watch, evidence: float) -> cython.bint:
        """Open or drop a watch's case, and say whether it is ready to be reported."""
        case = watch.case
        if evidence < self.threshold - ACQUITTAL:
            watch.case = None  # type: ignore[assignment]
        elif evidence > self.threshold - SUSPICION and (
            # After a leap, the rows so far were suspected by chance, before the change.
            case is None or case.evidence < min(self.threshold, evidence - SUSPICION)
        ):
            watch.case = Case(watch.n_outputs, watch.size)
        if watch.case is None:
            return False
        watch.case.evidence = evidence
        return evidence > self.threshold and watch.case.n_rows >= FEWEST_CASE_ROWS

    def get_state(self) -> dict:
        return {
            "stream": self.stream.get_state(),
            "inputs": self.inputs.get_state(),
            "profiles": self.profiles.get_state(),
            "classes": self.classes.get_state(),
            "pulls": self._pulls.get_state(),
            "target": [float(self._level), float(self._deviation), float(self.bend)],
        }

    def set_state(self, state: Any) -> None:
        """Fill a sentry that has its size already."""
        shape = self.stream.n_outputs, self.stream.size
        self.stream.set_state(state["stream"], *shape)
        if shape != (self.stream.n_outputs, self.stream.size):
            raise ValueError("the stored watch does not match the features and the classes")
        self.inputs.set_state(state["inputs"])
        self.profiles.set_state(state["profiles"])
        self.classes.set_state(state["classes"])
        self._pulls.set_state(state["pulls"])
        self._level, self._deviation, self.bend = state["target"]
