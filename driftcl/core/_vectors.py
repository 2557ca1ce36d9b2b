"""Growable arrays, vector arithmetic and random numbers for the kernels.

A `p_double` is a C pointer when compiled and a flat NumPy view when not. Both index alike.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double

from driftcl.core._checks import checked_array

COMPILED = cython.compiled


def dot(a: p_double, b: p_double, n: Py_ssize_t) -> float:
    if cython.compiled:
        total = 0.0
        for i in range(n):
            total += a[i] * b[i]
        return total
    else:
        return float(a[:n] @ b[:n])


def add_scaled(target: p_double, source: p_double, factor: float, n: Py_ssize_t) -> cython.void:
    if cython.compiled:
        for i in range(n):
            target[i] += factor * source[i]
    else:
        target[:n] += factor * source[:n]


def fill(target: p_double, value: float, n: Py_ssize_t) -> cython.void:
    if cython.compiled:
        for i in range(n):
            target[i] = value
    else:
        target[:n] = value


if cython.compiled:
    from cython.cimports.cpython.buffer import PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer


def address_of(array: Any) -> cython.p_void:
    """Where a contiguous array's cells are. A typed memory view would take ten times as long."""
    view = cython.declare(Py_buffer)  # type: ignore[name-defined]  # noqa: F821
    PyObject_GetBuffer(array, cython.address(view), PyBUF_WRITABLE)
    cells: cython.p_void = view.buf
    PyBuffer_Release(cython.address(view))
    return cells


class Table:
    """Rows of floats, stored one after another in `data`. New cells are zero.

    Growing moves the cells, so a pointer must not be kept across `reserve`, `widen` or `load`.
    """

    def __init__(self, rows: Py_ssize_t, width: Py_ssize_t = 1) -> None:
        self._adopt(np.zeros((max(rows, 1), width)))

    def _adopt(self, array: Any) -> cython.void:
        self.array = array
        self.capacity, self.width = array.shape
        if cython.compiled:
            self.data = cython.cast(p_double, address_of(array))
        else:
            self.data = array.reshape(-1)

    def row(self, index: Py_ssize_t) -> p_double:
        if cython.compiled:
            return self.data + index * self.width
        else:
            return self.data[index * self.width :]

    def reserve(self, rows: Py_ssize_t) -> cython.void:
        if rows > self.capacity:
            grown = np.zeros((max(rows, self.capacity + self.capacity // 2), self.width))
            grown[: self.capacity] = self.array
            self._adopt(grown)

    def widen(self, width: Py_ssize_t) -> None:
        if width > self.width:
            grown = np.zeros((self.capacity, width))
            grown[:, : self.width] = self.array
            self._adopt(grown)

    def dump(self, rows: Py_ssize_t) -> Any:
        return self.array[:rows].copy()

    def load(self, array: Any, rows: Py_ssize_t) -> None:
        checked_array(array, (rows, self.width))
        self.reserve(rows)
        self.array[:rows] = array


class Indices:
    """A growable list of positions in a `Table`."""

    def __init__(self, size: Py_ssize_t) -> None:
        self._adopt(np.zeros(max(size, 1), np.intp))

    def _adopt(self, array: Any) -> cython.void:
        self.array = array
        self.capacity = len(array)
        if cython.compiled:
            self.data = cython.cast(cython.pointer[Py_ssize_t], address_of(array))
        else:
            self.data = memoryview(array)  # yields Python integers

    def reserve(self, size: Py_ssize_t) -> cython.void:
        if size > self.capacity:
            grown = np.zeros(max(size, 2 * self.capacity), np.intp)
            grown[: self.capacity] = self.array
            self._adopt(grown)

    def dump(self, size: Py_ssize_t) -> Any:
        return self.array[:size].astype(np.int64)

    def load(self, array: Any, size: Py_ssize_t, bound: Py_ssize_t) -> None:
        checked_array(array, (size,), np.int64)
        if size and not 0 <= array.min() <= array.max() < bound:
            raise ValueError(f"a stored position is outside 0..{bound - 1}")
        self.reserve(size)
        self.array[:size] = array


class Random:
    """The SplitMix64 generator, whose whole state is one integer."""

    def __init__(self, seed: Any) -> None:
        self.state = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])

    def below(self, bound: Py_ssize_t) -> Py_ssize_t:
        """Draw from 0, 1, …, bound − 1."""
        # Python's integers do not wrap, hence the mask.
        mask: cython.ulonglong = 0xFFFFFFFFFFFFFFFF
        increment: cython.ulonglong = 0x9E3779B97F4A7C15
        first: cython.ulonglong = 0xBF58476D1CE4E5B9
        second: cython.ulonglong = 0x94D049BB133111EB
        self.state = (self.state + increment) & mask
        z: cython.ulonglong = self.state
        z = ((z ^ (z >> 30)) * first) & mask
        z = ((z ^ (z >> 27)) * second) & mask
        return (z ^ (z >> 31)) % cython.cast(cython.ulonglong, bound)
