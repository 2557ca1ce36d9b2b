cimport cython

from driftcl.adaptive._covariance cimport Covariance
from driftcl.adaptive._features cimport Features
from driftcl.core._rows cimport Reader
from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class Geometry:
    cdef readonly Features features
    cdef readonly Covariance covariance
    cdef readonly Indices slots
    cdef readonly Table values
    cdef readonly Py_ssize_t size, n_block
    cdef readonly double information
    cdef list widened
    cdef Indices positions, stamps, last_slots
    cdef Table moments, tail_variances, gain, direction, pull, last_values
    cdef Py_ssize_t max_block, stamp, last_size
    cdef double prior, leverage, rows
    cdef void grow(self, Py_ssize_t n_slots)
    cdef void observe(self, Reader reader, bint admits)
    cdef double _prior(self, Py_ssize_t n_values) noexcept
    cdef void _admit(self, Py_ssize_t slot, double prior)
    cdef void arrange(self, Reader reader)
    cdef bint repeats(self)
    cdef void _place(self, Py_ssize_t slot, double value) noexcept
    cdef void aim(self, double information, double curvature) noexcept
    cdef double _aim_tail(self) noexcept
    cdef void _follow_moments(self) noexcept
