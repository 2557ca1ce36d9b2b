from driftcl.core._rows cimport Reader
from driftcl.core._vectors cimport Table

cdef class Engine:
    cdef readonly object lock
    cdef readonly Reader reader
    cdef readonly object labels, notices
    cdef readonly Table scores
    cdef dict _label_index
    cdef list _label_names, _waiting
    cpdef void step(self, double target, double weight, object task)
    cpdef void score(self, object task)
    cdef void _score_row(self, object x, object task)
    cdef void _learn_row(self, object x, object y, object w, object task)
