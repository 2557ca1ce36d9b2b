cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive.centre._covariance cimport Covariance
from driftcl.adaptive.centre._replay cimport KeptRow, Replay
from driftcl.adaptive.centre._shares cimport Shares
from driftcl.adaptive.families._family cimport Family, Truth, Verdict
from driftcl.adaptive.inputs._design cimport Design, Direction
from driftcl.adaptive.inputs._designer cimport Designer
from driftcl.adaptive.inputs._features cimport Features, TailEntry
from driftcl.core._gather cimport move_rows, sum_rows
from driftcl.core._hints cimport status
from driftcl.core._vectors cimport Table

cdef double SPARSE_BOOST

@cython.final
cdef class Centre:
    cdef readonly Aged weights
    cdef readonly Covariance covariance
    cdef readonly double weight, information
    cdef Designer _designer
    cdef Features _features
    cdef Replay _replay
    cdef Shares _shares
    cdef Verdict _verdict
    cdef TailEntry _entry
    cdef Table _tail_variances, _gain, _offsets
    cdef Design _old_design
    cdef Table _old_margins
    cdef Direction _old_direction
    cdef double _prior
    cdef double _prior_for(self, Design design) noexcept
    cpdef void admit(self, Design design)
    cpdef void loosen(self, Design design, Py_ssize_t slot)
    cpdef void tighten(self, Design design, Py_ssize_t slot, double factor)
    cdef double impurity(self) noexcept
    cdef status forecast(self, Design design, double epoch, Table margins) except -1
    cdef status learn(self, Design design, Table margins, Truth truth,
                      Direction direction) except -1
    cdef status _reserve(self, Design design, Direction direction) except -1
    cdef void _rehearse(self, KeptRow row, Family family)
    cdef void _step(self, Design design, Table margins, Family family, double target,
                    double weight, Direction direction) noexcept
    cdef double _aim(self, Design design, double information, Direction direction) noexcept
    cdef double _aim_tail(self, Design design, Direction direction) noexcept
    cpdef void resize(self, Py_ssize_t n_slots, Py_ssize_t n_outputs)
