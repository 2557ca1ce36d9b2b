cimport cython

from driftcl.adaptive._standard cimport StandardRow
from driftcl.adaptive.families._family cimport Truth
from driftcl.adaptive.inputs._design cimport Design, Direction
from driftcl.core._vectors cimport Table, add_scaled

@cython.final
cdef class Pulls:
    cdef StandardRow _row
    cdef Table _centre, _slopes, _fair
    cdef double _level
    cdef void take(self, double error, double bounded, Truth truth, Direction direction,
                   double rows) noexcept
    cdef void offset(self, Design design, double* correction) noexcept
