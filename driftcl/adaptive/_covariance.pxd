cimport cython

from driftcl.core._vectors cimport Table

@cython.final
cdef class Covariance:
    cdef Table columns, diagonal, projected, gain
    cdef readonly Py_ssize_t size
    cdef void append(self, double variance, double pivot)
    cdef double project(self, double* u) noexcept
    cdef void observe(self, double noise) noexcept
    cdef void loosen(self, Py_ssize_t position, double variance, double pivot) noexcept
