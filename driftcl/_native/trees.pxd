# What the boosted model uses of trees.pyx.

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from driftcl._native.rows cimport Buffer, FeatureVector, Indices, Table, WeightedTarget


cpdef enum:
    N_BINS = 64  # so that a set of bins fits one machine word
    MISSING_BIN = 63


# A value in the form that one comparison tests, whatever its kind: see `Step`. The first key is for
# nodes that send missing values left, and the second for those that send them right.
cdef struct Cell:
    uint64_t mask
    uint64_t[2] keys
    double value


cdef inline uint64_t ordered_bits(double value) noexcept nogil:
    """A whole number that sorts as the values do. Both zeros get the same."""
    cdef uint64_t bits, top = 1ULL << 63
    memcpy(&bits, &value, sizeof(double))
    return -bits if bits & top else bits | top


@cython.final
cdef class TreeRow:
    cdef readonly Py_ssize_t size
    cdef Buffer _buffer
    cdef Cell* cells

    cdef inline void put(self, Py_ssize_t column, double value, bint is_category) noexcept nogil:
        cdef Cell* cell = self.cells + column
        cell.value = value
        if value != value:
            cell.mask, cell.keys[0], cell.keys[1] = 0, 0, 1
        elif is_category:
            cell.mask = 1ULL << <int>min(fabs(value), MISSING_BIN - 1.0)
            cell.keys[0] = cell.keys[1] = 1
        else:
            cell.mask = ~0ULL
            cell.keys[0] = cell.keys[1] = ordered_bits(value)


@cython.final
cdef class LeafOutputs:
    cdef readonly Indices leaves
    cdef readonly Table total, correction
    cdef public bint is_fixed
    cdef Indices serials, _places
    cdef bint is_same_row

    cpdef void reuse(self, LeafOutputs other) noexcept nogil


cdef class Forest:
    cdef public double slowdown
    cdef public Py_ssize_t rows_each
    cdef void predict(
        self, TreeRow row, FeatureVector x, bint delayed, LeafOutputs out
    ) noexcept nogil
    cdef int snapshot(self, double epoch) except -1
    cdef int update(
        self, TreeRow row, FeatureVector x, LeafOutputs found, Table base, WeightedTarget y
    ) except -1
