cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive._standard cimport StandardRow
from driftcl.adaptive.inputs._design cimport Design
from driftcl.adaptive.intervals._history cimport (
    LAST_TARGET, LASTING, N_FIELDS, QUICK, RECENT, ROWS, STRETCH, note_error,
)
from driftcl.adaptive.intervals._ladder cimport Ladder
from driftcl.adaptive.intervals._scale cimport Scale

cpdef Aged new_history()

@cython.final
cdef class Spread:
    cdef readonly Scale scale
    cdef Ladder _ladder
    cdef Aged _history
    cdef double n_rows(self) noexcept
    cdef double offset(self, Design design, Aged own, double forecast,
                       double chance) except? -1.0
    cdef void learn(self, Design design, Aged own, double forecast, double target,
                    double epoch, double lag)
