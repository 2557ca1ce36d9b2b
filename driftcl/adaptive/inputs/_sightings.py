"""A bounded memory of the levels that have been seen once, and have no slot yet."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, ulonglong

from driftcl.core._checks import check_count, checked_array

# 65,536 fingerprints of 32 bits: 256 KB. A level passes for another about once in 500 million.
BUCKETS = cython.declare(Py_ssize_t, 8192)
WAYS = cython.declare(Py_ssize_t, 8)

MASK = cython.declare(ulonglong, 0xFFFFFFFFFFFFFFFF)  # Python's integers do not wrap
SEED = cython.declare(ulonglong, 0xCBF29CE484222325)
MULTIPLIER = cython.declare(ulonglong, 0x9E3779B97F4A7C15)


class Sightings:
    """Fingerprints in buckets. Zero marks a free cell.

    A full bucket drops a cell that is as good as random. Dropping the oldest would shut out for
    ever the levels that come round in a cycle longer than the table.
    """

    def __init__(self) -> None:
        self.table = None  # type: Any
        self.turn = 0

    def recurs(self, feature: str, level: str) -> cython.bint:
        """Forget the level and return True if it is remembered. Else remember it."""
        if self.table is None:
            self._adopt(np.zeros(BUCKETS * WAYS, np.uint32))
        code: ulonglong = _hashed(_hashed(SEED, feature), level)
        fingerprint: cython.uint = (code & 0xFFFFFFFF) or 1
        first: Py_ssize_t = WAYS * ((code >> 32) % BUCKETS)
        self.turn = (self.turn + 1) % WAYS
        chosen: Py_ssize_t = first + self.turn
        for cell in range(first, first + WAYS):
            if self.cells[cell] == fingerprint:
                self.cells[cell] = 0
                return True
            if self.cells[cell] == 0:
                chosen = cell
        self.cells[chosen] = fingerprint
        return False

    def _adopt(self, table: Any) -> None:
        self.table = table
        self.cells = table

    def get_state(self) -> Any:
        return None if self.table is None else [self.table.copy(), self.turn]

    def set_state(self, state: Any) -> None:
        if state is not None:
            table, turn = state
            self._adopt(checked_array(table, (BUCKETS * WAYS,), np.uint32).copy())
            self.turn = check_count("the next cell to drop", turn, 0, WAYS - 1)


@cython.cfunc
def _hashed(code: ulonglong, text: str) -> ulonglong:
    """Fold a text into a hash that, unlike Python's own, is the same in every process."""
    for character in text:
        point: ulonglong = ord(character)
        code = ((code ^ point) * MULTIPLIER) & MASK
        code ^= code >> 32
    length: ulonglong = len(text)
    code = ((code ^ length) * MULTIPLIER) & MASK
    return code ^ (code >> 32)
