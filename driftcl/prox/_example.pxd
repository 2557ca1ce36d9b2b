cimport cython

from driftcl.core._hints cimport p_apart, simd_void
from driftcl.core._rows cimport Reader
from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class Example:
    cdef Table values
    cdef Indices slots
    cdef Py_ssize_t size
    cdef bint dense
    cdef double squared_norm, target, weight, first, second
    cdef void take(self, Reader reader, double intercept)
    cdef void aim(self, double target, double weight) noexcept
    cdef Example copy(self)
    cdef void dot_both(self, double* first, double* second) noexcept
    cdef void add_to(self, double* weights, double factor) noexcept
