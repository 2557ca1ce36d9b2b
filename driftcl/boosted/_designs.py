"""The stored rows as the linear centre reads them.

The trees correct the centre, and the centre moves. So its margins on the stored rows are worked out
again, a few rows at a time. A row that is not kept here keeps the margins that it last had.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t

from driftcl.adaptive.inputs._design import Design
from driftcl.boosted._tails import Tails
from driftcl.boosted.trees._buffers import Slots
from driftcl.core._checks import check_count, checked_array
from driftcl.core._vectors import Indices, Table

if not cython.compiled:
    from driftcl.core._gather import sum_rows

WIDEST = cython.declare(Py_ssize_t, 160)  # non-zero values in a row that is kept


class Designs:
    """Each row has `sizes[row]` of `slots` and `values`. It is not kept if that is zero."""

    def __init__(self, tails: Tails) -> None:
        self._tails, self._acted_on = tails, Table(WIDEST)
        self.slots, self.values, self.sizes = Slots(1), Table(1), Indices(1)
        self._wide_slots, self._last = Indices(WIDEST), 0

    def fit(self, n_rows: Py_ssize_t, width: Py_ssize_t) -> cython.void:
        if n_rows > self.values.capacity or width > self.values.width:
            self.values.widen(width)
            self.values.reserve(n_rows)
            self.slots.fit(self.values.capacity, self.values.width)
            self.sizes.reserve(self.values.capacity)

    def put(self, row: Py_ssize_t, design: Design | None) -> cython.void:
        self.sizes.data[row] = 0
        if design is None:
            return
        n: Py_ssize_t = 0
        for i in range(design.size):
            if design.values.data[i] != 0:
                n += 1
        if n > WIDEST:
            return
        if n > self.values.width:
            self.fit(1, n)
        slots, values = self.slots.row(row), self.values.row(row)
        n = 0
        for i in range(design.size):
            slot, value = design.slots.data[i], design.values.data[i]
            if value == 0:
                continue
            k = n
            while k and slots[k - 1] > slot:  # in order, so that the order of keys cannot matter
                slots[k], values[k] = slots[k - 1], values[k - 1]
                k -= 1
            slots[k], values[k], n = slot, value, n + 1
        self.sizes.data[row] = n

    def copy(self, source: Py_ssize_t, row: Py_ssize_t) -> cython.void:
        self.sizes.data[row] = self.sizes.data[source]
        for i in range(self.sizes.data[row]):
            self.slots.row(row)[i] = self.slots.row(source)[i]
            self.values.row(row)[i] = self.values.row(source)[i]

    def overwrite(self, slot: Py_ssize_t, value: float) -> None:
        """Give a feature this value in every row that has it."""
        self.values.array[self.slots.array == slot] = value

    def refresh(
        self, weights: Table, margins: Table, n_rows: Py_ssize_t, n: Py_ssize_t
    ) -> cython.void:
        """Write the margins of the next n rows, going round the first `n_rows`."""
        for _ in range(n):
            self._last = self._last + 1 if self._last + 1 < n_rows else 0
            self.refresh_row(weights, margins, self._last)

    def refresh_row(self, weights: Table, margins: Table, row: Py_ssize_t) -> cython.void:
        slots, width, size = self._wide_slots.data, weights.width, self.sizes.data[row]
        narrow_slots, values = self.slots.row(row), self.values.row(row)
        for i in range(size):
            slots[i] = narrow_slots[i]
        if self._tails.is_active:
            for i in range(size):
                self._acted_on.data[i] = values[i] - self._tails.taken_back(slots[i], values[i])
            values = self._acted_on.data
        if size:
            sum_rows(margins.row(row), width, weights.data, width, slots, values, size)

    def _in_use(self, n_rows: Py_ssize_t) -> Any:
        return np.arange(self.values.width) < self.sizes.array[:n_rows, None]

    def entries(self, n_rows: Py_ssize_t) -> list:
        """The slots and the values of these first rows, one row after another."""
        in_use = self._in_use(n_rows)
        return [self.slots.array[:n_rows][in_use], self.values.array[:n_rows][in_use]]

    def get_state(self, n_rows: Py_ssize_t) -> list:
        return [self.sizes.dump(n_rows), *self.entries(n_rows), self._last]

    def set_state(self, state: Any, n_rows: Py_ssize_t, n_slots: Py_ssize_t) -> None:
        sizes, slots, values, last = state
        self.sizes.load(sizes, n_rows, WIDEST + 1)
        checked_array(slots, (int(sizes.sum()),), np.intc)
        checked_array(values, slots.shape)
        if len(slots) and not 0 <= slots.min() <= slots.max() < n_slots:
            raise ValueError("a stored row has a feature that the model does not know")
        self.fit(n_rows, sizes.max(initial=1))
        in_use = self._in_use(n_rows)
        self.slots.array[:n_rows][in_use], self.values.array[:n_rows][in_use] = slots, values
        self._last = check_count("the row refreshed last", last, 0, 2**30)
