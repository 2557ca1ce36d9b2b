cimport cython

from driftcl.boosted.trees._bins cimport MISSING
from driftcl.boosted.trees._tree cimport Point
from driftcl.core._vectors cimport Indices, Table

cdef enum:
    MOST_PAGES = 16

@cython.final
cdef class Pages:
    cdef readonly Py_ssize_t size
    cdef readonly Indices columns
    cdef Indices _owners, _holders, _seats
    cdef Table _last_seen
    cpdef void resize(self, Py_ssize_t n_slots)
    cpdef void read(self, Py_ssize_t slot, Point point) noexcept
    cpdef bint note(self, Py_ssize_t slot, double now) noexcept
    cpdef Py_ssize_t vacancy(self, Py_ssize_t owner, double before) noexcept
    cpdef bint is_full(self) noexcept
