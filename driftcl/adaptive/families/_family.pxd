cimport cython

from driftcl.core._pointers cimport at
from driftcl.core._vectors cimport Table

cdef double LEAST_PACE

cdef double pace_for(double share) noexcept

@cython.final
cdef class Verdict:
    cdef readonly Table residuals
    cdef readonly double curvature, information

@cython.final
cdef class Contrast:
    cdef readonly Table direction
    cdef readonly double surprise, noise

cdef class Family:
    cdef readonly Py_ssize_t n_outputs
    cdef readonly bint is_quantity
    cdef Table _margins
    cdef Verdict _verdict
    cdef void answer(self, double* margins, double* scores) noexcept
    cdef double observed(self, double target, Py_ssize_t output) noexcept
    cdef void link(self, double* means, double* margins) noexcept
    cdef void judge(self, double* margins, double target, Verdict verdict) noexcept
    cdef void judge_each(self, double* margins, Py_ssize_t n, double target,
                         double* curvatures) noexcept
    cdef void contrast(self, double* margins, Truth truth, Contrast contrast) noexcept
    cdef double likelihood(self, double* margins, Truth truth) noexcept
    cdef void likelihoods(self, double* margins, Py_ssize_t n, Truth truth,
                          double* likelihoods) noexcept

@cython.final
cdef class Truth:
    cdef public Family family
    cdef public double target, weight, variance, pace
    cdef public double absolute_weight, unguarded_weight, credence, arrears, unevenness
