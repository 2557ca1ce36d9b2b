cimport cython

from driftcl.adaptive._outcome cimport Outcome
from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class Stack:
    cdef Table weights, inputs, gain, covariance
    cdef Indices rows
    cdef Py_ssize_t size
    cdef void learn(self, Outcome outcome, double* margins, Py_ssize_t stride,
                    double weight) noexcept

@cython.final
cdef class Mixture:
    cdef Table weights, likelihoods
    cdef Py_ssize_t size
    cdef double share_of_first
    cdef double learn(self, double weight) noexcept
    cdef Py_ssize_t leader(self) noexcept
