cimport cython

from driftcl.adaptive.families._family cimport Truth
from driftcl.boosted._blend cimport Blend, Blended
from driftcl.boosted._recent cimport Recent
from driftcl.boosted.trees._ring cimport Votes
from driftcl.boosted.trees._tree cimport Point
from driftcl.core._vectors cimport Table

cdef enum:
    N_CONTEXT = 9
    N_CONTEXT_CATEGORIES = 2

@cython.final
cdef class Revised:
    cdef readonly Point point
    cdef readonly Blended blended
    cdef readonly Table draft, retreat, margins
    cdef readonly Votes recent, quick
    cdef public Py_ssize_t situation
    cdef public bint is_late

@cython.final
cdef class Revision:
    cdef readonly Recent recent, quick
    cdef readonly list blends
    cdef double _doubt
    cpdef void ask(self, Revised revised, double epoch)
    cpdef void combine(self, Revised revised, double epoch)
    cpdef void learn(self, Revised issued, Truth truth, double lag)
