cimport cython

cdef double REACH

@cython.final
cdef class Guard:
    cdef readonly double arrears
    cdef double _rows, _largest, _typical
    cdef list _suspects
    cpdef void prime(self, double largest) noexcept
    cpdef double credence(self, double target, double forecast) except -1
    cdef double _doubt(self, double error, double limit) except -1
