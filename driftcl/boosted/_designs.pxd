cimport cython

from driftcl.adaptive.inputs._design cimport Design
from driftcl.boosted._tails cimport Tails
from driftcl.boosted.trees._buffers cimport Slots
from driftcl.core._gather cimport sum_rows
from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class Designs:
    cdef readonly Slots slots
    cdef readonly Table values
    cdef readonly Indices sizes
    cdef Tails _tails
    cdef Table _acted_on
    cdef Indices _wide_slots
    cdef Py_ssize_t _last
    cpdef void fit(self, Py_ssize_t n_rows, Py_ssize_t width)
    cpdef void put(self, Py_ssize_t row, Design design)
    cpdef void copy(self, Py_ssize_t source, Py_ssize_t row) noexcept
    cpdef void refresh_row(self, Table weights, Table margins, Py_ssize_t row) noexcept
    cpdef void refresh(self, Table weights, Table margins, Py_ssize_t n_rows, Py_ssize_t n) noexcept
