cimport cython

from driftcl.adaptive.families._family cimport Family
from driftcl.boosted._offsets cimport Offsets
from driftcl.boosted.trees._store cimport Store
from driftcl.core._vectors cimport Table, fill

@cython.final
cdef class Trust:
    cdef readonly double factor, level
    cdef readonly Offsets offsets
    cdef Table _margins, _chances, _totals
    cdef double _slope, _curvature
    cpdef void apply(self, Table votes, Table scaled) noexcept
    cpdef void review(self, Store store, Table class_weights, Family family)
    cdef void _total(self, Store store, bint is_quantity) noexcept
    cdef void _measure_quantity(self, Store store, Py_ssize_t row) noexcept
    cdef void _measure_classes(self, Store store, Py_ssize_t row, Family family) noexcept
