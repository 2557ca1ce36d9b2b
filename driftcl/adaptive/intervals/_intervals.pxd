cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.adaptive._standard cimport StandardRow
from driftcl.adaptive.inputs._design cimport Design
from driftcl.adaptive.intervals._history cimport ROWS
from driftcl.adaptive.intervals._ladder cimport between
from driftcl.adaptive.intervals._spread cimport Spread, new_history
from driftcl.core._vectors cimport Random, Table

@cython.final
cdef class Intervals:
    cdef Spread _of_tasks, _of_present
    cdef Aged _blank
    cdef Table _sample, _sample_rungs
    cdef Random _random
    cdef Py_ssize_t _rows
    cdef double _least, _least_positive, _n_positive, _newcomers
    cdef void learn(self, Design design, Aged own, double answer, double present, double shared,
                    double target, double epoch, double lag)
    cdef double quantile(self, Design design, Aged own, bint has_task, double answer,
                         double shared, double chance) except? -1.0
    cdef double shared_quantile(self, Design design, double present, double shared,
                                double chance) except? -1.0
    cdef double _possible(self, double value) noexcept
    cdef inline double _floored(self, double value) noexcept
