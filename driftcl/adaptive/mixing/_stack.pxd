cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive.families._family cimport Contrast, Truth
from driftcl.core._gather cimport move_rows, sum_rows
from driftcl.core._hints cimport p_apart, simd_void, status
from driftcl.core._vectors cimport Indices, Table

cdef double temper_for(double lag) noexcept

cdef class Candidates:
    cdef readonly Table base, corrections
    cdef readonly Py_ssize_t n_outputs

@cython.final
cdef class Stack:
    cdef readonly Py_ssize_t size
    cdef readonly Aged weights
    cdef readonly Contrast contrast
    cdef Table _covariance, _inputs, _gain, _margins
    cdef Indices _rows
    cdef double _prior, _drift
    cdef status combine(self, Candidates candidates, double epoch, double* margins) except -1
    cpdef void learn(self, Candidates candidates, Truth truth, double lag) noexcept
