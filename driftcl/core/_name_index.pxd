cimport cython

from driftcl.core._vectors cimport Indices

@cython.final
cdef class NameIndex:
    cdef list _names
    cdef dict _slot_of
    cdef Py_ssize_t _n_indexed, _mask
    cdef Indices _cells, _found
    cdef inline Py_ssize_t _home(self, Py_ssize_t code) noexcept
    cdef inline Py_ssize_t _cell_of(self, Py_ssize_t code) noexcept
    cdef inline void _put(self, Py_ssize_t code, Py_ssize_t slot) noexcept
    cdef void _catch_up(self)
    cpdef void find(self, list keys, list known_keys, Indices known_slots)
