"""Watch the errors of a slow fit, on the whole stream or on one task.

A learner that adapts hides a change from a test of its own error. So the errors tested are those of
the shared answer, less a linear correction. The correction learns at a rate of about one over the
rows since the last alarm. It thus takes up a change that has been reported, and hides no new one.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import sqrt

from driftcl.adaptive._standard import StandardRow
from driftcl.adaptive.alarms._case import Case
from driftcl.adaptive.alarms._gauges import CALM_EVIDENCE, Gauges
from driftcl.core._checks import check_count, check_range
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._vectors import dot

LARGEST_TERM = cython.declare(cython.double, 4.0)
LARGEST_VARIANCE = cython.declare(cython.double, 9.0)  # of such terms, for a normal error
CLASS_UNIT = cython.declare(cython.double, 1.0 / 1.5)  # in which a surprise is one good bet
GAIN = cython.declare(cython.double, 1.5)  # of the correction, over the rows since the last alarm
LONGEST_MEMORY = cython.declare(cython.double, 30_000.0)
SCALE_WINDOW = cython.declare(cython.double, 1500.0)
NORMAL_SCALE = cython.declare(cython.double, 1.25)  # a normal deviation, over its mean size
# The shared answer is still catching up with a reported change. It may miss this share of it.
LAG = cython.declare(cython.double, 0.1)
# A non-linear part is refitted all the time, and its bias comes and goes by this share of its size.
FLICKER = cython.declare(cython.double, 0.05)
# Errors shrink as a model learns, so a fall in the noise has to be larger than a rise.
NOISE_RISE = cython.declare(cython.double, 0.05)
NOISE_FALL = cython.declare(cython.double, 0.15)
# Where a few errors are most of the variance, the unit is this share of the root mean square.
SPIKY = cython.declare(cython.double, 0.3)
# Where the unit is above the usual error, a tiny bias would count as sure. So this much is allowed.
SPIKY_SLACK = cython.declare(cython.double, 0.02)
EXACT_SLACK = cython.declare(cython.double, 0.3)


class Watch:
    """`effects` has a gauge of error × z for each output and position: the level's is at 0.

    `weights` is the correction. Errors are measured in `unit`s.
    `age` counts the rows since the last alarm, and `pending` those of the open block. `case` keeps
    the latest rows while the `evidence` is high.
    """

    def __init__(self, is_quantity: cython.bint, unit: float) -> None:
        self._is_quantity, self.n_outputs, self.size = is_quantity, 1, 1
        self.weights, self.effects, self.noise = Table(1), Gauges(False), Gauges(True)
        self.case: Any = None
        self.rows = self.age = self.pending = self.evidence = self.generation = self._square = 0.0
        self.unit = self._size = unit if is_quantity else CLASS_UNIT

    def resize(self, n_outputs: Py_ssize_t, size: Py_ssize_t) -> cython.void:
        self.n_outputs, self.size = n_outputs, size
        self.effects.resize(n_outputs, size)
        self.weights.widen(size)
        self.weights.reserve(n_outputs)

    def correct(self, row: StandardRow, residuals: p_double) -> cython.void:
        for o in range(self.n_outputs):
            residuals[o] -= dot(self.weights.row(o), row.values.data, self.size)

    def measure(self, residual: float, credence: float, least: float) -> cython.void:
        """Follow the size of a quantity's errors. The unit is at least `least`."""
        size = min(abs(residual), 1e100)
        share = 3.0 / min(self.age + 4.0, 3.0 * SCALE_WINDOW)
        self._square += share * (credence * size * size - self._square)
        bounded = (
            min(NORMAL_SCALE * size, 10.0 * self.unit) if self.unit > least else credence * size
        )
        self._size += share * (bounded - self._size)
        self.unit = max(self._size, least)
        if SPIKY * SPIKY * self._square > self.unit * self.unit:
            self.unit = SPIKY * sqrt(self._square)

    def _is_spiky(self) -> cython.bint:
        return SPIKY * SPIKY * self._square > 0.99 * self.unit * self.unit

    def take(self, row: StandardRow, errors: p_double, units: p_double) -> cython.void:
        """Add a row whose errors are bounded. The correction learns from errors × units."""
        z, size, largest = row.values.data, self.size, LARGEST_TERM
        age = min(self.age, LONGEST_MEMORY)
        rate = GAIN / (age + 2.0 * max(row.square, size) + 8.0)
        for o in range(self.n_outputs):
            error, step, weights = errors[o], rate * units[o], self.weights.row(o)
            sums, squares = self.effects.sums.row(o), self.effects.squares.row(o)
            level = weights[0] + units[o] * error * GAIN / (age + 3.0)
            for i in range(size):
                term = min(max(error * z[i], -largest), largest)
                sums[i] += term
                squares[i] += term * term
                weights[i] += step * term
            weights[0] = level
        self.noise.sums.data[0] += abs(errors[0])
        self.noise.squares.data[0] += errors[0] * errors[0]
        self.rows += 1.0
        self.age += 1.0
        self.pending += 1.0

    def close(self, surges: Table, bend: float) -> cython.void:
        """End the open block, and set the `evidence` to the most that any gauge has.

        A term varies more than usual while its feature `surges`, with no change in the world. Nor
        is a bias that the slow fit may have made, if its non-linear part has the size `bend`.
        """
        rows, self.pending = self.pending, 0.0
        # What a young correction has yet to learn is in proportion to what it has learnt.
        level_lag = 3.0 / (self.age + 3.0)
        lag = (2.0 * self.size + 8.0) / (self.age + 2.0 * self.size + 8.0)
        if self.age < self.rows:
            level_lag, lag = level_lag + LAG, lag + LAG
        evidence, per_unit = 0.0, 1.0 / max(self.unit, 1e-150)
        least = EXACT_SLACK
        if self._is_spiky():  # the standard error of a slope, which each spike still moves
            least = SPIKY_SLACK + 1.0 / (SPIKY * sqrt(self.rows + 1.0))
        least = least * (1.0 - self._size * per_unit) + FLICKER * bend * per_unit
        largest = 0.0
        for o in range(self.n_outputs):
            weights, of_errors = self.weights.row(o), self.effects.variance_at(o, 0)
            for i in range(self.size):
                slack = least + abs(weights[i]) * per_unit * (lag if i else level_lag)
                largest = max(largest, abs(weights[i]))
                variance = min(of_errors * surges.data[i], LARGEST_VARIANCE)
                evidence = max(evidence, self.effects.close(o, i, rows, slack, slack, variance))
        # Only a quantity has noise. A class's shows as effects that have weakened.
        is_settled: cython.bint = self.rows > 4.0 * self.size and self.unit == self._size
        tested = rows if self._is_quantity and is_settled else 0.0
        # After a large change the old and the new rows disagree, and trees make noise of that.
        stray = min(bend, LAG * largest) * per_unit if self.age < self.rows else 0.0
        noise = self.noise.close(0, 0, tested, NOISE_RISE + stray, NOISE_FALL + lag + stray, 0.0)
        self.evidence = max(evidence, noise)

    def relax(self, share: float) -> cython.void:
        """Give up the share of the correction that the shared answer has since taken over."""
        for cell in range(self.n_outputs * self.size):
            self.weights.data[cell] *= 1.0 - share

    def rebase(self, position: Py_ssize_t, shift: float, factor: float) -> cython.void:
        """Keep the correction as it is, while z at a position becomes (z − shift) × factor."""
        for o in range(self.n_outputs if position < self.size else 0):
            weights = self.weights.row(o)
            # z is bounded, so a weight says nothing of values that were far beyond its bounds.
            weights[0] += weights[position] * min(max(shift, -LARGEST_TERM), LARGEST_TERM)
            weights[position] /= max(factor, 0.4)

    def restart(self, is_habit: cython.bint) -> cython.void:
        self.effects.restart(0.0, is_habit)
        self.noise.restart(0.0, is_habit)
        self.age, self.evidence, self.case = 0.0, 0.0, None

    def excuse(self) -> None:
        """Drop the evidence, which one task has accounted for."""
        self.effects.restart(CALM_EVIDENCE, False)
        self.noise.restart(CALM_EVIDENCE, False)
        self.evidence, self.case = 0.0, None

    def get_state(self) -> dict:
        counts = [self.rows, self.age, self.pending, self.generation]
        return {
            "weights": self.weights.dump(self.n_outputs),
            "gauges": [self.effects.get_state(), self.noise.get_state()],
            "numbers": list(
                map(float, [*counts, self.evidence, self.unit, self._size, self._square])
            ),
            "case": None if self.case is None else self.case.get_state(),
        }

    def set_state(self, state: dict, most_outputs: Py_ssize_t, most_size: Py_ssize_t) -> None:
        n_outputs, size = state["weights"].shape
        self.resize(
            check_count("the number of watched outputs", n_outputs, 1, most_outputs),
            check_count("the number of watched features", size, 1, most_size),
        )
        self.weights.load(state["weights"], n_outputs)
        self.effects.set_state(state["gauges"][0])
        self.noise.set_state(state["gauges"][1])
        numbers = state["numbers"]
        for number in numbers:
            check_range("a watch's stored number", number)
        self.rows, self.age, self.pending, self.generation = numbers[:4]
        self.evidence, self.unit, self._size, self._square = numbers[4:]
        if state["case"] is not None:
            self.case = Case(1, 1)
            self.case.set_state(state["case"], n_outputs, size)
