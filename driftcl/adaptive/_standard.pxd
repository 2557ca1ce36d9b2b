cimport cython

from driftcl.adaptive.inputs._design cimport Design
from driftcl.adaptive.inputs._moments cimport Moments
from driftcl.core._vectors cimport Table

@cython.final
cdef class StandardRow:
    cdef readonly Py_ssize_t size
    cdef readonly double square, n_gaps
    cdef readonly Table values, centres, factors
    cdef Moments moments
    cdef void grow(self, Py_ssize_t size)
    cdef void read(self, Design design) noexcept
    cdef bint is_stale(self, Py_ssize_t position) noexcept
    cdef void refresh(self, Py_ssize_t position) noexcept
