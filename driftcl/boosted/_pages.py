"""Bins for the levels that a category's own column has no room for.

A column has 63 bins. A later level gets one in a further column, a *page*, once it has come often
enough, so that one-off levels and ids take none. When no page can be added, it takes the bin of a
level that has stopped coming.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.boosted.trees._tree import Point
from driftcl.core._checks import check_count
from driftcl.core._vectors import Indices, Table

if not cython.compiled:
    from driftcl.boosted.trees._bins import MISSING

    MOST_PAGES = 16  # for all categories together. Each takes 0.2 MB.


class Pages:
    """Seat s is bin `s % 63` of page `s // 63`. A page is one of `columns`, and has an owner."""

    def __init__(self) -> None:
        self.size, self.columns, self._owners = 0, Indices(MOST_PAGES), Indices(MOST_PAGES)
        self._holders, self._last_seen = Indices(MOST_PAGES * MISSING), Table(MOST_PAGES * MISSING)
        self._seats = Indices(1)  # of each slot, plus one

    def resize(self, n_slots: Py_ssize_t) -> cython.void:
        self._seats.reserve(n_slots)

    def read(self, slot: Py_ssize_t, point: Point) -> cython.void:
        seat = self._seats.data[slot] - 1
        if seat >= 0:
            point.put(self.columns.data[seat // MISSING], seat % MISSING, True)

    def note(self, slot: Py_ssize_t, now: float) -> cython.bint:
        """Record that a level has come, and return whether it has a seat."""
        seat = self._seats.data[slot] - 1
        if seat >= 0:
            self._last_seen.data[seat] = now
        return seat >= 0

    def vacancy(self, owner: Py_ssize_t, before: float) -> Py_ssize_t:
        """The owner's seat that has been idle longest, if since `before`, or −1."""
        found: Py_ssize_t = -1
        for page in range(self.size):
            if self._owners.data[page] == owner:
                for seat in range(page * MISSING, (page + 1) * MISSING):
                    if not self._holders.data[seat]:
                        return seat
                    if self._last_seen.data[seat] < before:
                        found, before = seat, self._last_seen.data[seat]
        return found

    def is_full(self) -> cython.bint:
        return self.size == MOST_PAGES

    def add(self, owner: Py_ssize_t, column: Py_ssize_t) -> Py_ssize_t:
        """Add a page, and return its first seat."""
        self.columns.data[self.size], self._owners.data[self.size] = column, owner
        self.size += 1
        return (self.size - 1) * MISSING

    def give(self, seat: Py_ssize_t, slot: Py_ssize_t, now: float) -> list:
        """Seat a level. Return the (column, bin) that stored rows must forget, if there is one."""
        former = self._holders.data[seat]
        self._seats.data[former], self._seats.data[slot] = 0, seat + 1
        self._holders.data[seat], self._last_seen.data[seat] = slot, now
        return [(self.columns.data[seat // MISSING], seat % MISSING)] if former else []

    def get_state(self) -> list:
        n_seats = self.size * MISSING
        pages = self.columns.dump(self.size), self._owners.dump(self.size)
        return [self.size, *pages, self._holders.dump(n_seats), self._last_seen.dump(n_seats)]

    def set_state(self, state: Any, n_columns: Py_ssize_t, n_slots: Py_ssize_t) -> None:
        size, columns, owners, holders, last_seen = state
        self.size = check_count("the number of pages", size, 0, MOST_PAGES)
        self.columns.load(columns, self.size, n_columns)
        self._owners.load(owners, self.size, n_columns)
        self._holders.load(holders, self.size * MISSING, n_slots)
        self._last_seen.load(last_seen, self.size * MISSING)
        self.resize(n_slots)
        for seat, slot in enumerate(holders.tolist()):
            self._seats.data[slot] = seat + 1 if slot else 0
