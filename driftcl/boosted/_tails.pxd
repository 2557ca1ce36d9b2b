cimport cython

from driftcl.adaptive.inputs._design cimport Design
from driftcl.core._vectors cimport Table, add_scaled

@cython.final
cdef class Tails:
    cdef readonly Table lines
    cdef readonly bint is_active
    cpdef double taken_back(self, Py_ssize_t slot, double value) noexcept
    cpdef void correct(self, Design design, Table weights, Table margins) noexcept
