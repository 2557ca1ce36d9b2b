cimport cython

from driftcl.adaptive.families._family cimport Family, Truth, Verdict
from driftcl.core._vectors cimport Table

@cython.final
cdef class Lesson:
    cdef public Truth truth
    cdef public Table base, margins
    cdef public Verdict of_base, verdict
    cdef public double age, rate, leverage, focus_leverage

cdef class Tracker:
    cdef readonly bint has_slopes, has_focus
    cdef void start(self, double* state, double level) noexcept
    cdef void correct(self, double* state, double* base, double* correction,
                      Family family) noexcept
    cdef void learn(self, double* state, double* correction, Lesson lesson, double* along_row,
                    double* along_focus) noexcept
