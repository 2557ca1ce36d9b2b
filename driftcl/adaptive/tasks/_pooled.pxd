cimport cython

from driftcl.adaptive.families._family cimport Contrast, Truth
from driftcl.adaptive.inputs._design cimport Design, Direction
from driftcl.adaptive.mixing._noise cimport Noise
from driftcl.adaptive.mixing._stack cimport Candidates, Stack
from driftcl.adaptive.tasks._visits cimport RETURNING, RUNNING
from driftcl.adaptive.trackers._bank cimport Bank, Memory
from driftcl.core._hints cimport status
from driftcl.core._vectors cimport Table

@cython.final
cdef class PooledForecast(Candidates):
    cdef readonly Table margins
    cdef readonly Py_ssize_t situation

@cython.final
cdef class Pooled:
    cdef readonly Bank bank
    cdef readonly list stacks
    cdef readonly Noise noise
    cdef Candidates _without_present
    cdef double _rows
    cdef status forecast(self, Memory memory, Design design, Py_ssize_t* rows, Table base,
                         Py_ssize_t situation, Table present, double epoch,
                         PooledForecast forecast) except -1
    cdef Contrast weigh(self, PooledForecast issued, Truth truth, double lag)
    cdef status track(self, Memory memory, Design design, Py_ssize_t* rows, PooledForecast latest,
                      Truth truth, Direction direction) except -1
