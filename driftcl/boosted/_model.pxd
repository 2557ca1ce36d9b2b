cimport cython

from driftcl.adaptive._model cimport Forecast, Model
from driftcl.adaptive._present cimport Present, PresentForecast
from driftcl.adaptive.families._family cimport Truth
from driftcl.adaptive.tasks._pooled cimport Pooled, PooledForecast
from driftcl.adaptive.tasks._task cimport Task
from driftcl.adaptive.tasks._visits cimport RUNNING
from driftcl.boosted._blend cimport Blend, Blended
from driftcl.boosted._columns cimport Columns
from driftcl.boosted._context cimport add_draft, add_own, begin
from driftcl.boosted._lasting cimport Lasting
from driftcl.boosted._revision cimport Revised, Revision
from driftcl.boosted.trees._ring cimport Votes
from driftcl.boosted.trees._tree cimport Point
from driftcl.core._vectors cimport Random, Table

@cython.final
cdef class Outlook:
    cdef readonly Votes votes
    cdef readonly Table trees, shared, base, margins
    cdef readonly PresentForecast present
    cdef readonly PooledForecast pooled
    cdef readonly Blended draft
    cdef readonly Revised revised
    cdef readonly double unit

cdef class BoostedModel(Model):
    cdef readonly Columns columns
    cdef readonly Lasting lasting
    cdef readonly Present upper_present
    cdef readonly Pooled upper_pooled
    cdef readonly list drafts
    cdef readonly Revision revision, own_revision
    cdef readonly Point point
    cdef readonly Outlook outlook
    cdef Outlook _aged_outlook
    cdef Blended _present_draft
    cdef Truth _own_truth
    cdef Random _random
    cdef object _reader
    cdef long long _n_looks, _n_answers
    cdef bint _was_for_task
    cpdef void resize(self, Py_ssize_t n_slots, Py_ssize_t n_classes)
    cdef void loosen(self, Py_ssize_t slot)
    cdef void shrink(self, Task task, Py_ssize_t slot, double factor, double pivot)
    cpdef Table margins(self, Task task, bint is_shared)
    cdef void _look(self, Forecast linear, double epoch, Outlook outlook)
    cdef void _answer(self, Task task, Forecast linear, double epoch, Outlook outlook)
    cdef void _draft(self, Task task, Forecast linear, double epoch, Outlook outlook)
    cpdef Revision revision_of(self, Outlook outlook)
    cdef void _revise(self, Forecast linear, double epoch, Outlook outlook)
    cpdef void learn(self, double target, double weight, object name, Task task, double delay)
    cdef Truth _in_own_unit(self, double unit)
