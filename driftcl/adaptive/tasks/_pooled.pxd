cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive.families._family cimport Family, Truth
from driftcl.adaptive.inputs._design cimport Design, Direction
from driftcl.adaptive.inputs._moments cimport Moments
from driftcl.adaptive.mixing._stack cimport Candidates, Stack
from driftcl.adaptive.tasks._task cimport Task
from driftcl.adaptive.trackers._bank cimport Bank
from driftcl.core._vectors cimport Table

@cython.final
cdef class PooledForecast(Candidates):
    cdef readonly Table margins
    cdef readonly Py_ssize_t situation
    cdef readonly double owned

@cython.final
cdef class Pooled:
    cdef readonly Bank bank
    cdef readonly list stacks
    cdef readonly double variety
    cdef Aged _centre, _running
    cdef Candidates _without_present
    cdef Moments _moments
    cdef double _rows
    cdef void forecast(self, Task task, Design design, Py_ssize_t* rows, Table base, Table present,
                       Family family, double epoch, PooledForecast forecast)
    cdef void weigh(self, PooledForecast issued, Table base, Truth truth, double lag)
    cdef void track(self, Task task, Design design, Py_ssize_t* rows, PooledForecast latest,
                    Truth truth, Direction direction)
    cdef void interrupt(self, double epoch)
