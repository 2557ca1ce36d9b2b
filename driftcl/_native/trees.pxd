# What the boosted model uses of trees.pyx.

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint64_t

from driftcl._native.rows cimport Buffer, FeatureVector, Indices, Table, WeightedTarget


cpdef enum:
    N_BINS = 64  # so that a set of bins fits one machine word
    MISSING_BIN = 63


cdef struct Cell:
    double value
    uint64_t bit  # of its bin, for a category or a missing value; else zero


@cython.final
cdef class TreeRow:
    cdef readonly Py_ssize_t size
    cdef Buffer _buffer
    cdef Cell* cells

    cdef inline void put(self, Py_ssize_t column, double value, bint is_category) noexcept nogil:
        cdef uint64_t bit = 0
        if value != value:
            bit = 1ULL << <int>MISSING_BIN
        elif is_category:
            bit = 1ULL << <int>min(fabs(value), MISSING_BIN - 1.0)
        self.cells[column] = Cell(value, bit)


@cython.final
cdef class LeafOutputs:
    cdef readonly Indices leaves
    cdef readonly Table total, correction
    cdef public bint is_fixed


cdef class Forest:
    cdef public double slowdown
    cdef void predict(
        self, TreeRow row, FeatureVector x, bint delayed, LeafOutputs out
    ) noexcept nogil
    cdef int snapshot(self, double epoch) except -1
    cdef int update(
        self, TreeRow row, FeatureVector x, LeafOutputs latest, Table base, WeightedTarget y
    ) except -1
