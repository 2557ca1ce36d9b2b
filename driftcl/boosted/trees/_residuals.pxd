cimport cython

from driftcl.adaptive.families._family cimport Family
from driftcl.boosted.trees._buffers cimport Slots
from driftcl.boosted.trees._store cimport Store
from driftcl.boosted.trees._tree cimport Tree
from driftcl.core._pointers cimport at
from driftcl.core._vectors cimport Random, Table, fill

@cython.final
cdef class Residuals:
    cdef readonly Py_ssize_t size, n_scores
    cdef readonly double ridge
    cdef readonly Slots rows
    cdef readonly Table weights, pairs, class_weights, signs
    cdef Table _chances, _margins, _ridges, _sums
    cdef double _class_ridge
    cpdef void take(self, Store store, Py_ssize_t start, Py_ssize_t size)
    cdef double _weigh_classes(self, Store store, double plain_total) noexcept
    cpdef void judge(self, Store store, Py_ssize_t place, Tree old, double times, Family family,
                     Random random)
    cdef void _choose_signs(self, Random random) noexcept
    cdef void _judge_classes(self, Store store, unsigned char* leaves, Tree old, double times,
                             Family family) noexcept
    cpdef void fill_leaves(self, Store store, Tree tree, double rate)
    cdef void _sum_pairs(self, Store store, Tree tree) noexcept
    cdef void _sum_classes(self, Store store, Tree tree) noexcept
