cimport cython

from driftcl.core._vectors cimport Indices, Random, Table

cdef enum:
    N_BINS = 64
    MISSING = 63

@cython.final
cdef class Bins:
    cdef readonly Table edges
    cdef readonly Indices counts
    cdef Table _ordered
    cdef void cut(self, Py_ssize_t column, double* values, Py_ssize_t size, Random random)
    cdef void _place_edges(self, Py_ssize_t column, Py_ssize_t n) noexcept
    cpdef Py_ssize_t find(self, Py_ssize_t column, double value) noexcept
    cdef void find_all(self, Py_ssize_t column, double* values, Py_ssize_t n,
                       unsigned char* found) noexcept
