cimport cython

from driftcl.adaptive.families._family cimport Truth
from driftcl.boosted.trees._forest cimport Forest
from driftcl.boosted.trees._ring cimport Votes
from driftcl.boosted.trees._tree cimport Point
from driftcl.core._vectors cimport Table

@cython.final
cdef class Recent:
    cdef readonly Forest forest
    cdef readonly Py_ssize_t capacity
    cdef Py_ssize_t _max_rows, _oldest
    cpdef void learn(self, Point point, Votes votes, Table base, Truth truth)
