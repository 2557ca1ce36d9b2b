cimport cython

from driftcl.adaptive._aged cimport Timeline
from driftcl.adaptive._present cimport Present, PresentForecast
from driftcl.adaptive.centre._centre cimport Centre
from driftcl.adaptive.families._family cimport Family, Truth
from driftcl.adaptive.inputs._design cimport Design, Direction
from driftcl.adaptive.inputs._designer cimport Designer
from driftcl.adaptive.inputs._guard cimport Guard
from driftcl.adaptive.inputs._reader cimport RawReader
from driftcl.adaptive.inputs._weighting cimport Weighting
from driftcl.adaptive.mixing._noise cimport Noise
from driftcl.adaptive.tasks._alone cimport Alone, AloneForecast
from driftcl.adaptive.tasks._pooled cimport Pooled, PooledForecast
from driftcl.adaptive.tasks._roster cimport Roster
from driftcl.adaptive.tasks._task cimport Task
from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class Forecast:
    cdef readonly Table centre
    cdef readonly PresentForecast present
    cdef readonly PooledForecast pooled
    cdef readonly AloneForecast alone

@cython.final
cdef class Model:
    cdef readonly Family family
    cdef readonly Designer designer
    cdef readonly Centre centre
    cdef readonly Present present
    cdef readonly Pooled pooled
    cdef readonly Alone alone
    cdef readonly Roster roster
    cdef readonly Timeline timeline
    cdef readonly Guard guard
    cdef readonly Design design
    cdef readonly Py_ssize_t n_slots
    cdef readonly bint was_predicted
    cdef Noise _noise, _task_noise
    cdef Design _spare
    cdef Indices _rows
    cdef Forecast _latest, _issued
    cdef Task _forecast_task
    cdef bint _has_forecast, _has_met_all
    cdef Direction _direction
    cdef Truth _truth
    cdef Weighting _weighting
    cpdef void arrange(self, Task task)
    cpdef Table margins(self, Task task, bint is_shared)
    cpdef void probe(self, Py_ssize_t slot, double value)
    cdef void _forecast_stream(self, double epoch, Forecast forecast)
    cdef void _forecast_for(self, Task task, double epoch, Forecast forecast)
    cpdef void learn(self, double target, double weight, object name, Task task, double delay)
    cdef double _observe(self, Task task) except -1
    cdef void _shrink(self, Task task, Py_ssize_t slot, double factor)
    cdef void _learn_task(self, Task task, Forecast issued, double credence, double own_weight)
    cpdef void resize(self, Py_ssize_t n_slots, Py_ssize_t n_classes)
