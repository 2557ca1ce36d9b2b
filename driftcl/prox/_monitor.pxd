cimport cython

@cython.final
cdef class Level:
    cdef public double mean, count
    cdef void update(self, double value) noexcept

@cython.final
cdef class ChangeDetector:
    cdef Level usual
    cdef double excess
    cdef object custom
    cdef bint binary
    cdef bint detects(self, double loss)
