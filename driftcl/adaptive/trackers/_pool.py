"""A bounded pool of past concepts, so that one which returns without an id is known at once."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import log

from driftcl.adaptive._aged import Aged
from driftcl.adaptive.families._family import Truth, Verdict
from driftcl.adaptive.inputs._design import Design, Direction
from driftcl.adaptive.mixing._mixture import Mixture
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._gather import move_rows, sum_rows
    from driftcl.core._hints import status
    from driftcl.core._pointers import at

ROWS_LED = cython.declare(Py_ssize_t, 0)
LAST_LED = cython.declare(Py_ssize_t, 1)
# A concept is new once a quick tracker has beaten the pool by this much log-likelihood, beyond an
# allowance for each row. One row can only bring so much.
ENOUGH_EVIDENCE = 10.0
ALLOWANCE = cython.declare(cython.double, 0.05)
MOST_FROM_A_ROW = cython.declare(cython.double, 3.0)
LONGEST_WINDOW = cython.declare(cython.double, 2000.0)  # so that an old concept can still drift
# Seeding visits every feature, so it waits until that comes to at most this many for each row.
FEATURES_A_ROW = cython.declare(cython.double, 64.0)
# for each row led: less than 1, to shed a rough start
WINDOW_GROWTH = cython.declare(cython.double, 0.5)
# A concept that has led for fewer rows than these, and so many for each value of a row, could not
# be learnt. It was a false start, and the next one takes its place.
LEAST_ROWS, LEAST_ROWS_A_VALUE = 30, 3
SEEDS_SHARE = 0.5  # of the mixture: a new concept has just beaten all the others together


class Pool:
    """Each concept is a whole weight vector. The one that explains the latest rows learns them.

    Its mixture says which concept a label belongs to, so it hears each label at full strength.
    How far the pool is trusted is decided outside it, from its forecasts as issued.

    `weights` has a row for each feature, laid out as [output × capacity + concept].
    """

    def __init__(self, capacity: Py_ssize_t) -> None:
        self.capacity, self.weights = capacity, Aged(1, capacity)
        self.mixture = Mixture(capacity, 0.0)
        self.mixture.size = 1
        self._records, self._sums = Table(capacity, 2), Table(capacity)
        self._verdict = Verdict(1)
        self._evidence = self._rows = self._last_seeded = 0.0

    def resize(self, n_slots: Py_ssize_t, n_outputs: Py_ssize_t) -> cython.void:
        self.weights.reserve(n_slots)
        if n_outputs * self.capacity > self.weights.width:
            self.weights.widen(n_outputs * self.capacity)
            self._verdict = Verdict(n_outputs)

    def forecast(
        self, design: Design, offset: Table | None, epoch: float, concepts: Table, margins: p_double
    ) -> status:
        """Write each concept's margins, with the `offset` added, and their mixture."""
        slots, u, n, sums = design.slots.data, design.values.data, design.size, self._sums.data
        weights = self.weights.as_of(epoch, slots, n) if epoch else self.weights.data
        size = self.mixture.size
        for o in range(concepts.width):
            sum_rows(sums, size, at(weights, o * self.capacity), self.weights.width, slots, u, n)
            shift = 0.0 if offset is None else offset.data[o]
            for k in range(size):
                concepts.data[k * concepts.width + o] = sums[k] + shift
        self.mixture.combine(concepts, epoch, margins)

    def learn(
        self,
        design: Design,
        concepts: Table,
        truth: Truth,
        direction: Direction,
        rival: float,
        n_slots: Py_ssize_t,
    ) -> cython.bint:
        """Learn a row to which a rival gave this likelihood. True if it should `seed` a concept."""
        lead = log(rival / self.mixture.learn(concepts, truth, 0.0))
        lead = min(truth.weight, 1.0) * (min(lead, MOST_FROM_A_ROW) - ALLOWANCE)
        self._evidence = max(0.0, self._evidence + lead)
        self._rows += 1.0
        leader, verdict = self.mixture.leader(), self._verdict
        record = at(self._records.data, leader * self._records.width)
        record[ROWS_LED] += 1.0
        record[LAST_LED] = self._rows
        truth.family.judge(at(concepts.data, leader * concepts.width), truth.target, verdict)
        window = min(WINDOW_GROWTH * (design.size + record[ROWS_LED]), LONGEST_WINDOW)
        rate = truth.weight * direction.rate / window
        size = rate / (1.0 + rate * verdict.curvature * direction.leverage)
        slots, steps, width = design.slots.data, direction.steps.data, self.weights.width
        for o in range(concepts.width):
            self._sums.data[0] = size * verdict.residuals.data[o]
            column = at(self.weights.data, o * self.capacity + leader)
            move_rows(self._sums.data, 1, column, width, slots, steps, design.size)
        is_due = FEATURES_A_ROW * (self._rows - self._last_seeded) >= n_slots
        return is_due and self._evidence >= ENOUGH_EVIDENCE

    def seed(self, weights: Any, n_values: Py_ssize_t) -> None:
        """Start a concept from an array of [slot, output]. If need be the stalest gives way."""
        place, records = self.mixture.leader(), self._records.array
        if records[place, ROWS_LED] > LEAST_ROWS + LEAST_ROWS_A_VALUE * n_values:
            if self.mixture.size < self.capacity:
                place = self.mixture.size
                self.mixture.size += 1
            else:
                place = records[:, LAST_LED].argmin()
        self.weights.array[: len(weights), place :: self.capacity] = weights
        self.mixture.weights.array[0] *= 1.0 - SEEDS_SHARE
        self.mixture.weights.data[place] += SEEDS_SHARE
        records[place] = 0.0, self._rows
        self._evidence, self._last_seeded = 0.0, self._rows

    def shrink(self, slot: Py_ssize_t, factor: float, pivot: float, centre: Table) -> cython.void:
        """Draw a feature's weights towards the centre's."""
        shared = centre.array[slot].repeat(self.capacity)
        self.weights.array[slot] -= shared
        self.weights.shrink(slot, factor, pivot)
        self.weights.array[slot] += shared

    def get_state(self, n_slots: Py_ssize_t) -> dict:
        return {
            "weights": self.weights.get_state(n_slots),
            "mixture": self.mixture.get_state(),
            "records": self._records.dump(self.capacity),
            "totals": [float(self._evidence), self._rows, self._last_seeded],
        }

    def set_state(self, state: dict, n_slots: Py_ssize_t) -> None:
        self.weights.set_state(state["weights"], n_slots)
        self.mixture.set_state(state["mixture"])
        self._records.load(state["records"], self.capacity)
        self._evidence, self._rows, self._last_seeded = state["totals"]
