"""Find the slots of all a row's names at once, among very many names.

A large dict waits for memory three times in each look-up, and for one look-up after another. Here
each stage is done for the whole row before the next, so that the waits overlap.
"""

from __future__ import annotations

import cython
from cython import Py_ssize_t, size_t

if cython.compiled:
    from cython.cimports.driftcl.core._vectors import Indices
else:
    from driftcl.core._vectors import Indices

SCATTER = cython.declare(size_t, 2654435761)  # 2³² over the golden ratio


class NameIndex:
    """A hash table of the plain strings and integers in `slot_of`, which it follows as that grows.

    `names` has the name of each slot. A cell is a hash and a slot, and slot 0 marks it empty.
    """

    def __init__(self, names: list, slot_of: dict) -> None:
        self._names, self._slot_of = names, slot_of
        self._n_indexed = 1
        self._cells, self._mask = Indices(2), 0
        self._found = Indices(16)  # scratch: a hash and a slot for each key

    def _home(self, code: Py_ssize_t) -> Py_ssize_t:
        return (cython.cast(size_t, code) * SCATTER >> 8) & self._mask

    def _cell_of(self, code: Py_ssize_t) -> Py_ssize_t:
        cells, cell = self._cells.data, self._home(code)
        while cells[2 * cell + 1] and cells[2 * cell] != code:
            cell = (cell + 1) & self._mask
        return 2 * cell

    def _put(self, code: Py_ssize_t, slot: Py_ssize_t) -> cython.void:
        cell = self._cell_of(code)
        self._cells.data[cell], self._cells.data[cell + 1] = code, slot

    def _catch_up(self) -> cython.void:
        n_slots: Py_ssize_t = len(self._names)
        if 2 * n_slots > self._mask:
            old: Indices = self._cells
            while 2 * n_slots > self._mask:
                self._mask = 2 * self._mask + 1
            self._cells = Indices(2 * self._mask + 2)
            for cell in range(0, old.capacity, 2):
                if old.data[cell + 1]:
                    self._put(old.data[cell], old.data[cell + 1])
        for slot in range(self._n_indexed, n_slots):
            name = self._names[slot]
            if (type(name) is str or type(name) is int) and self._slot_of.get(name) == slot:
                self._put(hash(name), slot)
        self._n_indexed = n_slots

    def find(self, keys: list, known_keys: list, known_slots: Indices) -> cython.void:
        """Copy each key that it finds to its place in `known_keys`, with its slot beside it."""
        if self._n_indexed < len(self._names):
            self._catch_up()
        n: Py_ssize_t = min(len(keys), len(known_keys), known_slots.capacity)
        if 2 * n > self._found.capacity:
            self._found.reserve(2 * n)
        found, cells = self._found.data, self._cells.data
        for i in range(n):
            key = keys[i]
            found[2 * i] = hash(key) if type(key) is str or type(key) is int else -1
        for i in range(n):
            found[2 * i + 1] = cells[2 * self._home(found[2 * i]) + 1]
        for i in range(n):
            if found[2 * i + 1]:
                found[2 * i + 1] = cells[self._cell_of(found[2 * i]) + 1]
        names: list = [self._names[found[2 * i + 1]] for i in range(n)]
        for i in range(n):
            key = keys[i]
            if found[2 * i + 1] and (key is names[i] or key == names[i]):
                known_slots.data[i] = found[2 * i + 1]
                known_keys[i] = key
