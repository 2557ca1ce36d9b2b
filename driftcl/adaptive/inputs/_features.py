"""What is known of each feature: its usual value, its scale, and a fence against freak values."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import log, sqrt

from driftcl.core._vectors import Indices, Table

if not cython.compiled:
    from driftcl.core._hints import constant
    from driftcl.core._pointers import at

# The fields of a feature's record. All but SEEN speak of its non-zero values only.
FLOOR = cython.declare(constant, 0)  # the fence
CEILING = cython.declare(constant, 1)
READING = cython.declare(constant, 2)  # 1 if it is always there and far from zero
COUNT = cython.declare(constant, 3)
SEEN = cython.declare(constant, 4)  # the rows in which it was non-zero or missing
ARRIVED = cython.declare(constant, 5)  # the rows before its first value
MEAN = cython.declare(constant, 6)
VARIANCE = cython.declare(constant, 7)
LOW = cython.declare(constant, 8)  # the range of accepted values
HIGH = cython.declare(constant, 9)
LATE_LOW = cython.declare(constant, 10)  # the same since the last review
LATE_HIGH = cython.declare(constant, 11)
STRIKES = cython.declare(constant, 12)  # a fading count of values outside the fence
PROBATION = cython.declare(constant, 13)  # until this count, its first change may prove a freak
GRADED = cython.declare(constant, 14)  # 1 once a value has fallen strictly inside its range
FIELDS = cython.declare(constant, 15)

# What `observe` and `observe_outlier` return, apart from the old range over a widened one.
OUTSIDE = cython.declare(cython.double, -1.0)  # beyond the fence, and not recorded
FREAK = cython.declare(cython.double, 0.0)  # beyond the fence, and not believed
RESCALED = cython.declare(cython.double, 2.0)  # its weight must be learnt afresh, more finely

WINDOW = cython.declare(cython.double, 1000.0)  # of the mean and the variance
REVIEW_EVERY = cython.declare(constant, 32)  # a power of two
# Values that stay this many times smaller, for longer than a lull, are in another unit.
UNIT_CHANGE = cython.declare(cython.double, 100.0)
LULL = cython.declare(cython.longlong, 256)  # a power of two
# A constant's first change was a freak if it is this many times the range of those that follow.
FREAK_CHANGE = cython.declare(cython.double, 30.0)
SPARSE_REACH = cython.declare(cython.double, 5.0)  # in ranges
YOUNG = cython.declare(cython.double, 8.0)  # with fewer values, its own scale is not trusted
DENSE = cython.declare(cython.double, 0.9)  # a feature in this share of the rows is always there
# Two values outside the fence are freaks. A third within about ten rows is a change.
STRIKE_FADING = cython.declare(cython.double, 0.9)
ENOUGH_STRIKES = cython.declare(cython.double, 2.2)
FADED = cython.declare(cython.double, 1e-3)  # so few strikes need fade no further
# A fence is further off by this many ranges over the squared count: few values show little of them.
YOUNG_REACH = cython.declare(cython.double, 200.0)
# of the range: the least deviation, since a still feature may move again
NARROWEST = cython.declare(cython.double, 0.1)
DEVIATIONS_A_RANGE = cython.declare(cython.double, 4.0)  # in a few dozen normal values
# A feature is worth a place in the block if it is in this share of the rows, and in enough to tell.
FREQUENT = cython.declare(cython.double, 0.05)
ENOUGH_VALUES = cython.declare(cython.double, 24.0)
# a count in this share of the rows is a quantity, and no word
ALWAYS = cython.declare(cython.double, 0.95)
RAREST = cython.declare(cython.double, 4.0)  # the factor on the prior of a word that is seen once
# The typical first value follows about the last 50 new features, and one freak moves it little.
NEWCOMERS_SHARE = cython.declare(cython.double, 0.02)
LARGEST_NEWCOMER = cython.declare(cython.double, 100.0)
# a square this many times smaller than those is not so by chance
OTHER_UNIT = cython.declare(cython.double, 1e12)
# Smaller magnitudes count as zero, so that their inverse squares stay finite.
SMALLEST = cython.declare(cython.double, 1e-50)
LEAST_SQUARE = cython.declare(cython.double, 1e-140)
UNBOUNDED = cython.declare(cython.double, 1e300)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _count(record: p_double, value: float) -> cython.void:
    """Take a value into all but the range and the fence."""
    count, step = record[COUNT] + 1.0, value - record[MEAN]
    share = 1.0 / min(count, WINDOW)
    record[COUNT] = count
    record[SEEN] += 1.0
    record[MEAN] += share * step
    record[VARIANCE] = LEAST_SQUARE + (1.0 - share) * (record[VARIANCE] + share * step * step)
    record[LATE_LOW] = min(record[LATE_LOW], value)
    record[LATE_HIGH] = max(record[LATE_HIGH], value)
    if record[GRADED] <= 0 and record[LOW] < value < record[HIGH]:
        record[GRADED] = 1.0


class TailEntry:
    """A value's `offset` from its feature's `pivot`, and what else `Features` knows of that."""

    def __init__(self) -> None:
        self.offset = self.pivot = self.spread = self.rarity = self.gap = 0.0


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

    def observe_usual(
        self,
        slots: cython.pointer[Py_ssize_t],
        values: p_double,
        n: Py_ssize_t,
        left: cython.pointer[Py_ssize_t],
    ) -> Py_ssize_t:
        """Do as `observe` for the values that move no fence, as most do not.

        List the places of the others in `left`, and return their number.
        """
        n_left: Py_ssize_t = 0
        records = self.records.data
        for i in range(n):
            record, value = at(records, slots[i] * FIELDS), values[i]
            count = cython.cast(cython.longlong, record[COUNT]) + 1
            if value == 0 and record[READING] == 0:
                continue
            if (
                record[LOW] <= value <= record[HIGH]
                and count > REVIEW_EVERY
                and count & (REVIEW_EVERY - 1)
                and record[STRIKES] <= FADED
                and abs(value) >= SMALLEST
            ):
                _count(record, value)
            else:
                left[n_left] = i
                n_left += 1
        return n_left

    def observe(self, slot: Py_ssize_t, value: float) -> float:
        """Record a value. Return 1 if the feature's scale is as it was, `RESCALED` or `OUTSIDE`."""
        record = at(self.records.data, slot * FIELDS)
        if value != value:
            record[SEEN] += record[COUNT] > 0
            return 1.0
        if abs(value) < SMALLEST and not record[READING]:
            return 1.0
        if record[COUNT] == 0:
            self._begin(record, value)
        elif not record[FLOOR] <= value <= record[CEILING]:
            return OUTSIDE
        if record[STRIKES] > FADED:
            record[STRIKES] *= STRIKE_FADING
        return self._accept(slot, value, False)

    def observe_outlier(self, slot: Py_ssize_t, value: float, is_trusted: cython.bint) -> float:
        """Record a value that is `OUTSIDE`. Return `FREAK`, or else the old range over the new.

        Even a value that is believed only moves the range to the fence. The range thus doubles
        with each one, and the feature's weight has time to follow.
        """
        record = at(self.records.data, slot * FIELDS)
        record[STRIKES] = STRIKE_FADING * record[STRIKES] + 1.0
        if is_trusted or record[STRIKES] >= ENOUGH_STRIKES:
            return self._accept(slot, self.fenced(slot, value), True)
        record[COUNT] += 1.0
        record[SEEN] += 1.0
        return FREAK

    def _accept(self, slot: Py_ssize_t, value: float, is_pressed: cython.bint) -> float:
        record = at(self.records.data, slot * FIELDS)
        _count(record, value)
        count, low, high, change = record[COUNT], record[LOW], record[HIGH], 1.0
        if value < low or value > high or count < REVIEW_EVERY:
            record[LOW], record[HIGH] = min(low, value), max(high, value)
            self._set_fence(record)
            if low == high:
                record[PROBATION] = count + 2 * REVIEW_EVERY
            elif is_pressed:
                change = (high - low) / (record[HIGH] - record[LOW])
        if cython.cast(cython.longlong, count) & (REVIEW_EVERY - 1) == 0 and self.review(slot):
            return RESCALED
        return change

    def _begin(self, record: p_double, value: float) -> cython.void:
        record[ARRIVED] = self.rows - 1.0
        record[FLOOR] = record[CEILING] = record[MEAN] = value
        record[LOW] = record[HIGH] = record[LATE_LOW] = record[LATE_HIGH] = value
        if value % 1.0 != 0:
            known = self.young_square
            square = min(value * value, LARGEST_NEWCOMER * known) if known else value * value
            self.young_square += (square - known) * (NEWCOMERS_SHARE if known else 1.0)

    def _set_fence(self, record: p_double) -> cython.void:
        """One range beyond the range, and further while few values have been seen."""
        span = record[HIGH] - record[LOW]
        if span == 0 and record[SEEN] == self.rows:
            span = UNBOUNDED  # constant so far: its first change sets its scale
        elif span == 0 or not (record[READING] or record[SEEN] >= DENSE * self.rows):
            span = max(record[HIGH], 0.0) - min(record[LOW], 0.0)
            span = sqrt(self._likely_square(record, span * span))
        span *= 1.0 + YOUNG_REACH / (record[COUNT] * record[COUNT])
        record[FLOOR], record[CEILING] = record[LOW] - span, record[HIGH] + span

    def review(self, slot: Py_ssize_t) -> cython.bint:
        """Look again at its range, and at whether it is a reading. True if it is `RESCALED`."""
        record = at(self.records.data, slot * FIELDS)
        count = cython.cast(cython.longlong, record[COUNT])
        is_due = count <= max(LULL, record[PROBATION]) or count & (LULL - 1) == 0
        has_shrunk = is_due and self._narrow(record)
        is_far = 0 < record[HIGH] - record[LOW] < max(record[LOW], -record[HIGH])
        is_new_reading = is_far and not record[READING] and self._is_steady(record)
        if is_new_reading or (record[READING] and not is_far):
            self._mark_reading(slot, is_far)
        self._set_fence(record)
        # A reading that came late was first taken for a jump from zero.
        return has_shrunk or (is_new_reading and record[ARRIVED] > 0)

    def _narrow(self, record: p_double) -> cython.bint:
        """Take the range of the latest values if it is on a far finer scale, and say so."""
        low, high = record[LATE_LOW], record[LATE_HIGH]
        record[LATE_LOW], record[LATE_HIGH] = UNBOUNDED, -UNBOUNDED
        size = sqrt(record[VARIANCE] + record[MEAN] * record[MEAN])
        has_new_unit = UNIT_CHANGE * max(high, -low) < size
        was_freak = FREAK_CHANGE * (high - low) < record[HIGH] - record[LOW]
        if not (
            low < high and (has_new_unit or (was_freak and record[COUNT] <= record[PROBATION]))
        ):
            return False
        record[LOW], record[HIGH], record[MEAN] = low, high, 0.5 * (low + high)
        record[VARIANCE] = (high - low) * (high - low) / (DEVIATIONS_A_RANGE * DEVIATIONS_A_RANGE)
        return True

    def _mark_reading(self, slot: Py_ssize_t, is_reading: cython.bint) -> cython.void:
        at(self.records.data, slot * FIELDS)[READING] = is_reading
        if is_reading:
            self.readings.reserve(self.n_readings + 1)
            self.readings.data[self.n_readings] = slot
            self.n_readings += 1
        else:
            others = self.readings.dump(self.n_readings)
            self.n_readings -= 1
            self.readings.load(others[others != slot], self.n_readings, self.n_slots)

    def _is_steady(self, record: p_double) -> cython.bint:
        return record[SEEN] >= DENSE * (self.rows - record[ARRIVED])

    def are_inside(
        self, slots: cython.pointer[Py_ssize_t], values: p_double, n: Py_ssize_t
    ) -> cython.bint:
        """Whether all these values can be used as they are, as they mostly can."""
        for i in range(n):
            record = at(self.records.data, slots[i] * FIELDS)
            if not record[FLOOR] <= values[i] <= record[CEILING] or SMALLEST > abs(values[i]) > 0:
                return False
        return True

    def fenced(self, slot: Py_ssize_t, value: float) -> float:
        record = at(self.records.data, slot * FIELDS)
        if abs(value) < SMALLEST and not record[READING]:
            return 0.0
        return min(max(value, record[FLOOR]), record[CEILING])

    def span(self, slot: Py_ssize_t) -> float:
        record = at(self.records.data, slot * FIELDS)
        return record[HIGH] - record[LOW]

    def is_measured(self, slot: Py_ssize_t, excess: float) -> cython.bint:
        """Whether enough is known of its values to doubt one that is this far past the fence.

        It must take many values. If it is often zero it may be a count, whose tail is long.
        """
        record = at(self.records.data, slot * FIELDS)
        if not record[GRADED] or record[COUNT] < YOUNG:
            return False
        return self._is_steady(record) or excess > SPARSE_REACH * (record[HIGH] - record[LOW])

    def is_reading(self, slot: Py_ssize_t) -> cython.bint:
        return at(self.records.data, slot * FIELDS)[READING] != 0

    def has_varied(self, slot: Py_ssize_t) -> cython.bint:
        record = at(self.records.data, slot * FIELDS)
        return record[LOW] < record[HIGH] or 0 < record[SEEN] < self.rows

    def is_frequent(self, slot: Py_ssize_t) -> cython.bint:
        record = at(self.records.data, slot * FIELDS)
        return record[COUNT] >= max(ENOUGH_VALUES, FREQUENT * (self.rows - record[ARRIVED]))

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
        is_dense = record[LOW] < record[HIGH] and record[SEEN] >= DENSE * self.rows
        return record[MEAN] if is_dense or record[READING] else 0.0

    def spread(self, slot: Py_ssize_t) -> float:
        """The mean square of its non-zero values about the pivot."""
        record = at(self.records.data, slot * FIELDS)
        if self.pivot(slot) != 0:
            least = NARROWEST * (record[HIGH] - record[LOW])
            return max(record[VARIANCE], least * least, LEAST_SQUARE)
        square = record[VARIANCE] + record[MEAN] * record[MEAN]
        square += (self._likely_square(record, square) - square) / (record[COUNT] + 1.0)
        return max(square, LEAST_SQUARE)

    def describe(self, slot: Py_ssize_t, value: float, entry: TailEntry) -> cython.void:
        entry.pivot, entry.spread = self.pivot(slot), self.spread(slot)
        entry.offset = value - entry.pivot if self.has_varied(slot) else 0.0
        entry.rarity, entry.gap = self.rarity(slot), self.gap(slot)

    def gap(self, slot: Py_ssize_t) -> float:
        """The mean number of rows from one of its values to the next."""
        return self.rows / max(at(self.records.data, slot * FIELDS)[SEEN], 1.0)

    def rarity(self, slot: Py_ssize_t) -> float:
        """A factor on the prior of a sparse count, such as a word's: a common one says little.

        It is the cube of the inverse document frequency of TF-IDF, scaled to at most `RAREST`.
        """
        record = at(self.records.data, slot * FIELDS)
        if record[LOW] <= 0 or record[READING] or record[SEEN] >= ALWAYS * self.rows:
            return 1.0
        share = 1.0 - log(record[COUNT]) / log(self.rows + 1.0)
        return RAREST * share * share * share

    def _likely_square(self, record: p_double, square: float) -> float:
        """A young feature's values may be small by chance, so others of its kind have a say."""
        is_small = square < self.young_square < OTHER_UNIT * square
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
