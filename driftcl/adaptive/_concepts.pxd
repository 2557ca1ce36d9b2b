cimport cython

from driftcl.adaptive._experts cimport Mixture
from driftcl.core._vectors cimport Table

@cython.final
cdef class Concepts:
    cdef Mixture mixture
    cdef Table records
    cdef Py_ssize_t capacity, leader
    cdef double evidence, rows, last_seeded
    cdef double learn(self, double rival, double weight) noexcept
    cdef double rate(self, double n_values) noexcept
    cdef Py_ssize_t place_to_seed(self, double n_values, Py_ssize_t n_slots) noexcept
