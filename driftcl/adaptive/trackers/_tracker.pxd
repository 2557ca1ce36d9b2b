cimport cython

from driftcl.adaptive.families._family cimport Family, Truth, Verdict
from driftcl.core._vectors cimport Table

@cython.final
cdef class Lesson:
    cdef public Truth truth
    cdef readonly Table margins
    cdef readonly Verdict of_base
    cdef public double age

cdef class Tracker:
    cdef public bint is_whole, has_slopes
    cdef void start(self, double* state, double level) noexcept
    cdef void learn(self, double* state, Lesson lesson) noexcept
