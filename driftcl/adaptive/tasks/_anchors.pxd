cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive.inputs._design cimport Design
from driftcl.adaptive.tasks._met cimport BLANK
from driftcl.core._hints cimport status
from driftcl.core._pointers cimport at

@cython.final
cdef class Anchors(Aged):
    cdef void drop(self, Py_ssize_t row, Aged centre, Py_ssize_t slot)
    cdef status pull(self, Aged centre, Design design, Py_ssize_t* rows, double epoch, double owned,
                     double* margins) except -1
    cdef void follow(self, Aged centre, Design design, Py_ssize_t* rows, double owned) noexcept
    cdef void slacken(self, Py_ssize_t row, Aged centre, Py_ssize_t slot, double factor,
                      double pivot) noexcept
