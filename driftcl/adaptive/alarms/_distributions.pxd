cimport cython

from driftcl.adaptive._standard cimport StandardRow
from driftcl.adaptive.alarms._gauges cimport Gauges
from driftcl.adaptive.inputs._design cimport Design
from driftcl.core._vectors cimport Indices, Table

cdef enum:
    CENTRE, SPREAD, GAPS

@cython.final
cdef class InputWatch:
    cdef readonly Gauges gauges
    cdef readonly double evidence
    cdef readonly Table surges
    cdef Indices is_clock
    cdef void take(self, StandardRow row, Design design) noexcept
    cdef void close(self, StandardRow row, double rows) noexcept
    cdef bint is_calm(self, Py_ssize_t position) noexcept
    cdef void rebase(self, Py_ssize_t position, double factor) noexcept
