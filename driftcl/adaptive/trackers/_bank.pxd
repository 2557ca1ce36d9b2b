cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive.families._family cimport Truth
from driftcl.adaptive.inputs._design cimport Design, Direction
from driftcl.adaptive.mixing._stack cimport Candidates
from driftcl.adaptive.trackers._focus cimport Focus
from driftcl.adaptive.trackers._stepper cimport Stepper
from driftcl.adaptive.trackers._tracker cimport Lesson, Tracker
from driftcl.core._gather cimport move_rows, sum_rows
from driftcl.core._hints cimport status
from driftcl.core._pointers cimport at
from driftcl.core._vectors cimport Table

@cython.final
cdef class Memory:
    cdef readonly Aged slopes, states
    cdef public double age
    cdef Py_ssize_t cells(self, Py_ssize_t n_rows) noexcept

@cython.final
cdef class Bank:
    cdef readonly list trackers
    cdef readonly Py_ssize_t size, n_sloped, n_outputs
    cdef readonly Focus focus
    cdef Lesson _lesson
    cdef Table _sums, _is_whole
    cdef Stepper _stepper
    cdef Py_ssize_t _first_focused
    cpdef Memory new_memory(self)
    cpdef void start(self, Memory memory, double level)
    cdef status forecast(self, Memory memory, Design design, Py_ssize_t* rows, double epoch,
                         Candidates candidates) except -1
    cdef status learn(self, Memory memory, Design design, Py_ssize_t* rows, Candidates candidates,
                      Truth truth, Direction direction) except -1
