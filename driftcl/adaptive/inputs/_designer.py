"""Turn the reader's row into a `Design`: fence it, fill its gaps, and lay it out."""

from __future__ import annotations

import math
from typing import Any

import cython
from cython import Py_ssize_t
from cython.cimports.libc.math import sqrt

from driftcl.adaptive.inputs._codes import Codes
from driftcl.adaptive.inputs._design import Design
from driftcl.adaptive.inputs._features import Features
from driftcl.adaptive.inputs._moments import Moments
from driftcl.adaptive.inputs._reader import RawReader
from driftcl.core._checks import check_count
from driftcl.core._vectors import Indices, Table

if not cython.compiled:
    from driftcl.core._hints import status

# With more features than this the stream is wide, and each must prove frequent to join the block.
FEW_FEATURES = cython.declare(Py_ssize_t, 256)
FIRST_COME = cython.declare(Py_ssize_t, 64)  # until then, this many join on arrival
GROWN = 3.0  # a mean square is reported when it has grown this much
# One value reports growth at once, before the variance has followed, by this share of its square.
SUDDEN_SHARE = cython.declare(cython.double, 0.01)
# A code is at least this share of the usual value away from it. A rate that creeps from 4.86 to
# 4.97 is far beyond its narrow range, but is no code.
CODES_DISTANCE = cython.declare(cython.double, 0.5)
LEAST_CREDENCE = cython.declare(cython.double, 1e-12)  # weights are divided by


class Designer:
    """`block` lists the block's slots, and `positions` gives each slot's place there, or 0."""

    def __init__(self, reader: RawReader, notices: Any, max_dense: Py_ssize_t) -> None:
        self._reader, self._max_block = reader, max_dense + 1
        self.features, self.moments, self.codes = Features(), Moments(), Codes(reader, notices)
        self.block, self.positions, self.n_block = Indices(1), Indices(1), 1
        self.rescalings = []  # type: list[tuple[int, float]]
        self.spreads = Table(1)  # of each position, as last reported
        self.had_outlier = False
        self._stamps, self._stamp = Indices(1), 0  # scratch: marks the readings that a row has
        self._left = Indices(1)  # scratch: the entries that need a closer look
        self._grow()

    def _grow(self) -> cython.void:
        self.features.grow(self._reader.n_slots)
        self.positions.reserve(self._reader.n_slots)
        self._stamps.reserve(self._reader.n_slots)

    def survey(self) -> None:
        """Record a row's values before any is learnt, to know their scales from the start."""
        self.features.rows += 1.0
        for i in range(self._reader.size):
            slot, value = self._reader.slots.data[i], self._reader.values.data[i]
            if self.features.observe(slot, value) < 0:
                self.features.observe_outlier(slot, value, True)

    def end_survey(self) -> None:
        for slot in range(1, self.features.n_slots):
            self.features.review(slot)

    def observe(self, is_trusted: cython.bint) -> float:
        """Record the row that is about to be learnt, and return the share of its weight to give it.

        Outliers that are trusted widen their fences at once. A feature whose scale has changed is
        left in `rescalings` with the old scale over the new, or with infinity if it has shrunk.
        """
        reader, features, credence = self._reader, self.features, 1.0
        if features.n_slots < reader.n_slots:
            self._grow()
        features.rows += 1.0
        self.had_outlier = False
        if reader.size >= self._left.capacity:
            self._left.reserve(reader.size + 1)
        slots, values, left = reader.slots.data, reader.values.data, self._left.data
        n_left = features.observe_usual(slots, values, reader.size, left)
        if n_left == 0 and features.n_slots == self.n_block:  # and there is no tail to consider
            return credence
        left[n_left] = -1
        n_done: Py_ssize_t = 0
        for i in range(reader.size):
            slot = slots[i]
            if i == left[n_done]:
                n_done += 1
                change = features.observe(slot, values[i])
                if change < 0:
                    credence = min(credence, self._observe_outlier(slot, values[i], is_trusted))
                elif change > 1:
                    self._refine(slot)
            is_in_tail = self.positions.data[slot] == 0
            if is_in_tail and self.n_block < self._max_block and abs(values[i]) > 0:
                self._consider(slot)
        return credence

    def _observe_outlier(self, slot: Py_ssize_t, value: float, is_trusted: cython.bint) -> float:
        features = self.features
        span, excess = features.span(slot), abs(value - features.fenced(slot, value))
        is_measured = features.is_measured(slot, excess)
        flag: Py_ssize_t = self.codes.flag(slot, value)
        usual = features.usual(slot)
        is_far = is_measured and abs(value - usual) > CODES_DISTANCE * abs(usual)
        if flag < 0 and is_far and self.codes.consider(slot, float(value), float(span)):
            flag = self.codes.flag(slot, value)
            self._grow()
        if flag >= 0:
            features.observe(slot, float("nan"))
            if flag:
                features.observe(flag, 1.0)
                if not self.positions.data[flag] and self.n_block < self._max_block:
                    self._consider(flag)
            return 1.0
        self.had_outlier = True
        change = features.observe_outlier(slot, value, is_trusted)
        if change == 0:
            # A fenced value is wrong either way, and it has great leverage (Mallows 1975).
            share = span / (span + excess) if is_measured else 1.0
            return max(share * share, LEAST_CREDENCE)
        if change > 1:
            self._refine(slot)
        elif change < 1 and not self.positions.data[slot]:  # `follow` sees to the block
            self.rescalings.append((slot, change))
        return 1.0

    def _refine(self, slot: Py_ssize_t) -> cython.void:
        self.rescalings.append((slot, math.inf))
        if self.positions.data[slot]:
            self._restart(slot)

    def _restart(self, slot: Py_ssize_t) -> cython.void:
        position, spread = self.positions.data[slot], self.features.spread(slot)
        self.moments.restart(position, self.features.usual(slot), spread)
        self.spreads.reserve(position + 1)
        self.spreads.data[position] = spread

    def follow(self, design: Design) -> status:
        """Take in the design of the row just observed, and note whose spread has grown.

        That may be all at once, or so slowly that no fence is ever passed, as with a clock.
        """
        self.moments.follow(design)
        u, spreads = design.values.data, self.spreads.data
        means, variances = self.moments.means, self.moments.variances
        for i in range(1, design.n_block):
            spread = max(variances[i], SUDDEN_SHARE * (u[i] - means[i]) * (u[i] - means[i]))
            if spread > GROWN * spreads[i]:
                self.rescalings.append((design.slots.data[i], sqrt(spreads[i] / spread)))
                spreads[i] = spread

    def _consider(self, slot: Py_ssize_t) -> cython.void:
        """Let a feature of the tail join the block, if it has earned that."""
        features = self.features
        has_room = self.n_block <= FIRST_COME and not self.is_wide()
        if not (features.is_frequent(slot) or has_room) or self._reader.is_minor(slot):
            return
        if features.has_varied(slot):
            self.block.reserve(self.n_block + 1)
            self.block.data[self.n_block] = slot
            self.positions.data[slot] = self.n_block
            self._restart(slot)
            self.n_block += 1

    def is_wide(self) -> cython.bint:
        return self._reader.n_slots - self._reader.n_minor > FEW_FEATURES

    def arrange(self, own: Moments, design: Design) -> status:
        """Lay out the reader's row. Gaps take their usual values from `own` if it has them."""
        reader, features = self._reader, self.features
        self._clear(design, 2 * reader.size + features.n_readings)  # each value may be a code
        u, positions = design.values.data, self.positions.data
        slots, values = reader.slots.data, reader.values.data
        if features.are_inside(slots, values, reader.size):
            for i in range(reader.size):
                if positions[slots[i]]:
                    u[positions[slots[i]]] = values[i]
                else:
                    self._place(design, slots[i], values[i])
        else:
            for i in range(reader.size):
                if values[i] != values[i]:
                    self._fill(design, own, slots[i])
                elif features.fenced(slots[i], values[i]) != values[i]:
                    self._place_outlier(design, own, slots[i], values[i])
                else:
                    self._place(design, slots[i], values[i])
        if features.n_readings:
            # A reading that is left out is missing, not zero.
            self._stamp += 1
            for i in range(reader.size):
                self._stamps.data[reader.slots.data[i]] = self._stamp
            for i in range(features.n_readings):
                if self._stamps.data[features.readings.data[i]] != self._stamp:
                    self._fill(design, own, features.readings.data[i])

    def arrange_again(
        self, slots: Indices, values: Table, size: Py_ssize_t, design: Design
    ) -> cython.void:
        """Lay out the entries of an earlier design, for the block as it is now."""
        self._clear(design, size)
        for i in range(size):
            self._place(design, slots.data[i], values.data[i])

    def _clear(self, design: Design, n_entries: Py_ssize_t) -> status:
        if self.n_block + n_entries > design.values.capacity:
            design.reserve(self.n_block + n_entries)
        slots, u, given = design.slots.data, design.values.data, design.given.data
        block = self.block.data
        for i in range(1, self.n_block):
            slots[i], u[i], given[i] = block[i], 0.0, 1.0
        design.size = design.n_block = self.n_block

    def _place(self, design: Design, slot: Py_ssize_t, value: float) -> cython.void:
        if self.positions.data[slot]:
            design.values.data[self.positions.data[slot]] = value
        elif value != 0:
            design.slots.data[design.size], design.values.data[design.size] = slot, value
            design.size += 1

    def _place_outlier(
        self, design: Design, own: Moments, slot: Py_ssize_t, value: float
    ) -> cython.void:
        flag: Py_ssize_t = self.codes.flag(slot, value)
        if flag < 0:
            self._place(design, slot, self.features.fenced(slot, value))
            return
        self._fill(design, own, slot)
        if flag:
            self._place(design, flag, 1.0)

    def _fill(self, design: Design, own: Moments, slot: Py_ssize_t) -> cython.void:
        position = self.positions.data[slot]
        if position:
            design.given.data[position] = 0.0
        if 0 < position < own.size and own.counts[position] > 0:
            self._place(design, slot, own.usual[position])
        elif position and not self.features.is_reading(slot):
            self._place(design, slot, self.moments.usual[position])
        else:
            self._place(design, slot, self.features.usual(slot))

    def get_state(self) -> dict:
        return {
            "features": self.features.get_state(),
            "block": self.block.dump(self.n_block),
            "moments": self.moments.get_state(),
            "spreads": self.spreads.dump(self.n_block),
            "codes": self.codes.get_state(),
        }

    def set_state(self, state: dict) -> None:
        self._grow()
        n_slots, block = self._reader.n_slots, state["block"]
        self.features.set_state(state["features"])
        self.n_block = check_count("the block's size", len(block), 1, self._max_block)
        self.block.load(block, self.n_block, n_slots)
        if block[0] != 0 or len(set(block)) < len(block):
            raise ValueError("the stored block repeats a feature")
        for position in range(self.n_block):
            self.positions.data[self.block.data[position]] = position
        self.moments.set_state(state["moments"], self.n_block)
        check_count("the number of stored moments", self.moments.size, self.n_block)
        self.spreads.load(state["spreads"], self.n_block)
        self.codes.set_state(state["codes"], n_slots)
