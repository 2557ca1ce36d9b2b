"""Work out the steps of all of a bank's `Slopes` at once."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_double

from driftcl.adaptive.families._family import Truth
from driftcl.adaptive.inputs._design import Direction
from driftcl.adaptive.mixing._stack import Candidates
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._hints import constant
    from driftcl.core._pointers import at

# The focus shares its step among the few features that vary, so its window grows more slowly.
FOCUS_GROWTH = cython.declare(cython.double, 0.3)
# A tracker's record: its settings, and then one over each of its windows as they are now.
SETTINGS = ("level", "slopes", "focus", "trend", "growth", "grows_for")
LEVEL = cython.declare(constant, 0)
SLOPES = cython.declare(constant, 1)
FOCUS = cython.declare(constant, 2)
TREND = cython.declare(constant, 3)
GROWTH = cython.declare(constant, 4)
GROWS_FOR = cython.declare(constant, 5)
OF_LEVEL = cython.declare(constant, 6)
OF_SLOPES = cython.declare(constant, 7)
OF_FOCUS = cython.declare(constant, 8)
OF_TREND = cython.declare(constant, 9)
FIELDS = cython.declare(constant, 10)


class Stepper:
    """`along_row` and `along_focus` say how far the slopes should move along each direction.

    They are laid out as the slopes are: [output × size + tracker].
    """

    def __init__(self, trackers: Any, n_outputs: Py_ssize_t) -> None:
        self.size, self._n_outputs = len(trackers), n_outputs
        self._records, self._curvatures = Table(self.size, FIELDS), Table(self.size)
        for record, tracker in zip(self._records.array, trackers, strict=False):
            record[:OF_LEVEL] = [getattr(tracker, name) for name in SETTINGS]
            record[OF_LEVEL:] = 1.0 / record[[LEVEL, SLOPES, FOCUS, TREND]]
        self._grows = bool(self._records.array[:, GROWTH].any())
        self.along_row = Table(n_outputs * self.size)
        self.along_focus = Table(n_outputs * self.size)

    def step(
        self,
        states: p_double,
        age: float,
        candidates: Candidates,
        truth: Truth,
        direction: Direction,
        focus_leverage: float,
    ) -> cython.void:
        """Move the levels in `states`, and set the steps, for trackers that have had `age` rows."""
        n, n_outputs, records = self.size, self._n_outputs, self._records.data
        along_row, along_focus = self.along_row.data, self.along_focus.data
        base, corrections = candidates.base.data, candidates.corrections.data
        residuals, sizes = along_row, self._curvatures.data  # each is turned into the next in place
        for o in range(n_outputs):
            for k in range(n):
                residuals[o * n + k] = base[o] + corrections[k * n_outputs + o]
        truth.family.judge_each(residuals, n, truth.target, sizes)
        if self._grows:
            self._grow(age)
        rate, leverage = truth.weight * direction.rate, direction.leverage
        for k in range(n):
            # An implicit step cannot overshoot. `reach` is how far a unit step moves the margin.
            record = at(records, k * FIELDS)
            reach = record[OF_LEVEL] + record[OF_SLOPES] * leverage
            reach += record[OF_FOCUS] * focus_leverage
            sizes[k] = rate / (1.0 + rate * sizes[k] * reach)
        for o in range(n_outputs):
            for k in range(n):
                record, level = at(records, k * FIELDS), 2 * k * n_outputs + o
                step = sizes[k] * residuals[o * n + k]
                along_row[o * n + k] = record[OF_SLOPES] * step
                along_focus[o * n + k] = record[OF_FOCUS] * step
                step *= record[OF_LEVEL]
                trend = states[level + n_outputs] + record[OF_TREND] * step
                states[level], states[level + n_outputs] = states[level] + step + trend, trend

    def _grow(self, age: float) -> cython.void:
        for k in range(self.size):
            record = at(self._records.data, k * FIELDS)
            grown = record[GROWTH] * min(age, record[GROWS_FOR])
            record[OF_LEVEL] = 1.0 / (record[LEVEL] + grown)
            record[OF_SLOPES] = 1.0 / (record[SLOPES] + grown)
            if record[OF_FOCUS] > 0:
                record[OF_FOCUS] = 1.0 / (record[FOCUS] + FOCUS_GROWTH * grown)
