cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive.families._family cimport Contrast
from driftcl.adaptive.inputs._design cimport Design
from driftcl.adaptive.inputs._moments cimport Moments
from driftcl.adaptive.tasks._task cimport Task
from driftcl.core._hints cimport status
from driftcl.core._vectors cimport Table

cdef double WILDEST

cdef Py_ssize_t NEW, RUNNING, RETURNING

@cython.final
cdef class Standing:
    cdef readonly Table base
    cdef readonly Py_ssize_t situation
    cdef readonly double owned

@cython.final
cdef class Visits:
    cdef readonly double variety
    cdef Aged _centre, _running
    cdef Moments _moments
    cdef double _rows
    cdef status forecast(self, Task task, Design design, Py_ssize_t* rows, Table centre,
                         double epoch, Standing standing) except -1
    cdef void weigh(self, Table margins, Table centre, Contrast contrast) noexcept
    cdef void track(self, Task task, Design design, Py_ssize_t* rows, Standing latest) noexcept
    cdef status interrupt(self, double epoch) except -1
