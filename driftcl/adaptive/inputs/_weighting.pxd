cimport cython

@cython.final
cdef class Weighting:
    cdef public double unit
    cdef double _mean, _rows, _unevenness
    cpdef double scaled(self, double weight) noexcept
    cpdef double relative(self, double scaled) noexcept
