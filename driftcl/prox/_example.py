"""A row as the proximal learners keep it, and its products with their weights."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_double

from driftcl.core._checks import check_count

if cython.compiled:
    from cython.cimports.driftcl.core._rows import Reader
    from cython.cimports.driftcl.core._vectors import Indices, Table, fill
else:
    from driftcl.core._hints import p_apart, simd_void
    from driftcl.core._rows import Reader
    from driftcl.core._vectors import Indices, Table, fill


class Example:
    """A row with its target: laid out by slot if it is `dense`, and else as its non-zeros.

    Either way the intercept's value comes first.
    """

    def __init__(self, size: Py_ssize_t = 0) -> None:
        self.values = Table(size)
        self.slots = Indices(1)
        self.size = size
        self.dense = False
        self.squared_norm = 0.0
        self.target = 0.0
        self.weight = 0.0
        self.first = self.second = 0.0

    def take(self, reader: Reader, intercept: float) -> cython.void:
        """Copy the row just read. A missing value counts as zero."""
        if 2 * reader.size + 2 > self.values.capacity or reader.size >= self.slots.capacity:
            self.values.reserve(2 * reader.size + 2)
            self.slots.reserve(reader.size + 1)
        slots, source, values = reader.slots.data, reader.values.data, self.values.data
        size = reader.size
        if cython.compiled and size + 1 == reader.n_slots:
            values[0] = intercept
            _take_in_order(self, values + 1, source, slots, size)
            if self.dense:
                self.size = size + 1
                return
        count: Py_ssize_t = 1
        for i in range(size):
            count += abs(source[i]) > 0
        self.dense = 2 * count >= reader.n_slots
        if self.dense:
            self.size = reader.n_slots
            if count < self.size:
                fill(values, 0.0, self.size)
            for i in range(size):
                if abs(source[i]) > 0:
                    values[slots[i]] = source[i]
        else:
            kept = self.slots.data
            kept[0], count = 0, 1
            for i in range(size):
                kept[count], values[count] = slots[i], source[i]
                count += abs(source[i]) > 0
            self.size = count
        values[0] = intercept

    def aim(self, target: float, weight: float) -> cython.void:
        """Make the row just taken one to learn."""
        self.target, self.weight = target, weight
        _dot_both(self, self.values.data, self.values.data, self.values.data, self.size)
        self.squared_norm = self.first

    def copy(self) -> Example:
        twin: Example = Example(self.size)
        for i in range(self.size):
            twin.values.data[i] = self.values.data[i]
        if not self.dense:
            twin.slots.reserve(self.size)
            for i in range(self.size):
                twin.slots.data[i] = self.slots.data[i]
        twin.dense, twin.squared_norm = self.dense, self.squared_norm
        twin.target, twin.weight = self.target, self.weight
        return twin

    def dot_both(self, first: p_double, second: p_double) -> cython.void:
        """Leave its products with two vectors of weights in `first` and `second`."""
        values, slots = self.values.data, self.slots.data
        if self.dense:
            _dot_both(self, first, second, values, self.size)
            return
        with_first = with_second = 0.0
        for i in range(self.size):
            with_first += first[slots[i]] * values[i]
            with_second += second[slots[i]] * values[i]
        self.first, self.second = float(with_first), float(with_second)

    def add_to(self, weights: p_double, factor: float) -> cython.void:
        values, slots = self.values.data, self.slots.data
        if self.dense:
            _add(weights, values, factor, self.size)
        else:
            for i in range(self.size):
                weights[slots[i]] += factor * values[i]

    def terms(self) -> list:
        """Its non-zeros, as (slot, value)."""
        values = self.values.array[: self.size, 0].tolist()
        slots = range(self.size) if self.dense else self.slots.dump(self.size).tolist()
        return [(slot, value) for slot, value in zip(slots, values, strict=True) if value]

    def get_state(self) -> list:
        slots = None if self.dense else self.slots.dump(self.size)
        return [slots, self.values.dump(self.size), self.squared_norm, self.target, self.weight]


def load_example(state: Any, n_slots: Py_ssize_t) -> Example:
    slots, values, squared_norm, target, weight = state
    example: Example = Example(check_count("a stored row's length", len(values), 1, n_slots))
    example.values.load(values, example.size)
    example.dense = slots is None
    if not example.dense:
        example.slots.load(slots, example.size, n_slots)
    example.squared_norm, example.target, example.weight = squared_norm, target, weight
    return example


@cython.cfunc
@cython.exceptval(check=False)
def _take_in_order(
    example: Example,
    values: p_apart,
    source: p_apart,
    slots: cython.pointer[Py_ssize_t],
    n: Py_ssize_t,
) -> simd_void:
    """The usual row takes one pass: it is `dense` if no value is misplaced, zero or missing."""
    n_faults: Py_ssize_t = 0
    for i in range(n):
        values[i] = source[i]
        n_faults += (slots[i] != i + 1) | (not abs(source[i]) > 0)
    example.dense = n_faults == 0


@cython.cfunc
@cython.exceptval(check=False)
def _dot_both(
    example: Example, first: p_double, second: p_double, values: p_double, n: Py_ssize_t
) -> simd_void:
    if cython.compiled:
        with_first = with_second = 0.0
        for i in range(n):
            with_first += first[i] * values[i]
            with_second += second[i] * values[i]
        example.first, example.second = with_first, with_second
    else:
        example.first, example.second = (
            float(first[:n] @ values[:n]),
            float(second[:n] @ values[:n]),
        )


@cython.cfunc
@cython.exceptval(check=False)
def _add(weights: p_apart, values: p_apart, factor: float, n: Py_ssize_t) -> simd_void:
    if cython.compiled:
        for i in range(n):
            weights[i] += factor * values[i]
    else:
        weights[:n] += factor * values[:n]
