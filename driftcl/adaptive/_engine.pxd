from driftcl.adaptive._model cimport Model
from driftcl.adaptive.inputs._reader cimport RawReader
from driftcl.adaptive.mixing._delay cimport DelayMeter
from driftcl.adaptive.tasks._task cimport Task
from driftcl.core._engine cimport Engine

cdef class AdaptiveEngine(Engine):
    cdef readonly object limits
    cdef readonly Model model
    cdef readonly bint is_warm, is_auto
    cdef list first_rows, _quantiles
    cdef tuple _chances
    cdef double least_target, told_delay
    cdef DelayMeter meter
    cdef bint is_watching
    cpdef Model new_model(self)
    cpdef double delay(self) except -1
    cpdef bint has_floor(self) except -1
    cpdef void score(self, object name)
    cpdef void step(self, double target, double weight, object name)
    cdef inline Task find(self, object name)
    cdef inline bint _is_metering(self) noexcept
    cdef void _add_quantiles(self, Task task, bint is_shared)
    cdef void _forget(self)
    cdef void _warm_up(self, double target, double weight, object name)
    cdef void _learn_again(self, object row)
    cdef void _recall(self, object row)
