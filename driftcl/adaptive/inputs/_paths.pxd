from driftcl.core._vectors cimport Indices

cdef class Node:
    cdef readonly tuple path
    cdef readonly object kind, name
    cdef readonly dict members
    cdef readonly list when_missing
    cdef Indices cells
    cdef Py_ssize_t slot
    cdef bint is_declared

cdef class Arrival:
    cdef readonly tuple path
    cdef readonly object kind, level, value
    cdef bint is_declared
