cimport cython

from driftcl.adaptive.families._family cimport Truth, pace_for
from driftcl.adaptive.inputs._guard cimport Guard
from driftcl.adaptive.inputs._weighting cimport Weighting
from driftcl.core._hints cimport status

@cython.final
cdef class Assessor:
    cdef readonly Weighting weighting
    cdef readonly Guard guard
    cdef status assess(self, double target, double weight, double credence, double forecast,
                       double impurity, Truth truth) except -1
