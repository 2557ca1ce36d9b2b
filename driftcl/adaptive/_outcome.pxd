from driftcl.core._vectors cimport Table

cdef class Outcome:
    cdef readonly Py_ssize_t n_outputs
    cdef Table margins, residuals, contrast, likelihoods, curvatures
    cdef double target, likelihood, curvature, information, surprise, noise
    cdef void resize(self, Py_ssize_t n_classes)
    cdef void answer(self, double* scores) noexcept
    cdef double reveal(self, double target) noexcept
    cdef void judge(self) noexcept
    cdef void judge_columns(self, double* margins, Py_ssize_t n, Py_ssize_t stride) noexcept
    cdef void reduce(self) noexcept
    cdef double echo(self, Py_ssize_t output, double centre) noexcept
