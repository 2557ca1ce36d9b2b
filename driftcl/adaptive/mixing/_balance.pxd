cimport cython

cdef double HORIZON

@cython.final
cdef class Balance:
    cdef readonly double shift
    cdef double _owed, _rows
    cpdef void learn(self, double error, double weight, double pace) noexcept
