cimport cython

from driftcl.adaptive._standard cimport StandardRow
from driftcl.adaptive.alarms._case cimport Case
from driftcl.adaptive.alarms._gauges cimport Gauges
from driftcl.core._vectors cimport Table, dot

@cython.final
cdef class Watch:
    cdef readonly Py_ssize_t n_outputs, size
    cdef readonly Table weights
    cdef readonly Gauges effects, noise
    cdef readonly double rows, age, pending, unit, evidence
    cdef public double generation
    cdef public Case case
    cdef bint _is_quantity
    cdef double _size, _square
    cpdef void resize(self, Py_ssize_t n_outputs, Py_ssize_t size)
    cdef void correct(self, StandardRow row, double* residuals) noexcept
    cdef void measure(self, double residual, double credence, double least) noexcept
    cdef inline bint _is_spiky(self) noexcept
    cdef void take(self, StandardRow row, double* errors, double* units) noexcept
    cpdef void close(self, Table surges, double bend)
    cdef void relax(self, double share) noexcept
    cdef void rebase(self, Py_ssize_t position, double shift, double factor) noexcept
    cpdef void restart(self, bint is_habit)
