"""What is known of each feature: its usual value, its scale, and a fence against freak values."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import log, sqrt

if cython.compiled:
    from cython.cimports.driftcl.core._pointers import at
    from cython.cimports.driftcl.core._vectors import Indices, Table
else:
    from driftcl.core._pointers import at
    from driftcl.core._vectors import Indices, Table

# The fields of a feature's record. All but SEEN speak of its non-zero values only.
FLOOR = cython.declare(Py_ssize_t, 0)  # the fence
CEILING = cython.declare(Py_ssize_t, 1)
READING = cython.declare(Py_ssize_t, 2)  # 1 if it is always there and far from zero
COUNT = cython.declare(Py_ssize_t, 3)
SEEN = cython.declare(Py_ssize_t, 4)  # the rows in which it was non-zero or missing
ARRIVED = cython.declare(Py_ssize_t, 5)  # the rows before its first value
MEAN = cython.declare(Py_ssize_t, 6)
VARIANCE = cython.declare(Py_ssize_t, 7)
LOW = cython.declare(Py_ssize_t, 8)  # the range of accepted values
HIGH = cython.declare(Py_ssize_t, 9)
LATE_LOW = cython.declare(Py_ssize_t, 10)  # the same since the last review
LATE_HIGH = cython.declare(Py_ssize_t, 11)
STRIKES = cython.declare(Py_ssize_t, 12)  # a fading count of values outside the fence
PROBATION = cython.declare(Py_ssize_t, 13)  # until this count, its first change may prove a freak
FIELDS = cython.declare(Py_ssize_t, 14)

WINDOW = cython.declare(cython.double, 1000.0)
REVIEW_EVERY = cython.declare(cython.longlong, 32)  # a power of two
YOUNG = cython.declare(cython.double, 8.0)
# Smaller magnitudes count as zero, so that their inverse squares stay finite.
SMALLEST = cython.declare(cython.double, 1e-50)
UNBOUNDED = cython.declare(cython.double, 1e300)


class Features:
    """A record for each slot. A *reading* is a feature for which zero would be a freak value."""

    def __init__(self) -> None:
        self.records = Table(8, FIELDS)
        self.readings = Indices(8)
        self.n_slots = 0
        self.n_readings = 0
        self.rows = 0.0  # including the row being observed
        self.young_square = 0.0  # the typical squared first value of a continuous feature

    def grow(self, n_slots: Py_ssize_t) -> cython.void:
        self.records.reserve(n_slots)
        self.n_slots = n_slots

    def observe(self, slot: Py_ssize_t, value: float) -> float:
        """Record a value, and return the old scale over the new if the scale has changed, or 1."""
        record = at(self.records.data, slot * FIELDS)
        if value != value:
            record[SEEN] += record[COUNT] > 0
            return 1.0
        if abs(value) < SMALLEST and not record[READING]:
            return 1.0
        if record[COUNT] == 0:
            self._begin(record, value)
        # All loads come before the stores, which is markedly quicker.
        count, seen, mean, variance = (
            record[COUNT] + 1.0,
            record[SEEN],
            record[MEAN],
            record[VARIANCE],
        )
        low, high, strikes = record[LOW], record[HIGH], record[STRIKES]
        inside = min(max(value, record[FLOOR]), record[CEILING])
        late_low, late_high = min(record[LATE_LOW], inside), max(record[LATE_HIGH], inside)
        record[COUNT], record[SEEN] = count, seen + 1.0
        if strikes > 1e-3 or inside != value:
            strikes = 0.9 * strikes + (1.0 if inside != value else 0.0)
            record[STRIKES] = strikes
            if inside != value and strikes < 2.2:  # two are freaks; a third soon after is a change
                return 1.0
        step, share = inside - mean, 1.0 / min(count, WINDOW)
        record[MEAN] = mean + share * step
        record[VARIANCE] = variance + share * ((1.0 - share) * step * step - variance)
        record[LATE_LOW], record[LATE_HIGH] = late_low, late_high
        span, change = high - low, 1.0
        if inside < low or inside > high or count < REVIEW_EVERY:
            record[LOW] = min(record[LOW], inside)
            record[HIGH] = max(record[HIGH], inside)
            self._set_fence(record)
            if span == 0:
                record[PROBATION] = record[COUNT] + 2 * REVIEW_EVERY
            elif inside != value:
                change = span / (record[HIGH] - record[LOW])
        if cython.cast(cython.longlong, count) & (REVIEW_EVERY - 1) == 0 and self._review(slot):
            return UNBOUNDED
        return change

    def _begin(self, record: p_double, value: float) -> cython.void:
        record[ARRIVED] = self.rows - 1.0
        record[FLOOR] = record[CEILING] = record[MEAN] = value
        record[LOW] = record[HIGH] = record[LATE_LOW] = record[LATE_HIGH] = value
        if value % 1.0 != 0:
            known = self.young_square
            square = min(value * value, 100.0 * known) if known else value * value
            self.young_square += (square - known) * (0.02 if known else 1.0)

    def _set_fence(self, record: p_double) -> cython.void:
        """One range beyond the range, and further while few values have been seen."""
        span = record[HIGH] - record[LOW]
        if span == 0 and record[SEEN] == self.rows:
            span = UNBOUNDED  # constant so far: its first change sets its scale
        elif span == 0 or not (record[READING] or record[SEEN] >= 0.9 * self.rows):
            span = max(record[HIGH], 0.0) - min(record[LOW], 0.0)
            span = sqrt(self._likely_square(record, span * span))
        span *= 1.0 + 200.0 / (record[COUNT] * record[COUNT])
        record[FLOOR], record[CEILING] = record[LOW] - span, record[HIGH] + span

    def _review(self, slot: Py_ssize_t) -> cython.bint:
        """True if the feature's weight must be learnt afresh, at a finer scale."""
        record = at(self.records.data, slot * FIELDS)
        low, high = record[LATE_LOW], record[LATE_HIGH]
        record[LATE_LOW], record[LATE_HIGH] = UNBOUNDED, -UNBOUNDED
        has_shrunk = low < high and 1e3 * max(high, -low) < max(record[HIGH], -record[LOW])
        if record[COUNT] <= record[PROBATION] and low < high:
            has_shrunk = has_shrunk or 30.0 * (high - low) < record[HIGH] - record[LOW]
        if has_shrunk:
            record[LOW], record[HIGH], record[MEAN] = low, high, 0.5 * (low + high)
            record[VARIANCE] = (high - low) * (high - low) / 16.0
        span = record[HIGH] - record[LOW]
        is_far = 0 < span < max(record[LOW], -record[HIGH])
        is_new_reading = is_far and not record[READING] and self._is_steady(record)
        if is_new_reading:
            self.readings.reserve(self.n_readings + 1)
            self.readings.data[self.n_readings] = slot
            self.n_readings += 1
            record[READING] = 1.0
        elif record[READING] and not is_far:
            others = self.readings.dump(self.n_readings)
            self.n_readings -= 1
            self.readings.load(others[others != slot], self.n_readings, self.n_slots)
            record[READING] = 0.0
        self._set_fence(record)
        # A reading that came late was first taken for a jump from zero.
        return has_shrunk or (is_new_reading and record[ARRIVED] > 0)

    def _is_steady(self, record: p_double) -> cython.bint:
        return record[SEEN] >= 0.9 * (self.rows - record[ARRIVED])

    def fenced(self, slot: Py_ssize_t, value: float) -> float:
        record = at(self.records.data, slot * FIELDS)
        if abs(value) < SMALLEST and not record[READING]:
            return 0.0
        return min(max(value, record[FLOOR]), record[CEILING])

    def is_reading(self, slot: Py_ssize_t) -> cython.bint:
        return at(self.records.data, slot * FIELDS)[READING] != 0

    def has_varied(self, slot: Py_ssize_t) -> cython.bint:
        record = at(self.records.data, slot * FIELDS)
        return record[LOW] < record[HIGH] or 0 < record[SEEN] < self.rows

    def is_frequent(self, slot: Py_ssize_t) -> cython.bint:
        record = at(self.records.data, slot * FIELDS)
        return record[COUNT] >= 24 and 20 * record[COUNT] >= self.rows - record[ARRIVED]

    def usual(self, slot: Py_ssize_t) -> float:
        """The mean value, with absences as zeros."""
        record = at(self.records.data, slot * FIELDS)
        if record[READING] or record[COUNT] == 0:
            return record[MEAN]
        missing = record[SEEN] - record[COUNT]
        return record[MEAN] * record[COUNT] / max(self.rows - missing, record[COUNT])

    def pivot(self, slot: Py_ssize_t) -> float:
        """The value about which its weight should turn: the mean, unless it is sparse."""
        record = at(self.records.data, slot * FIELDS)
        is_dense = record[VARIANCE] > 0 and record[SEEN] >= 0.9 * self.rows
        return record[MEAN] if is_dense or record[READING] else 0.0

    def spread(self, slot: Py_ssize_t) -> float:
        """The mean square of its non-zero values about the pivot."""
        record = at(self.records.data, slot * FIELDS)
        if self.pivot(slot) != 0:
            span = record[HIGH] - record[LOW]
            return max(record[VARIANCE], span * span / 100.0, 1e-140)
        square = record[VARIANCE] + record[MEAN] * record[MEAN]
        square += (self._likely_square(record, square) - square) / (record[COUNT] + 1.0)
        return max(square, 1e-140)

    def rarity(self, slot: Py_ssize_t) -> float:
        """A factor on the prior of a sparse count, such as a word's: a common one says little.

        It is the cube of the inverse document frequency of TF-IDF, scaled to at most four.
        """
        record = at(self.records.data, slot * FIELDS)
        if record[LOW] <= 0 or record[READING] or record[SEEN] >= 0.95 * self.rows:
            return 1.0
        share = 1.0 - log(record[COUNT]) / log(self.rows + 1.0)
        return 4.0 * share * share * share

    def _likely_square(self, record: p_double, square: float) -> float:
        """A young feature's values may be small by chance, so others of its kind have a say."""
        is_small = square < self.young_square < 1e12 * square
        if record[COUNT] < YOUNG and is_small and record[MEAN] % 1.0 != 0:
            return self.young_square
        return square

    def moments(self) -> Any:
        """Each slot's mean and variance, with absences as zeros."""
        records = self.records.array[: self.n_slots]
        share = records[:, COUNT] / np.maximum(self.rows - records[:, SEEN] + records[:, COUNT], 1)
        share = np.where(records[:, READING] != 0, 1.0, np.minimum(share, 1.0))
        mean = records[:, MEAN]
        return share * mean, share * (records[:, VARIANCE] + (1 - share) * mean**2)

    def get_state(self) -> dict:
        return {
            "records": self.records.dump(self.n_slots),
            "readings": self.readings.dump(self.n_readings),
            "rows": self.rows,
            "young_square": float(self.young_square),
        }

    def set_state(self, state: dict) -> None:
        self.records.load(state["records"], self.n_slots)
        self.n_readings = len(state["readings"])
        self.readings.load(state["readings"], self.n_readings, self.n_slots)
        if sorted(state["readings"]) != np.flatnonzero(state["records"][:, READING]).tolist():
            raise ValueError("the stored list of readings does not match the features")
        self.rows, self.young_square = state["rows"], state["young_square"]
