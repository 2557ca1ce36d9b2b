cimport cython

from driftcl.adaptive.families._family cimport Truth
from driftcl.adaptive.inputs._design cimport Direction
from driftcl.adaptive.mixing._stack cimport Candidates
from driftcl.core._hints cimport constant
from driftcl.core._pointers cimport at
from driftcl.core._vectors cimport Table

@cython.final
cdef class Stepper:
    cdef readonly Py_ssize_t size
    cdef readonly Table along_row, along_focus
    cdef Py_ssize_t _n_outputs
    cdef Table _records, _curvatures
    cdef bint _grows
    cdef void step(self, double* states, double age, Candidates candidates, Truth truth,
                   Direction direction, double focus_leverage) noexcept
    cdef inline void _grow(self, double age) noexcept
