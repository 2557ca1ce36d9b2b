cimport cython

from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class Features:
    cdef Table records
    cdef Indices readings
    cdef Py_ssize_t n_slots, n_readings
    cdef double rows, young_square
    cdef void grow(self, Py_ssize_t n_slots)
    cdef double observe(self, Py_ssize_t slot, double value)
    cdef void _begin(self, double* record, double value) noexcept
    cdef void _set_fence(self, double* record) noexcept
    cdef bint _review(self, Py_ssize_t slot)
    cdef bint _is_steady(self, double* record) noexcept
    cdef double fenced(self, Py_ssize_t slot, double value) noexcept
    cdef bint is_reading(self, Py_ssize_t slot) noexcept
    cdef bint has_varied(self, Py_ssize_t slot) noexcept
    cdef bint is_frequent(self, Py_ssize_t slot) noexcept
    cdef double usual(self, Py_ssize_t slot) noexcept
    cdef double pivot(self, Py_ssize_t slot) noexcept
    cdef double spread(self, Py_ssize_t slot) noexcept
    cdef double _likely_square(self, double* record, double square) noexcept
    cdef double rarity(self, Py_ssize_t slot) noexcept
