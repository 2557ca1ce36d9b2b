cimport cython

from driftcl.adaptive._standard cimport StandardRow
from driftcl.core._vectors cimport Table

@cython.final
cdef class Case:
    cdef readonly Py_ssize_t n_rows
    cdef public double evidence
    cdef Table _values, _residuals
    cdef void add(self, StandardRow row, double* residuals) noexcept
