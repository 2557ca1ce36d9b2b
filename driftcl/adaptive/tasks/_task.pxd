cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive.inputs._guard cimport Guard
from driftcl.adaptive.inputs._moments cimport Moments
from driftcl.adaptive.tasks._anchors cimport Anchors
from driftcl.adaptive.tasks._met cimport Met
from driftcl.adaptive.trackers._bank cimport Memory

@cython.final
cdef class Task:
    cdef public double number, outliers
    cdef public Py_ssize_t cells
    cdef readonly Met met
    cdef readonly Moments moments
    cdef readonly Anchors anchors
    cdef readonly Memory pooled, alone, upper
    cdef readonly Aged visits, contest
    cdef readonly Guard guard
    cdef Py_ssize_t count_cells(self) noexcept
    cdef void reserve(self, Py_ssize_t n_rows)
