cimport cython

from driftcl.core._vectors cimport Table

cdef enum:
    COUNT, WEIGHT, ABSENCE, N_FIELDS

@cython.final
cdef class Classes:
    cdef readonly double evidence
    cdef readonly Py_ssize_t newcomer
    cdef Table _records
    cdef Py_ssize_t _size
    cpdef void take(self, Py_ssize_t label, double weight, double rows) noexcept
    cdef double count(self, Py_ssize_t label) noexcept
    cdef void unweigh(self, double* chances) noexcept
