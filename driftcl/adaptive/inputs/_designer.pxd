cimport cython

from driftcl.adaptive.inputs._design cimport Design
from driftcl.adaptive.inputs._features cimport Features
from driftcl.adaptive.inputs._moments cimport Moments
from driftcl.adaptive.inputs._reader cimport RawReader
from driftcl.core._hints cimport status
from driftcl.core._vectors cimport Indices, Table

cdef double GROWN

@cython.final
cdef class Designer:
    cdef readonly Features features
    cdef readonly Moments moments
    cdef readonly object codes
    cdef readonly Indices block, positions
    cdef readonly Py_ssize_t n_block
    cdef readonly Table spreads
    cdef readonly list rescalings
    cdef readonly bint had_outlier
    cdef RawReader _reader
    cdef Py_ssize_t _max_block, _stamp
    cdef Indices _stamps, _left
    cdef void _grow(self)
    cpdef double observe(self, bint is_trusted) except -1
    cdef double _observe_outlier(self, Py_ssize_t slot, double value, bint is_trusted) except -1
    cdef void _refine(self, Py_ssize_t slot)
    cdef void _restart(self, Py_ssize_t slot)
    cpdef status follow(self, Design design) except -1
    cdef void _consider(self, Py_ssize_t slot)
    cdef bint is_wide(self) noexcept
    cpdef status arrange(self, Moments own, Design design) except -1
    cdef void arrange_again(self, Indices slots, Table values, Py_ssize_t size, Design design)
    cdef inline status _clear(self, Design design, Py_ssize_t n_entries) except -1
    cdef inline void _place(self, Design design, Py_ssize_t slot, double value) noexcept
    cdef void _place_outlier(self, Design design, Moments own, Py_ssize_t slot, double value)
    cdef void _fill(self, Design design, Moments own, Py_ssize_t slot) noexcept
