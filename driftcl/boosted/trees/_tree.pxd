cimport cython

from driftcl.boosted.trees._bins cimport MISSING
from driftcl.boosted.trees._buffers cimport Masks
from driftcl.core._vectors cimport Indices, Table

cdef enum:
    LEFT, RIGHT, COLUMN, DIVIDED

@cython.final
cdef class Point:
    cdef readonly Table values
    cdef readonly Masks bits
    cdef readonly Py_ssize_t size
    cpdef void put(self, Py_ssize_t column, double value, bint is_category) noexcept

@cython.final
cdef class Tree:
    cdef readonly Py_ssize_t n_splits, n_outputs
    cdef readonly Indices links
    cdef readonly Masks masks
    cdef readonly Table thresholds, values, weights
    cdef Py_ssize_t* _links
    cdef unsigned long long* _masks
    cdef double* _thresholds
    cpdef void split(self, Py_ssize_t leaf, Py_ssize_t column, double threshold,
                     unsigned long long mask) noexcept
    cdef Py_ssize_t root(self) noexcept
    cpdef Py_ssize_t column(self, Py_ssize_t split) noexcept
    cdef Py_ssize_t divided(self, Py_ssize_t split) noexcept
    cdef Py_ssize_t child(self, Py_ssize_t split, Py_ssize_t goes_right) noexcept
    cdef Py_ssize_t step(self, Py_ssize_t split, Point point) noexcept
