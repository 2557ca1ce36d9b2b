cimport cython

from driftcl.core._vectors cimport Table, fill

@cython.final
cdef class Offsets:
    cdef readonly Table scores
    cdef Table _sums
    cdef double _weight, _square
    cdef void begin(self, Py_ssize_t n_classes)
    cdef void add(self, Py_ssize_t label, double* chances, double weight, Py_ssize_t n_classes) noexcept
    cdef double _scatter(self, double* sums) noexcept
    cdef void move(self, Py_ssize_t n_classes) noexcept
