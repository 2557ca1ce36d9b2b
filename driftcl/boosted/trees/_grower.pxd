cimport cython

from driftcl.boosted.trees._bins cimport MISSING, N_BINS
from driftcl.boosted.trees._buffers cimport Floats, Masks, Slots
from driftcl.boosted.trees._histogram cimport build, subtract
from driftcl.boosted.trees._sample cimport Sample
from driftcl.boosted.trees._splitter cimport Split, Splitter
from driftcl.boosted.trees._store cimport Store
from driftcl.boosted.trees._tree cimport Tree
from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class Grower:
    cdef readonly double least_rows, least_gain
    cdef readonly Py_ssize_t max_leaves, n_columns
    cdef readonly Indices columns
    cdef readonly Masks sides
    cdef readonly Table gains
    cdef Splitter _splitter
    cdef list _leaves
    cdef Floats _histograms
    cdef Slots _rows, _spare
    cpdef Tree grow(self, Store store, Sample sample, Indices columns, Py_ssize_t n_columns,
                    double ridge)
    cdef void _sum(self, Store store, Sample sample, Split leaf) noexcept
    cdef void _search(self, Store store, Split leaf) noexcept
    cdef void _divide(self, Store store, Sample sample, Split left, Split right,
                      Py_ssize_t histogram) noexcept
    cdef Py_ssize_t _partition(self, unsigned char* bins, Split leaf) noexcept
