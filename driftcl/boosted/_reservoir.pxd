cimport cython

from driftcl.boosted.trees._store cimport Store
from driftcl.core._vectors cimport Random, Table

@cython.final
cdef class Reservoir:
    cdef Store _store
    cdef Random _random
    cdef Table _seen, _held
    cdef Py_ssize_t _n_classes
    cpdef void add(self, Py_ssize_t label) noexcept
    cpdef Py_ssize_t offer(self, Py_ssize_t label) noexcept
    cdef Py_ssize_t _any_of(self, Py_ssize_t label) noexcept
    cpdef void weigh(self, Table weights) noexcept
