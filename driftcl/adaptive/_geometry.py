"""Lay a row out as a vector u, and find the directions in which the weights should move.

Frequent features form a *block* with a full covariance. The rest, the *tail*, have a variance
each and cost time only when they are non-zero. Weights stay in the features' own units:
statistics shape the direction of a step, and never change what an old weight means.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.core._checks import check_count

if cython.compiled:
    from cython.cimports.driftcl.adaptive._covariance import Covariance
    from cython.cimports.driftcl.adaptive._features import Features
    from cython.cimports.driftcl.core._rows import Reader
    from cython.cimports.driftcl.core._vectors import Indices, Table, fill
else:
    from driftcl.adaptive._covariance import Covariance
    from driftcl.adaptive._features import Features
    from driftcl.core._rows import Reader
    from driftcl.core._vectors import Indices, Table, fill

# While the stream has few features, the first join the block on arrival. All others must first
# prove frequent.
FEW_FEATURES = cython.declare(Py_ssize_t, 256)
FIRST_COME = cython.declare(Py_ssize_t, 64)
# In a row with more values than this, they share out this much prior variance.
PRIOR_BUDGET = cython.declare(cython.double, 20.0)
# uᵀd averages the size of the block. It is capped at this multiple of it.
LEVERAGE_CAP = cython.declare(cython.double, 4.0)
WINDOW = cython.declare(cython.double, 1000.0)


class Geometry:
    """`slots` and `values` hold u: the intercept, the whole block, then the tail's non-zeros.

    After `aim`, `gain` is the centre's step for a residual of one, `direction` is the corrections'
    d ≈ E[uuᵀ]⁻¹u, `leverage` is uᵀd, and `pull` is (u − mean) / variance within the block.
    """

    def __init__(self, max_dense: Py_ssize_t, prior: float, n_slots: Py_ssize_t) -> None:
        self.features = Features()
        self.covariance = Covariance()
        # Among many words the intercept is the commonest of all, and as little to be trusted.
        self.covariance.append(prior * (10.0 if n_slots <= FEW_FEATURES else 0.04), 0.0)
        self.max_block = max_dense + 1
        self.prior = prior  # a weight's first variance, in noise variances for each feature scale
        self.positions = Indices(1)  # each slot's place in the block, or 0 in the tail
        self.tail_variances = Table(1)
        self.moments = Table(1, 2)  # the recent mean and variance of each place in the block
        self.slots = Indices(1)
        self.values, self.gain, self.direction, self.pull = Table(1), Table(1), Table(1), Table(1)
        self.stamps = Indices(1)  # scratch: marks the readings that a row has
        self.last_values, self.last_slots, self.last_size = Table(1), Indices(1), 0  # scratch
        self.widened = []  # type: list[tuple[int, float]]
        self.size = self.n_block = self.stamp = 1
        self.rows = self.information = self.leverage = 0.0
        self.grow(1)

    def grow(self, n_slots: Py_ssize_t) -> cython.void:
        self.features.grow(n_slots)
        self.positions.reserve(n_slots)
        self.stamps.reserve(n_slots)
        self.tail_variances.reserve(n_slots)

    def observe(self, reader: Reader, admits: cython.bint) -> cython.void:
        """Update the features' records with a row that is about to be learnt.

        Features whose scale has grown are left in `widened`, with the old scale over the new.
        """
        features, prior = self.features, 0.0
        features.rows += 1.0
        slots, values, positions = reader.slots.data, reader.values.data, self.positions.data
        for i in range(reader.size):
            slot, position = slots[i], positions[slots[i]]
            change = features.observe(slot, values[i])
            if position and change == 1:
                continue
            is_rescaled = change > 1
            if change < 1 and admits:
                self.widened.append((slot, change))
            if not admits or (position and not is_rescaled) or not abs(values[i]) > 0:
                continue
            if prior == 0:
                n_values: Py_ssize_t = 0
                for j in range(reader.size):
                    n_values += values[j] != 0
                prior = self._prior(n_values)
            takes_any = self.n_block <= FIRST_COME and features.n_slots <= FEW_FEATURES
            if position:
                spread = features.spread(slot)
                self.covariance.loosen(position, prior / spread, features.pivot(slot))
                self.moments.row(position)[0] = features.usual(slot)
                self.moments.row(position)[1] = spread
            elif (
                self.n_block < self.max_block
                and (takes_any or features.is_frequent(slot))
                and features.has_varied(slot)
            ):
                self._admit(slot, prior)
            elif is_rescaled or self.tail_variances.data[slot] == 0:
                self.tail_variances.data[slot] = prior

    def _prior(self, n_values: Py_ssize_t) -> float:
        return self.prior * min(1.0, PRIOR_BUDGET / n_values)

    def _admit(self, slot: Py_ssize_t, prior: float) -> cython.void:
        position = self.n_block
        self.n_block += 1
        self.slots.reserve(self.n_block)
        self.moments.reserve(self.n_block)
        self.slots.data[position] = slot
        self.positions.data[slot] = position
        spread = self.features.spread(slot)
        variance = self.tail_variances.data[slot] or prior
        if self.features.n_slots > FEW_FEATURES:
            variance *= self.features.rarity(slot)
        self.covariance.append(variance / spread, self.features.pivot(slot))
        self.moments.row(position)[0] = self.features.usual(slot)
        self.moments.row(position)[1] = spread

    def arrange(self, reader: Reader) -> cython.void:
        """Build u, with freak values fenced in and missing ones at their usual value."""
        features = self.features
        room = self.n_block + reader.size + features.n_readings
        if room > self.values.capacity or room > self.slots.capacity:
            self.slots.reserve(room)
            self.values.reserve(room)
            self.gain.reserve(self.values.capacity)
            self.direction.reserve(self.values.capacity)
            self.pull.reserve(self.values.capacity)
        fill(self.values.data, 0.0, self.n_block)
        self.values.data[0] = 1.0
        self.size = self.n_block
        slots, values, positions, u = (
            reader.slots.data,
            reader.values.data,
            self.positions.data,
            self.values.data,
        )
        for i in range(reader.size):
            slot, value = slots[i], values[i]
            if value == value and positions[slot]:
                u[positions[slot]] = features.fenced(slot, value)
            elif value == value:
                self._place(slot, features.fenced(slot, value))
            elif self.positions.data[slot] and not features.is_reading(slot):
                self._place(slot, self.moments.row(self.positions.data[slot])[0])
            else:
                self._place(slot, features.usual(slot))
        if features.n_readings:
            # A reading that is left out is missing, not zero.
            self.stamp += 1
            for i in range(reader.size):
                self.stamps.data[reader.slots.data[i]] = self.stamp
            for i in range(features.n_readings):
                slot = features.readings.data[i]
                if self.stamps.data[slot] != self.stamp:
                    self._place(slot, features.usual(slot))

    def repeats(self) -> cython.bint:
        """Whether u is the same as when this was last asked."""
        size, is_same = self.size, self.size == self.last_size
        if size > self.last_values.capacity or size > self.last_slots.capacity:
            self.last_values.reserve(size)
            self.last_slots.reserve(size)
        values, last_values = self.values.data, self.last_values.data
        slots, last_slots = self.slots.data, self.last_slots.data
        for i in range(size):
            if values[i] != last_values[i] or slots[i] != last_slots[i]:
                is_same = False
                break
        if not is_same:
            self.last_size = size
            for i in range(size):
                last_values[i], last_slots[i] = values[i], slots[i]
        return is_same

    def _place(self, slot: Py_ssize_t, value: float) -> cython.void:
        if self.positions.data[slot]:
            self.values.data[self.positions.data[slot]] = value
        elif value != 0:
            self.slots.data[self.size] = slot
            self.values.data[self.size] = value
            self.size += 1

    def aim(self, information: float, curvature: float) -> cython.void:
        """Take in a row that carries this much information, and set the directions for it.

        `curvature` damps the centre's step. It is never less than the loss's own.
        """
        gain, direction, u = self.gain.data, self.direction.data, self.values.data
        self.rows += 1.0
        self.information += information
        gain[0] = direction[0] = self.leverage = 0.0
        in_tail = self._aim_tail()
        in_block = self.covariance.project(u)
        self.covariance.observe(1.0 / information + in_tail)
        shrink = 1.0 / (1.0 + information * (in_block + in_tail))
        # d = H·P·u with P already updated, where H is the information so far.
        stretch = self.information * shrink
        if stretch * in_block > LEVERAGE_CAP * self.n_block:
            stretch = LEVERAGE_CAP * self.n_block / in_block
        self.leverage += stretch * in_block
        damping = 1.0 / (1.0 + curvature * (in_block + in_tail))
        gain[0] *= damping
        gain[0] += damping * self.covariance.gain.data[0]
        direction[0] += stretch * self.covariance.gain.data[0]
        for i in range(1, self.n_block):
            gain[i] = damping * self.covariance.gain.data[i]
            direction[i] = stretch * self.covariance.gain.data[i]
        for i in range(self.n_block, self.size):
            explained = information * shrink * gain[i] * self.pull.data[i]
            self.tail_variances.data[self.slots.data[i]] *= max(1.0 - explained, 1e-6)
            gain[i] *= damping
        self._follow_moments()

    def _aim_tail(self) -> float:
        """Set the tail's undamped gains and its directions, and return its part of uᵀPu."""
        features, gain, direction, total = self.features, self.gain.data, self.direction.data, 0.0
        for i in range(self.n_block, self.size):
            slot = self.slots.data[i]
            pivot = features.pivot(slot)
            offset = self.values.data[i] - pivot if features.has_varied(slot) else 0.0
            self.pull.data[i] = offset  # kept for the update of its variance
            direction[i] = offset / features.spread(slot)
            gain[i] = self.tail_variances.data[slot] * features.rarity(slot) * direction[i]
            # The intercept makes up for the step at the pivot.
            direction[0] -= pivot * direction[i]
            gain[0] -= pivot * gain[i]
            self.leverage += offset * direction[i]
            total += offset * gain[i]
        return total

    def _follow_moments(self) -> cython.void:
        moments, share = self.moments.data, 1.0 / min(self.features.rows, WINDOW)
        values, pull = self.values.data, self.pull.data
        for i in range(1, self.n_block):
            mean, variance = moments[2 * i], moments[2 * i + 1]
            step = values[i] - mean
            variance = max(variance + share * ((1.0 - share) * step * step - variance), 1e-140)
            moments[2 * i], moments[2 * i + 1] = mean + share * step, variance
            pull[i] = (1.0 - share) * step / variance

    def get_state(self) -> dict:
        return {
            "features": self.features.get_state(),
            "covariance": self.covariance.get_state(),
            "block": self.slots.dump(self.n_block),
            "moments": self.moments.dump(self.n_block),
            "tail_variances": self.tail_variances.dump(self.features.n_slots),
            "totals": [self.rows, float(self.information)],
        }

    def set_state(self, state: dict, n_slots: Py_ssize_t) -> None:
        self.grow(n_slots)
        self.features.set_state(state["features"])
        block: Any = state["block"]
        self.n_block = check_count("the block's size", len(block), 1, self.max_block)
        self.slots.load(block, self.n_block, n_slots)
        if block[0] != 0 or len(set(block)) < len(block):
            raise ValueError("the stored block repeats a feature")
        for position in range(self.n_block):
            self.positions.data[self.slots.data[position]] = position
        self.covariance.set_state(state["covariance"], self.n_block)
        self.moments.load(state["moments"], self.n_block)
        self.tail_variances.load(state["tail_variances"], n_slots)
        self.rows, self.information = state["totals"]
