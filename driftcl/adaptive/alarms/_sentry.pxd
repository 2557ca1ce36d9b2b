cimport cython

from driftcl.adaptive._standard cimport StandardRow
from driftcl.adaptive.alarms._case cimport Case
from driftcl.adaptive.alarms._classes cimport Classes
from driftcl.adaptive.alarms._distributions cimport InputWatch
from driftcl.adaptive.alarms._profiles cimport Profiles
from driftcl.adaptive.alarms._pulls cimport Pulls
from driftcl.adaptive.alarms._watch cimport Watch
from driftcl.adaptive.families._family cimport Family, Truth
from driftcl.adaptive.inputs._design cimport Design, Direction
from driftcl.core._vectors cimport Table

cpdef Py_ssize_t swapped(Py_ssize_t number) noexcept

@cython.final
cdef class Sentry:
    cdef readonly Watch stream
    cdef readonly InputWatch inputs
    cdef readonly Profiles profiles
    cdef readonly Classes classes
    cdef readonly double threshold, bend
    cdef readonly Py_ssize_t n_outputs
    cdef StandardRow _row
    cdef Table _residuals, _errors, _units
    cdef Pulls _pulls
    cdef double _level, _deviation
    cdef bint _is_quantity
    cdef Watch take(self, Design design, Table slow, double bend, Truth truth, Direction direction,
                    double rows, Watch own)
    cdef void _subtract(self, Family family, Table slow, double target) noexcept
    cdef void _bound(self, Truth truth, double rows, Watch own) noexcept
    cdef void _weigh_classes(self, double rows) noexcept
    cdef bint is_sampling(self) noexcept
    cdef bint _is_due(self, Watch watch, double evidence) except -1
