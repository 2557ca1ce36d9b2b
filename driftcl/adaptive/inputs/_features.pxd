cimport cython

from driftcl.core._hints cimport constant
from driftcl.core._pointers cimport at
from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class TailEntry:
    cdef readonly double offset, pivot, spread, rarity, gap

@cython.final
cdef class Features:
    cdef readonly Table records
    cdef readonly Indices readings
    cdef readonly Py_ssize_t n_slots, n_readings
    cdef public double rows
    cdef double young_square
    cpdef void grow(self, Py_ssize_t n_slots)
    cdef Py_ssize_t observe_usual(self, Py_ssize_t* slots, double* values, Py_ssize_t n,
                                  Py_ssize_t* left) noexcept
    cpdef double observe(self, Py_ssize_t slot, double value) except? -1.0
    cpdef double observe_outlier(self, Py_ssize_t slot, double value, bint is_trusted) except? -1.0
    cdef inline double _accept(self, Py_ssize_t slot, double value, bint is_pressed) except? -1.0
    cdef void _begin(self, double* record, double value) noexcept
    cdef void _set_fence(self, double* record) noexcept
    cpdef bint review(self, Py_ssize_t slot) except -1
    cdef bint _narrow(self, double* record) noexcept
    cdef void _mark_reading(self, Py_ssize_t slot, bint is_reading)
    cdef bint _is_steady(self, double* record) noexcept
    cdef bint are_inside(self, Py_ssize_t* slots, double* values, Py_ssize_t n) noexcept
    cpdef double fenced(self, Py_ssize_t slot, double value) noexcept
    cpdef double span(self, Py_ssize_t slot) noexcept
    cpdef bint is_reading(self, Py_ssize_t slot) noexcept
    cpdef bint is_measured(self, Py_ssize_t slot, double excess) noexcept
    cdef bint has_varied(self, Py_ssize_t slot) noexcept
    cdef bint is_frequent(self, Py_ssize_t slot) noexcept
    cpdef double usual(self, Py_ssize_t slot) noexcept
    cpdef double pivot(self, Py_ssize_t slot) noexcept
    cpdef double spread(self, Py_ssize_t slot) noexcept
    cdef void describe(self, Py_ssize_t slot, double value, TailEntry entry) noexcept
    cdef double gap(self, Py_ssize_t slot) noexcept
    cdef double rarity(self, Py_ssize_t slot) noexcept
    cdef double _likely_square(self, double* record, double square) noexcept
