cimport cython

from driftcl.adaptive.families._family cimport Truth
from driftcl.adaptive.inputs._design cimport Design, Direction
from driftcl.adaptive.inputs._moments cimport Moments
from driftcl.adaptive.mixing._stack cimport Candidates, Stack, temper_for
from driftcl.adaptive.tasks._task cimport Task
from driftcl.adaptive.trackers._bank cimport Bank
from driftcl.core._vectors cimport Table

cdef double LEAD

@cython.final
cdef class AloneForecast(Candidates):
    cdef readonly Candidates stacked
    cdef readonly Table answer
    cdef readonly double rows, error
    cdef readonly bint wins

@cython.final
cdef class Alone:
    cdef readonly Bank bank
    cdef readonly Stack stack
    cdef Moments _moments
    cdef Direction _direction
    cdef Truth _truth
    cdef void forecast(self, Task task, Design design, Py_ssize_t* rows, double epoch,
                       AloneForecast forecast)
    cdef void learn(self, Task task, Design design, Py_ssize_t* rows, AloneForecast latest,
                    AloneForecast issued, double rival, Truth shared, Direction direction)
    cdef void _weigh(self, Task task, AloneForecast issued, double rival)
    cdef void _aim(self, Task task, Design design, Direction shared)
