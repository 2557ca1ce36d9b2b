cimport cython

from driftcl.core._pointers cimport at
from driftcl.core._vectors cimport Table

cdef enum:
    RISE, FALL, MEAN, AGE, LAST, BET, TEMPER, BAND, VARIANCE, DISPERSION, LAGGED, HISTORY
    NEW_VARIANCE, NEW_DISPERSION, NEW_LAGGED, NEW_HISTORY, FIELDS

@cython.final
cdef class Gauges:
    cdef readonly Py_ssize_t n_groups, size
    cdef readonly Table sums, squares, records
    cdef bint _is_centred
    cpdef void resize(self, Py_ssize_t n_groups, Py_ssize_t size)
    cdef double close(self, Py_ssize_t group, Py_ssize_t index, double rows, double rise_slack,
                      double fall_slack, double least_variance) noexcept
    cdef bint is_idle(self, Py_ssize_t group, Py_ssize_t index) noexcept
    cdef void wake(self, Py_ssize_t group, Py_ssize_t index, double blocks) noexcept
    cdef double variance_at(self, Py_ssize_t group, Py_ssize_t index) noexcept
    cdef void _commit(self, double* record) noexcept
    cdef double evidence_at(self, Py_ssize_t group, Py_ssize_t index) noexcept
    cdef void rescale(self, Py_ssize_t group, Py_ssize_t index, double factor) noexcept
    cdef void restart_at(self, Py_ssize_t group, Py_ssize_t index, bint is_habit) noexcept
    cpdef void restart(self, double least, bint is_habit)
