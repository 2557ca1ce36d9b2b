cimport cython

from driftcl.adaptive.families._family cimport Truth
from driftcl.adaptive.inputs._design cimport Design
from driftcl.boosted._columns cimport Columns
from driftcl.boosted._designs cimport Designs
from driftcl.boosted._reservoir cimport Reservoir
from driftcl.boosted._tails cimport Tails
from driftcl.boosted._trust cimport Trust
from driftcl.boosted.trees._forest cimport Forest
from driftcl.boosted.trees._ring cimport Votes
from driftcl.boosted.trees._tree cimport Point
from driftcl.core._vectors cimport Random, Table

@cython.final
cdef class Lasting:
    cdef readonly Forest forest
    cdef readonly Designs designs
    cdef readonly Py_ssize_t capacity
    cdef readonly Trust trust
    cdef readonly Tails tails
    cdef Reservoir _reservoir
    cdef Table _centre
    cdef Random _random
    cdef Py_ssize_t _max_rows, _held_out_every, _reviewed
    cpdef void learn(self, Point point, Design design, Votes votes, Table centre, Truth truth,
                     Columns columns)
    cdef Py_ssize_t _make_room(self, Py_ssize_t label) except -2
