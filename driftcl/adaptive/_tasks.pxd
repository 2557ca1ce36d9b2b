cimport cython

from driftcl.adaptive._experts cimport Stack
from driftcl.adaptive._geometry cimport Geometry
from driftcl.adaptive._outcome cimport Outcome
from driftcl.adaptive._steps cimport Steps
from driftcl.adaptive._tracker cimport Tracker
from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class TaskModel:
    cdef Table block, tail
    cdef dict tail_rows
    cdef double rows, run
    cdef Py_ssize_t n_block
    cdef Py_ssize_t cells(self)

@cython.final
cdef class Tasks:
    cdef Tracker tracker
    cdef Geometry geometry
    cdef Outcome outcome
    cdef readonly object table
    cdef list stacks
    cdef Steps steps
    cdef Table windows, margins
    cdef Indices rows_of
    cdef TaskModel latest
    cdef double variety, rows
    cdef Py_ssize_t cells
    cdef void resize(self)
    cdef void _extend(self, TaskModel model)
    cdef void _anchor(self, double* weights, Py_ssize_t slot) noexcept
    cdef Py_ssize_t _situation(self, TaskModel model) noexcept
    cdef double _owned(self, TaskModel model) noexcept
    cdef void forecast(self, TaskModel model)
    cdef void answer(self, TaskModel model) noexcept
    cdef void _combine(self, Stack stack) noexcept
    cdef void learn(self, object task, TaskModel model, double weight, double relative_weight)
    cdef void _learn_stack(self, Stack stack, double weight) noexcept
    cdef void _measure_variety(self) noexcept
    cdef void _move(self, TaskModel model, double owned)
    cdef void shrink(self, TaskModel model, Py_ssize_t slot, double factor)
    cdef Py_ssize_t _tail_row(self, TaskModel model, Py_ssize_t slot)
