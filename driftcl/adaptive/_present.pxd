cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive.families._family cimport Truth
from driftcl.adaptive.inputs._design cimport Design, Direction
from driftcl.adaptive.mixing._balance cimport Balance
from driftcl.adaptive.mixing._mixture cimport Mixture
from driftcl.adaptive.mixing._noise cimport Noise
from driftcl.adaptive.mixing._stack cimport Candidates, Stack
from driftcl.adaptive.trackers._bank cimport Bank, Memory
from driftcl.adaptive.trackers._pool cimport Pool
from driftcl.core._hints cimport status
from driftcl.core._pointers cimport at
from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class PresentForecast(Candidates):
    cdef readonly Table concepts, experts, margins

@cython.final
cdef class Present:
    cdef readonly Bank bank
    cdef readonly Memory memory
    cdef readonly Pool pool
    cdef readonly Stack stack
    cdef readonly Mixture mixture
    cdef readonly Balance balance
    cdef readonly Noise noise
    cdef Aged _centre
    cdef Indices _soloists
    cdef Py_ssize_t _n_slots
    cdef status forecast(self, Design design, Table base, Table offset, double epoch,
                         PresentForecast forecast) except -1
    cdef status weigh(self, PresentForecast issued, Truth truth, double lag) except -1
    cdef status track(self, Design design, PresentForecast latest, Truth truth,
                      Direction direction) except -1
    cdef void shrink(self, Py_ssize_t slot, double factor, double pivot)
    cpdef void resize(self, Py_ssize_t n_slots, Py_ssize_t n_outputs)
