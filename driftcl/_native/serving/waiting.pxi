cimport cython

import collections

import numpy as np

MAX_WAITING_BYTES = 2**30
cdef Py_ssize_t MIN_FINISHED_IDS = 1000


@cython.final
cdef class WaitingRows:
    """Rows by id, oldest first. `finished` has a code for each of the latest ids that are done.

    A row is its layout, its bytes, the number of rows predicted before it, and its forecast.
    `size` is in bytes, apart from what every row costs.
    """

    cdef readonly object limit, rows
    cdef readonly long long size
    cdef readonly dict finished
    cdef object _finished_order, _max_finished

    def __init__(self, limit):
        self.limit, self.rows = limit, collections.OrderedDict()
        self._max_finished = max(limit, MIN_FINISHED_IDS)
        self.set_finished({})

    cpdef add(self, str key, tuple row):
        self.size += _row_size(row) - (_row_size(self.rows[key]) if key in self.rows else 0)
        self.rows[key] = row

    cdef bint is_overfull(self):
        return len(self.rows) > self.limit or self.size > MAX_WAITING_BYTES

    cdef str oldest(self):
        return next(iter(self.rows))

    cdef finish(self, str key, code):
        """Remember the id, and let its row go if there is one."""
        if key in self.rows:
            self.size -= _row_size(self.rows.pop(key))
        n_before = len(self.finished)
        self.finished[key] = code
        if len(self.finished) > n_before:
            self._finished_order.append(key)
        while len(self.finished) > self._max_finished:
            del self.finished[self._finished_order.popleft()]

    cpdef set_finished(self, dict codes):
        self.finished, self._finished_order = codes, collections.deque(codes)


cdef long long _row_size(tuple row):
    layout, packed, _, forecast = row
    return len((<RowLayout?>layout).code) + len(packed) + 32 * len(forecast)  # 32 for a float


def row_columns(list rows):
    """The layouts' codes, the bytes, the forecasts, and four arrays of integers.

    Those are each row's layout, its size, its number and its forecast's size.
    """
    cdef dict indices = {}
    cdef list parts = [], forecasts = []
    cdef tuple row
    cdef Py_ssize_t i, index = 0, n = len(rows)
    cdef bytearray integers = bytearray(4 * n * sizeof(long long))
    cdef long long* cells = <long long*><char*>integers
    layout = None
    for i, row in enumerate(rows):
        if row[0] is not layout:
            layout = row[0]
            index = indices.setdefault((<RowLayout?>layout).code, len(indices))
        cells[i], cells[n + i], cells[2 * n + i] = index, len(row[1]), row[2]
        cells[3 * n + i] = len(row[3])
        parts.append(row[1])
        forecasts.extend(row[3])
    columns = np.frombuffer(integers, np.int64).reshape(4, n)
    return list(indices), b"".join(parts), np.fromiter(forecasts, np.float64), columns
