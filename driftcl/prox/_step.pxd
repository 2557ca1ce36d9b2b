cimport cython

from driftcl.core._losses cimport Loss
from driftcl.core._rows cimport Reader
from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class Example:
    cdef Table values
    cdef Indices slots
    cdef Py_ssize_t size
    cdef bint dense
    cdef double squared_norm, target, weight
    cdef void take(self, Reader reader, double intercept)
    cdef Example copy(self)
    cdef double dot(self, double* weights) noexcept
    cdef void add_to(self, double* weights, double factor) noexcept

@cython.final
cdef class Correction:
    cdef Table values
    cdef Indices touched
    cdef Py_ssize_t n_touched, n_slots
    cdef double scale, squared_norm
    cdef double dot(self, Example example) noexcept
    cdef void add(self, Example example, double factor) noexcept
    cdef void clear(self) noexcept
    cdef void settle(self) noexcept

@cython.final
cdef class Rates:
    cdef Loss loss
    cdef double eta, gamma, past_share, l2, lambda_unit
    cdef double move(self, Example example, double margin, double rate) noexcept

@cython.final
cdef class Track:
    cdef Table centre
    cdef Correction current, past
    cdef Py_ssize_t n_slots
    cdef public double constant, past_constant, score
    cpdef void grow(self, Py_ssize_t n_slots)
    cdef double _correct(self, Correction correction, Example example, double shared,
                         double constant, Rates rates) noexcept
    cdef void step(self, Example now, double shared, double own, Example replayed,
                   Rates rates) noexcept
