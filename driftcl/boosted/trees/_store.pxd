cimport cython

from driftcl.boosted.trees._bins cimport N_BINS, Bins
from driftcl.boosted.trees._buffers cimport Bytes, Masks
from driftcl.boosted.trees._ring cimport Votes
from driftcl.boosted.trees._tree cimport Point, Tree
from driftcl.core._vectors cimport Indices, Random, Table

@cython.final
cdef class Store:
    cdef readonly Py_ssize_t size, room, n_columns, n_outputs, n_trees
    cdef readonly Bins bins
    cdef readonly Indices is_category, varies
    cdef readonly Table values, targets, weights, bases, sums
    cdef readonly Bytes binned, leaves, assigned
    cdef Table _cut_at
    cdef double _rows_put
    cpdef void extend(self, Py_ssize_t n_rows, Py_ssize_t most)
    cpdef void put(self, Py_ssize_t row, Point point, Votes votes, Table base, double target,
                   double weight) noexcept
    cpdef void copy(self, Py_ssize_t source, Py_ssize_t row) noexcept
    cpdef void renew_bins(self, Random random)
    cdef void _bin(self, Py_ssize_t column) noexcept
    cpdef void assign(self, Tree tree, Masks sides) noexcept
    cpdef void replace(self, Py_ssize_t place, Tree old, Tree new) noexcept
