cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive._standard cimport StandardRow
from driftcl.adaptive.intervals._history cimport (
    DEVIATION, LAST_ERROR, LAST_TARGET, LASTING, LEVEL, QUICK, RECENT, ROWS, STRETCH,
)
from driftcl.adaptive.inputs._design cimport Design
from driftcl.core._pointers cimport at
from driftcl.core._vectors cimport Table, add_scaled, dot

cdef enum:
    N_CUES = 10
    N_BUCKETS = 256

@cython.final
cdef class Scale:
    cdef Aged _weights
    cdef StandardRow _row
    cdef Table _cues
    cdef double _typical, _stretch
    cdef bint describe(self, double* own, double* stream, double forecast) noexcept
    cdef double size(self, Design design, bint is_above, double epoch) except -1
    cdef void learn(self, Design design, bint is_above, double ratio, double pace) noexcept
