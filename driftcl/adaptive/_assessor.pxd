cimport cython

from driftcl.adaptive.families._family cimport Truth, pace_for
from driftcl.adaptive.inputs._guard cimport Guard
from driftcl.adaptive.inputs._weighting cimport Weighting

@cython.final
cdef class Assessor:
    cdef readonly Weighting weighting
    cdef readonly Guard guard
    cdef void assess(self, double target, double weight, double credence, double forecast,
                     double impurity, Truth truth)
