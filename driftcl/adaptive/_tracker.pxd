cimport cython

from driftcl.adaptive._concepts cimport Concepts
from driftcl.adaptive._experts cimport Mixture, Stack
from driftcl.adaptive._geometry cimport Geometry
from driftcl.adaptive._outcome cimport Outcome
from driftcl.adaptive._steps cimport Steps
from driftcl.core._vectors cimport Table

@cython.final
cdef class Tracker:
    cdef Geometry geometry
    cdef Outcome outcome
    cdef Table weights, margins, blend, residuals, centre_residuals, trends, present
    cdef Steps steps
    cdef Stack stack
    cdef Mixture mixture
    cdef Concepts concepts
    cdef Py_ssize_t n_columns, first_concept
    cdef void resize(self)
    cdef void start_at(self, double level) noexcept
    cdef void forecast(self) noexcept
    cdef void aim(self, double weight) noexcept
    cdef void learn(self, double weight, double relative_weight) noexcept
    cdef double _learn_stack(self, double weight) noexcept
    cdef void _move(self) noexcept
    cdef void shrink(self, Py_ssize_t slot, double factor) noexcept
    cdef void _seed(self, Py_ssize_t column) noexcept
    cdef void _set_blend(self) noexcept
