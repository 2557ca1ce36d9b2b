cimport cython

from driftcl.boosted.trees._bins cimport MISSING, N_BINS
from driftcl.boosted.trees._buffers cimport Floats
from driftcl.core._pointers cimport floats_at
from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class Split:
    cdef public double residual, curvature, gain, left_residual, left_curvature
    cdef public Py_ssize_t column, last_left, histogram, start, stop
    cdef public unsigned long long right

@cython.final
cdef class Splitter:
    cdef public double ridge, least_curvature
    cdef Indices _order
    cdef Table _keys
    cdef Floats _sums
    cpdef void try_numbers(self, Floats histograms, Py_ssize_t position, Py_ssize_t column,
                           Py_ssize_t n_bins, Split best) noexcept
    cdef void _scan(self, float* cells, Py_ssize_t column, Py_ssize_t n_bins, bint gaps_go_left,
                    Split best) noexcept
    cpdef void try_levels(self, Floats histograms, Py_ssize_t position, Py_ssize_t column,
                          Split best) noexcept
