cimport cython

from driftcl.adaptive._geometry cimport Geometry
from driftcl.adaptive._outcome cimport Outcome
from driftcl.core._vectors cimport Table

@cython.final
cdef class Steps:
    cdef Table level, slopes, focused, centre, focus, relevance
    cdef Table level_rates, slope_rates, focus_rates, sizes
    cdef Py_ssize_t n_columns, width
    cdef double rate, leverage, focus_leverage
    cdef void resize(self, Py_ssize_t n_outputs, Py_ssize_t n_block)
    cdef void begin(self, Geometry geometry, double weight) noexcept
    cdef void plan(self, Outcome outcome, double* residuals, Py_ssize_t n) noexcept
    cdef void take(self, double* table, Py_ssize_t* rows, Geometry geometry, Py_ssize_t first,
                   Py_ssize_t end) noexcept
    cdef void credit(self, double* corrections, Py_ssize_t* rows, Geometry geometry,
                     double* residuals) noexcept
