cimport cython

from driftcl.adaptive.inputs._design cimport Design
from driftcl.core._hints cimport p_apart, simd_void, status
from driftcl.core._vectors cimport Table

@cython.final
cdef class Moments:
    cdef Table _table
    cdef readonly Py_ssize_t size
    cdef double* counts
    cdef double* usual
    cdef double* means
    cdef double* variances
    cdef void _resize(self, Py_ssize_t size)
    cpdef void restart(self, Py_ssize_t position, double mean, double variance)
    cpdef status follow(self, Design design) except -1
