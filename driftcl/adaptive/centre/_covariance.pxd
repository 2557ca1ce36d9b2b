cimport cython

from driftcl.core._hints cimport constant, p_apart, simd_void
from driftcl.core._vectors cimport Table, fill

@cython.final
cdef class Covariance:
    cdef Table columns, diagonal, _u, _projected, _turns, _weights
    cdef readonly Table gain
    cdef readonly Py_ssize_t size
    cpdef void append(self, double variance, double pivot)
    cdef double project(self, double* u) noexcept
    cdef void observe(self, double noise) noexcept
    cpdef void loosen(self, Py_ssize_t position, double variance, double pivot) noexcept
