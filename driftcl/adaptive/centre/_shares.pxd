cimport cython

from driftcl.adaptive.families._family cimport Verdict
from driftcl.core._vectors cimport Table

cdef double HEAD_START

@cython.final
cdef class Shares:
    cdef Table _information, _scales
    cdef Py_ssize_t _n_classes
    cdef void count(self, Verdict verdict, double weight) noexcept
    cdef void _set_scales(self) noexcept
    cdef double scale(self, double* residuals) noexcept
