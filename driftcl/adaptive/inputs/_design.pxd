cimport cython

from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class Design:
    cdef readonly Indices slots
    cdef readonly Table values, given
    cdef public Py_ssize_t size, n_block
    cpdef void reserve(self, Py_ssize_t size)
    cdef bint equals(self, Design other) noexcept

@cython.final
cdef class Direction:
    cdef readonly Table steps
    cdef public double leverage, rate, tail_leverage, tail_shift
