cimport cython

from driftcl.adaptive.inputs._design cimport Design
from driftcl.core._vectors cimport Indices

cdef Py_ssize_t BLANK

@cython.final
cdef class Met:
    cdef readonly Py_ssize_t size
    cdef readonly Indices slots
    cdef Indices _cells
    cdef Py_ssize_t _cell_of(self, Py_ssize_t slot) noexcept
    cpdef Py_ssize_t find(self, Py_ssize_t slot) noexcept
    cdef bint find_all(self, Design design, Py_ssize_t* rows) noexcept
    cpdef Py_ssize_t add(self, Py_ssize_t slot) except -1
    cdef void _index(self)
