"""Tables of narrow types. As in `Table`, `data` is a C pointer when compiled, and else a view."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t

if cython.compiled:
    from cython.cimports.driftcl.core._vectors import address_of


class Buffer:
    def __init__(self, rows: Py_ssize_t, width: Py_ssize_t, dtype: Any) -> None:
        self.array: Any = np.zeros((max(rows, 1), width), dtype)
        self.width = width
        self._point()

    def _point(self) -> cython.void:
        """Set `data`."""

    def fit(self, rows: Py_ssize_t, width: Py_ssize_t) -> None:
        """Have at least this shape. Cells keep their row and column, but pointers go stale."""
        old = self.array
        if rows > len(old) or width > self.width:
            self.array = np.zeros((max(rows, len(old)), max(width, self.width)), old.dtype)
            self.array[: len(old), : self.width] = old
            self.width = self.array.shape[1]
            self._point()


class Bytes(Buffer):
    def __init__(self, rows: Py_ssize_t, width: Py_ssize_t = 1) -> None:
        Buffer.__init__(self, rows, width, np.uint8)

    def _point(self) -> cython.void:
        if cython.compiled:
            self.data = cython.cast(cython.p_uchar, address_of(self.array))
        else:
            self.data = memoryview(self.array.reshape(-1))  # yields Python integers

    def row(self, index: Py_ssize_t) -> cython.p_uchar:
        if cython.compiled:
            return self.data + index * self.width
        else:
            return self.data[index * self.width :]


class Floats(Buffer):
    def __init__(self, rows: Py_ssize_t, width: Py_ssize_t = 1) -> None:
        Buffer.__init__(self, rows, width, np.float32)

    def _point(self) -> cython.void:
        if cython.compiled:
            self.data = cython.cast(cython.p_float, address_of(self.array))
        else:
            self.data = memoryview(self.array.reshape(-1))

    def row(self, index: Py_ssize_t) -> cython.p_float:
        if cython.compiled:
            return self.data + index * self.width
        else:
            return self.data[index * self.width :]


class Slots(Buffer):
    def __init__(self, rows: Py_ssize_t, width: Py_ssize_t = 1) -> None:
        Buffer.__init__(self, rows, width, np.intc)

    def _point(self) -> cython.void:
        if cython.compiled:
            self.data = cython.cast(cython.p_int, address_of(self.array))
        else:
            self.data = memoryview(self.array.reshape(-1))

    def row(self, index: Py_ssize_t) -> cython.p_int:
        if cython.compiled:
            return self.data + index * self.width
        else:
            return self.data[index * self.width :]


class Masks(Buffer):
    """Sets of bins, with a bit for each."""

    def __init__(self, rows: Py_ssize_t) -> None:
        Buffer.__init__(self, rows, 1, np.uint64)

    def _point(self) -> cython.void:
        if cython.compiled:
            self.data = cython.cast(cython.p_ulonglong, address_of(self.array))
        else:
            self.data = memoryview(self.array.reshape(-1))
