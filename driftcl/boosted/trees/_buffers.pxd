cimport cython

cdef class Buffer:
    cdef readonly object array
    cdef readonly Py_ssize_t width
    cdef void _point(self)

@cython.final
cdef class Bytes(Buffer):
    cdef unsigned char* data
    cdef unsigned char* row(self, Py_ssize_t index) noexcept

@cython.final
cdef class Floats(Buffer):
    cdef float* data
    cdef float* row(self, Py_ssize_t index) noexcept

@cython.final
cdef class Slots(Buffer):
    cdef int* data
    cdef int* row(self, Py_ssize_t index) noexcept

@cython.final
cdef class Masks(Buffer):
    cdef unsigned long long* data
