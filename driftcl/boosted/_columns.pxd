cimport cython

from driftcl.adaptive.inputs._design cimport Design
from driftcl.adaptive.inputs._designer cimport Designer
from driftcl.boosted._pages cimport Pages
from driftcl.boosted.trees._bins cimport MISSING
from driftcl.boosted.trees._tree cimport Point
from driftcl.core._vectors cimport Indices, Table, dot

@cython.final
cdef class Columns:
    cdef readonly list opened, vacated
    cdef readonly Py_ssize_t size
    cdef readonly Indices founders
    cdef Pages _pages
    cdef object _reader
    cdef Designer _designer
    cdef Table _weights, _gains, _last_seen
    cdef Indices _places, _numbers, _kinds, _n_levels, _effects
    cdef Py_ssize_t _limit
    cdef double _rows
    cdef dict _index
    cpdef void resize(self, Py_ssize_t n_slots)
    cpdef void read(self, Design design, Point point) noexcept
    cpdef bint observe(self, Design design) except -1
    cdef void _note(self, Py_ssize_t column)
    cdef bint _is_ready(self, Py_ssize_t slot) noexcept
    cdef bint _seat(self, Py_ssize_t slot, Py_ssize_t owner) except -1
    cpdef Py_ssize_t number_in(self, Py_ssize_t column) noexcept
    cdef double _strength(self, Py_ssize_t slot) noexcept
    cdef Py_ssize_t _vacancy(self, double bar) noexcept
