cimport cython

from driftcl.serving._packed cimport Layout

@cython.final
@cython.no_gc
cdef class WaitingRow:
    cdef Layout layout
    cdef bytes packed
    cdef long long number
    cdef tuple forecast
    cdef long long size(self)

@cython.final
cdef class WaitingRows:
    cdef readonly long long limit, size
    cdef readonly object rows
    cdef readonly dict past
    cdef object _past_order
    cdef void add(self, str key, WaitingRow row)
    cdef bint is_overfull(self) except -1
    cdef void remove(self, str key)
    cdef void remember(self, str key, object note)
