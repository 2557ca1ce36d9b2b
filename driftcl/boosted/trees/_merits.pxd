cimport cython

from driftcl.boosted.trees._store cimport Store
from driftcl.boosted.trees._tree cimport Tree
from driftcl.core._vectors cimport Indices, Random, Table

@cython.final
cdef class Merits:
    cdef readonly Table gains
    cdef readonly Indices chosen
    cdef Table _keys
    cpdef Py_ssize_t choose(self, Store store, double share, Random random) noexcept
    cpdef void credit(self, Py_ssize_t n_chosen, Tree tree, Table gains) noexcept
