cdef class Loss:
    cdef double value(self, double y, double margin) noexcept
    cdef double slope(self, double y, double margin) noexcept
    cdef double room(self, double y, double margin) noexcept

cdef double sigmoid(double margin) noexcept
