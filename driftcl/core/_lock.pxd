cimport cython

@cython.final
cdef class Lock:
    cdef object real
    cdef unsigned long owner
    cdef Py_ssize_t depth, waiting
    cdef bint holds_real
    cdef int acquire(self) except -1
    cdef int release(self) except -1
