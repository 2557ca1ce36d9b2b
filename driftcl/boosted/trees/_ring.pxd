cimport cython

from driftcl.boosted.trees._tree cimport Point, Tree
from driftcl.core._vectors cimport Indices, Table, fill

@cython.final
cdef class Votes:
    cdef readonly Indices leaves
    cdef readonly Table total

@cython.final
cdef class Ring:
    cdef readonly list trees
    cdef readonly Py_ssize_t oldest
    cdef list _newer, _older
    cdef double _epoch
    cdef Indices _walking
    cpdef void replace_oldest(self, Tree tree)
    cdef list _as_of(self, double epoch)
    cpdef void ask(self, Point point, double epoch, Votes votes)
