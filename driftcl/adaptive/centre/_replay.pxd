cimport cython

from driftcl.adaptive.inputs._design cimport Design
from driftcl.core._vectors cimport Indices, Random, Table

cdef double LEAST_NEED

@cython.final
cdef class KeptRow:
    cdef readonly Indices slots
    cdef readonly Table values
    cdef public Py_ssize_t size, label
    cdef public double weight
    cdef void copy(self, Design design, double weight)

@cython.final
cdef class Replay:
    cdef readonly list kept
    cdef Random _random
    cdef Table _seen
    cdef Py_ssize_t _last_label
    cdef double _rows, _repeats, _pairs
    cpdef void offer(self, Design design, Py_ssize_t label, double weight)
    cpdef double impurity(self) noexcept
    cpdef double clumping(self) noexcept
    cpdef double need(self) noexcept
    cpdef Py_ssize_t n_rehearsals(self) noexcept
    cpdef double passes(self) noexcept
    cpdef KeptRow draw(self, Py_ssize_t index)
    cpdef double weight_of(self, KeptRow row) except -1
