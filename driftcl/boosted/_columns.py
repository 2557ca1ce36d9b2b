"""What the trees see of a row: a column for each number, category and part of the calendar."""

from __future__ import annotations

import math
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t

from driftcl.adaptive.inputs._description import SlotKind
from driftcl.adaptive.inputs._design import Design
from driftcl.adaptive.inputs._designer import Designer
from driftcl.boosted._pages import Pages
from driftcl.boosted.trees._tree import Point
from driftcl.core._checks import check_count, checked_array
from driftcl.core._vectors import Indices, Table

if not cython.compiled:
    from driftcl.boosted.trees._bins import MISSING
    from driftcl.core._vectors import dot

NAN = cython.declare(cython.double, math.nan)
# The kinds of column.
NUMBER = cython.declare(Py_ssize_t, 0)  # also a flag, a word or a tag
CATEGORY = cython.declare(Py_ssize_t, 1)
CALENDAR = cython.declare(Py_ssize_t, 2)  # a category whose levels are in order
EFFECT = cython.declare(Py_ssize_t, 3)  # the centre's weight for a level, if levels outnumber bins
TAGS = cython.declare(Py_ssize_t, 4)  # taken for a category until it showed two levels at once
PAGE = cython.declare(Py_ssize_t, 5)  # more of a category's levels
# A slot's `place` is one of these, or `FIRST_COLUMN` plus its column.
UNSEEN = cython.declare(Py_ssize_t, 0)
WAITING = cython.declare(Py_ssize_t, 1)
LEFT_OUT = cython.declare(Py_ssize_t, 2)
FIRST_COLUMN = cython.declare(Py_ssize_t, 3)

FEWEST_SIGHTINGS = cython.declare(cython.double, 8.0)  # of a number, before it gets a column
# Once all columns are taken, one may change hands every so many rows: to a number whose linear
# effect has so many times the variance, or if it has had no value for so many rows.
CONTEST_EVERY = cython.declare(cython.longlong, 16)
LEAD = cython.declare(cython.double, 4.0)
IDLE_ROWS = cython.declare(cython.double, 8192.0)
# Only numbers can lose their columns, so the other kinds may take no more than this share.
MOST_FIXED = 0.75


class Columns:
    """`weights` are the linear centre's, and `gains` are what each column has gained in trees.

    Each column was opened for one slot, its `founder`. The owner passes `opened` on to its forests,
    as (column, whether it is a category, its value in past rows), and clears it. So too with
    `vacated`: the (column, bin) of each level that has lost its bin.
    """

    def __init__(
        self, reader: Any, designer: Designer, weights: Table, gains: Table, limit: Py_ssize_t
    ) -> None:
        self._reader, self._designer, self._limit = reader, designer, limit
        self._weights, self._gains = weights, gains
        self.size, self._rows = 0, 0.0
        self.opened, self._index = [], {}  # type: list[tuple], dict[tuple, int]
        self._pages, self.vacated = Pages(), []  # type: Pages, list[tuple]
        self._places, self._numbers = Indices(1), Indices(1)  # of each slot
        self.founders, self._kinds = Indices(limit), Indices(limit)
        self._n_levels, self._last_seen = Indices(limit), Table(limit)
        self._effects = Indices(limit)  # a category's column of effects, plus one

    def resize(self, n_slots: Py_ssize_t) -> cython.void:
        self._places.reserve(n_slots)
        self._numbers.reserve(n_slots)
        self._pages.resize(n_slots)

    def number_in(self, column: Py_ssize_t) -> Py_ssize_t:
        """The slot of the number that a column holds, or zero."""
        return self.founders.data[column] if self._kinds.data[column] == NUMBER else 0

    def read(self, design: Design, point: Point) -> cython.void:
        kinds, slots, values = self._kinds.data, design.slots.data, design.values.data
        for column in range(self.size):
            point.put(column, 0.0 if kinds[column] == NUMBER else NAN, False)
        for i in range(1, design.size):
            column = self._places.data[slots[i]] - FIRST_COLUMN
            if column < 0:
                continue
            is_given = i >= design.n_block or design.given.data[i] != 0
            number: float = self._numbers.data[slots[i]]
            if kinds[column] == NUMBER:
                point.put(column, values[i] if is_given else NAN, False)
            # Of two tags the later counts, in whichever order they come.
            elif is_given and values[i] == 1 and not number < point.values.data[column]:
                point.put(column, number, kinds[column] == CATEGORY)
                if self._effects.data[column]:
                    effect = self._weights.row(slots[i])[0]
                    point.put(self._effects.data[column] - 1, effect, False)
                if number == MISSING:
                    self._pages.read(slots[i], point)

    def observe(self, design: Design) -> cython.bint:
        """Take in a row that is being learnt. Return whether it now reads differently."""
        self._rows += 1.0
        is_contest = cython.cast(cython.longlong, self._rows) % CONTEST_EVERY == 0
        newcomers: Any = None
        challenger: Py_ssize_t = 0
        strongest, is_seated = 0.0, False
        for i in range(1, design.size):
            slot = design.slots.data[i]
            if design.values.data[i] == 0 or (i < design.n_block and not design.given.data[i]):
                continue
            place = self._places.data[slot]
            if place >= FIRST_COLUMN:
                self._note(place - FIRST_COLUMN)
                if self._numbers.data[slot] == MISSING and not self._pages.note(slot, self._rows):
                    is_seated |= self._seat(slot, place - FIRST_COLUMN)
            elif place == UNSEEN or (self.size < self._limit and self._is_ready(slot)):
                newcomers = newcomers or []
                newcomers.append(slot)
            elif is_contest and self._is_ready(slot):
                strength = self._strength(slot)
                if strength > strongest or (strength == strongest and slot < challenger):
                    challenger, strongest = slot, strength
        if newcomers is not None:
            for slot in sorted(newcomers):
                self._place(slot)
        if challenger:
            self._admit_number(challenger, self._vacancy(strongest / LEAD))
        return newcomers is not None or challenger != 0 or is_seated

    def _note(self, column: Py_ssize_t) -> cython.void:
        if self._kinds.data[column] == CATEGORY and self._last_seen.data[column] == self._rows:
            self._kinds.data[column] = TAGS
            self._places.array[self._places.array == FIRST_COLUMN + column] = WAITING
        self._last_seen.data[column] = self._rows

    def _is_ready(self, slot: Py_ssize_t) -> cython.bint:
        """Whether a slot is a number that waits for a column, and has come often enough."""
        features = self._designer.features
        if self._places.data[slot] != WAITING:
            return False
        if self._designer.is_wide():
            return features.is_frequent(slot)
        return features.rows >= FEWEST_SIGHTINGS * features.gap(slot)

    def _seat(self, slot: Py_ssize_t, owner: Py_ssize_t) -> cython.bint:
        """Find a bin in a page for a late level, if it has earned one."""
        features, pages = self._designer.features, self._pages
        if self._kinds.data[owner] != CATEGORY or features.rows < FEWEST_SIGHTINGS * features.gap(
            slot
        ):
            return False
        can_grow = not pages.is_full() and self.size < self._limit and self._may_fix()
        seat = pages.vacancy(owner, 0.0 if can_grow else self._rows - IDLE_ROWS)
        if seat < 0 and can_grow:
            seat = pages.add(owner, self.size)
            self._open(self.size, PAGE, slot, NAN)
        if seat >= 0:
            self.vacated += pages.give(seat, slot, self._rows)
        return seat >= 0

    def _may_fix(self) -> bool:
        return len(self._index) + self._pages.size < MOST_FIXED * self._limit

    def _strength(self, slot: Py_ssize_t) -> float:
        """The variance of a slot's linear effect."""
        features, weights = self._designer.features, self._weights.row(slot)
        square = dot(weights, weights, self._weights.width)
        return square * features.spread(slot) / features.gap(slot)

    def _vacancy(self, bar: float) -> Py_ssize_t:
        """A free column, else the weakest number's if under the bar and little used, or −1."""
        if self.size < self._limit:
            return self.size
        gains, mean_gain = self._gains.data, 0.0
        n_known = min(self.size, self._gains.capacity)
        for column in range(n_known):
            mean_gain += gains[column] / self.size
        weakest: Py_ssize_t = -1
        for column in range(self.size):
            if self._kinds.data[column] != NUMBER or (
                column < n_known and gains[column] > mean_gain
            ):
                continue
            is_idle = self._rows - self._last_seen.data[column] > IDLE_ROWS
            strength = 0.0 if is_idle else self._strength(self.founders.data[column])
            if strength < bar:
                weakest, bar = column, strength
        return weakest

    def _place(self, slot: Py_ssize_t) -> None:
        about = self._reader.describe(slot)
        column: Py_ssize_t = -1
        if about.kind is SlotKind.CELL:
            if about.part != "week_hour":  # trees can make that of the hour and the weekday
                column = self._find(CALENDAR, slot)
                self._numbers.data[slot] = about.number
        elif about.kind is SlotKind.LEVEL:
            column = self._find(CATEGORY, slot)
            if column >= 0 and self._kinds.data[column] == CATEGORY:
                self._add_level(column, slot)
        if about.kind in (SlotKind.NUMBER, SlotKind.FLAG) or (
            column >= 0 and self._kinds.data[column] == TAGS
        ):
            self._places.data[slot] = WAITING
            if self.size < self._limit and self._is_ready(slot):
                self._admit_number(slot, self.size)
        elif column >= 0:
            self._places.data[slot] = FIRST_COLUMN + column
            self._note(column)
        else:
            self._places.data[slot] = LEFT_OUT

    def _add_level(self, column: Py_ssize_t, slot: Py_ssize_t) -> None:
        self._numbers.data[slot] = min(self._n_levels.data[column], MISSING)
        self._n_levels.data[column] += 1
        if self._n_levels.data[column] == MISSING + 1:
            self._effects.data[column] = 1 + self._find(EFFECT, slot)

    def _key(self, kind: Py_ssize_t, slot: Py_ssize_t) -> tuple:
        about = self._reader.describe(slot)
        return about.path, about.part, kind == EFFECT

    def _find(self, kind: Py_ssize_t, slot: Py_ssize_t) -> Py_ssize_t:
        """The column that a level or a cell shares with its like, or −1 if there is no room."""
        key = self._key(kind, slot)
        if key not in self._index:
            column = self._vacancy(math.inf) if self._may_fix() else -1
            if column < 0:
                return column
            self._open(column, kind, slot, NAN)
            self._index[key] = column
        return self._index[key]

    def _admit_number(self, slot: Py_ssize_t, column: Py_ssize_t) -> None:
        if column >= 0:
            features = self._designer.features
            is_sparse = features.gap(slot) > 2 and not features.is_reading(slot)
            self._open(column, NUMBER, slot, 0.0 if is_sparse else NAN)
            self._places.data[slot], self._last_seen.data[column] = (
                FIRST_COLUMN + column,
                self._rows,
            )

    def _open(self, column: Py_ssize_t, kind: Py_ssize_t, slot: Py_ssize_t, past: float) -> None:
        if column < self.size:
            self._places.data[self.founders.data[column]] = WAITING
        self.size = max(self.size, column + 1)
        self._kinds.data[column], self.founders.data[column] = kind, slot
        self._last_seen.data[column] = 0.0
        self.opened.append((column, kind in (CATEGORY, TAGS, PAGE), past))

    def get_state(self, n_slots: Py_ssize_t) -> dict:
        tables = (self.founders, self._kinds, self._n_levels, self._effects)
        return {
            "slots": [self._places.dump(n_slots), self._numbers.dump(n_slots)],
            "columns": [table.dump(self.size) for table in tables],
            "seen": [self._rows, self._last_seen.dump(self.size)],
            "pages": self._pages.get_state(),
        }

    def set_state(self, state: Any, n_slots: Py_ssize_t) -> None:
        """Fill a new one, which leaves every column in `opened`."""
        founders, kinds, n_levels, effects = state["columns"]
        size = len(checked_array(founders, (None,), np.int64))
        check_count("the number of columns", size, 0, self._limit)
        self.founders.load(founders, size, n_slots)
        self._kinds.load(kinds, size, PAGE + 1)
        self._n_levels.load(n_levels, size, n_slots)
        self._effects.load(effects, size, size + 1)
        for column, (kind, slot) in enumerate(zip(kinds.tolist(), founders.tolist(), strict=True)):
            self._open(column, kind, check_count("a column's feature", slot), NAN)
            if kind not in (NUMBER, PAGE):
                self._index[self._key(kind, slot)] = column
        self._places.load(state["slots"][0], n_slots, FIRST_COLUMN + size)
        self._numbers.load(state["slots"][1], n_slots, MISSING + 1)
        self._rows = state["seen"][0]
        self._last_seen.load(state["seen"][1], size)
        self._pages.set_state(state["pages"], size, n_slots)
