cimport cython

@cython.final
cdef class Weighting:
    cdef public double unit
    cdef readonly double unevenness
    cdef double _mean, _rows
    cpdef double scaled(self, double weight) noexcept
    cpdef double relative(self, double scaled) noexcept
