cimport cython

from driftcl.adaptive._aged cimport Aged, Timeline
from driftcl.adaptive._standard cimport StandardRow
from driftcl.adaptive.alarms._sentry cimport Sentry
from driftcl.adaptive.alarms._watch cimport Watch
from driftcl.adaptive.families._family cimport Truth
from driftcl.adaptive.inputs._design cimport Design, Direction
from driftcl.adaptive.intervals._intervals cimport Intervals
from driftcl.adaptive.intervals._spread cimport new_history
from driftcl.adaptive.tasks._task cimport Task
from driftcl.core._vectors cimport Table

@cython.final
cdef class Notes:
    cdef Aged history
    cdef Watch watch

@cython.final
cdef class Monitor:
    cdef readonly Intervals intervals
    cdef readonly Sentry sentry
    cdef readonly object log
    cdef StandardRow _row
    cdef Timeline _timeline
    cdef object _reader, _designer, _tasks
    cdef dict _notes
    cdef Notes _latest
    cdef double _latest_number, _due
    cdef Py_ssize_t _n_due
    cdef void review(self, Design design, Task task, Truth truth, Direction direction,
                     double epoch, Table answer, Table present, Table shared, Table centre)
    cdef void _admit(self, Py_ssize_t n_block, double rows)
    cdef Notes _notes_for(self, Task task)
    cdef void _keep_up(self, Watch watch)
    cdef void _rebase(self)
    cdef double quantile(self, Design design, Task task, bint is_shared, double answer,
                         double shared, double chance) except? -1.0
