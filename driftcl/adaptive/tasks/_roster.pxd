cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive.inputs._design cimport Design
from driftcl.adaptive.tasks._met cimport BLANK
from driftcl.adaptive.tasks._task cimport Task
from driftcl.adaptive.trackers._bank cimport Bank
from driftcl.core._hints cimport status
from driftcl.core._vectors cimport Indices

@cython.final
cdef class Roster:
    cdef readonly object table
    cdef readonly Task blank
    cdef readonly Py_ssize_t cells
    cdef Aged _centre
    cdef Bank _pooled, _alone, _upper
    cdef Task _latest
    cdef object _get, _latest_name
    cdef double _n_numbered
    cdef Task _new(self)
    cpdef Task find(self, object name)
    cdef Task enrol(self, object name, Task task)
    cdef void meet(self, Task task, Design design, Indices rows)
    cdef status recount(self, Task task) except -1
    cdef void _trim(self)
    cdef void shrink(self, Task task, Py_ssize_t slot, Py_ssize_t position, double factor,
                     double pivot)
    cdef void _shrink(self, Task task, Py_ssize_t slot, Py_ssize_t position, double factor,
                      double pivot) noexcept
