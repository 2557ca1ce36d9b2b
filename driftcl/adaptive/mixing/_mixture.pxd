cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive.families._family cimport Truth
from driftcl.core._hints cimport status
from driftcl.core._vectors cimport Table

cdef double TEMPERING

@cython.final
cdef class Mixture:
    cdef public Py_ssize_t size
    cdef readonly Aged weights
    cdef Table _likelihoods
    cdef double _share_of_first
    cdef status combine(self, Table experts, double epoch, double* margins) except -1
    cpdef double learn(self, Table experts, Truth truth, double lag) noexcept
    cpdef Py_ssize_t leader(self) noexcept
