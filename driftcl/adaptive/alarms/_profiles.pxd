cimport cython

from driftcl.adaptive._standard cimport StandardRow
from driftcl.adaptive.alarms._gauges cimport Gauges
from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class Profiles:
    cdef readonly Gauges gauges
    cdef readonly double evidence
    cdef Table _counts
    cdef void take(self, StandardRow row, Indices is_clock, Py_ssize_t label, double rows) noexcept
    cdef void rebase(self, Py_ssize_t position, double factor) noexcept
