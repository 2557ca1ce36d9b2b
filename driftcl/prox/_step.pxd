cimport cython

from driftcl.core._losses cimport Loss
from driftcl.core._vectors cimport Indices, Table
from driftcl.prox._example cimport Example

@cython.final
cdef class Correction:
    cdef Table values
    cdef Indices touched
    cdef Py_ssize_t n_touched, n_slots
    cdef double scale, squared_norm
    cdef void add(self, Example example, double factor) noexcept
    cdef void touch(self, Indices slots, Py_ssize_t n_slots) noexcept
    cdef void clear(self) noexcept
    cdef void settle(self) noexcept

@cython.final
cdef class Rates:
    cdef Loss loss
    cdef double eta, gamma, past_share, l2, lambda_unit
    cdef double move(self, Example example, double margin, double rate) noexcept

cdef class Track:
    cdef Table centre
    cdef Correction current, past
    cdef Py_ssize_t n_slots
    cdef double shared, own
    cdef public double constant, past_constant, score
    cdef void grow(self, Py_ssize_t n_slots)
    cdef void read(self, Example example, Correction correction) noexcept
    @cython.final
    cdef void step(self, Example now, Example replayed, Rates rates) noexcept
    cdef double _correct(self, Correction correction, Example example, double shared, double own,
                         Rates rates) noexcept
    @cython.final
    cdef double _shrink(self, Correction correction, double squared_norm, Rates rates) noexcept
    cdef void _move_centre(self, Example now, double factor, Example replayed, double past_factor,
                           Rates rates) noexcept
    cdef void settle(self) noexcept
    cdef double shared_weight(self, Py_ssize_t slot) noexcept
