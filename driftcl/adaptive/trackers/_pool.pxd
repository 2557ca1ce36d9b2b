cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive.families._family cimport Truth, Verdict
from driftcl.adaptive.inputs._design cimport Design, Direction
from driftcl.adaptive.mixing._mixture cimport Mixture
from driftcl.core._gather cimport move_rows, sum_rows
from driftcl.core._hints cimport status
from driftcl.core._pointers cimport at
from driftcl.core._vectors cimport Table

cdef double ENOUGH_EVIDENCE

@cython.final
cdef class Pool:
    cdef readonly Py_ssize_t capacity
    cdef readonly Aged weights
    cdef readonly Mixture mixture
    cdef Table _records, _sums
    cdef Verdict _verdict
    cdef double _evidence, _rows, _last_seeded
    cdef status forecast(self, Design design, Table offset, double epoch, Table concepts,
                         double* margins) except -1
    cdef bint learn(self, Design design, Table concepts, Truth truth, Direction direction,
                    double rival, Py_ssize_t n_slots) noexcept
    cdef void shrink(self, Py_ssize_t slot, double factor, double pivot, Table centre)
    cpdef void resize(self, Py_ssize_t n_slots, Py_ssize_t n_outputs)
