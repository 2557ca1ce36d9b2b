cimport cython

from driftcl.boosted.trees._buffers cimport Floats, Slots
from driftcl.boosted.trees._residuals cimport Residuals
from driftcl.core._vectors cimport Random, Table

@cython.final
cdef class Sample:
    cdef readonly Py_ssize_t size
    cdef readonly double residual, curvature
    cdef readonly Slots rows
    cdef readonly Floats pairs
    cdef Table _chances
    cpdef void draw(self, Residuals residuals, Py_ssize_t wanted, Py_ssize_t room, Random random)
    cdef void _weigh(self, Residuals residuals, Py_ssize_t wanted) noexcept
