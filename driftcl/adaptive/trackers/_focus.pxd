cimport cython

from driftcl.adaptive.inputs._design cimport Design
from driftcl.adaptive.inputs._moments cimport Moments
from driftcl.core._hints cimport p_apart, simd_void
from driftcl.core._vectors cimport Table

@cython.final
cdef class Focus:
    cdef readonly Table steps
    cdef Table _relevance, _leverage
    cdef Moments _moments
    cdef Py_ssize_t _size
    cpdef double aim(self, Design design) except? -1
    cdef void credit(self, Design design, double* slopes, Py_ssize_t width,
                     Py_ssize_t* rows, double residual) noexcept
