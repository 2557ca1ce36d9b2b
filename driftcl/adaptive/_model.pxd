cimport cython

from driftcl.adaptive._aged cimport Timeline
from driftcl.adaptive._assessor cimport Assessor
from driftcl.adaptive._monitor cimport Monitor
from driftcl.adaptive._present cimport Present, PresentForecast
from driftcl.adaptive.centre._centre cimport Centre
from driftcl.adaptive.families._family cimport Family, Truth
from driftcl.adaptive.inputs._design cimport Design, Direction
from driftcl.adaptive.inputs._designer cimport Designer
from driftcl.adaptive.inputs._reader cimport RawReader
from driftcl.adaptive.tasks._alone cimport Alone, AloneForecast
from driftcl.adaptive.tasks._pooled cimport Pooled, PooledForecast
from driftcl.adaptive.tasks._roster cimport Roster
from driftcl.adaptive.tasks._task cimport Task
from driftcl.adaptive.tasks._visits cimport Standing, Visits
from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class Forecast:
    cdef readonly Table centre
    cdef readonly PresentForecast present
    cdef readonly Standing standing
    cdef readonly PooledForecast pooled
    cdef readonly AloneForecast alone
    cdef Table answer(self, Task task)

cdef class Model:
    cdef readonly Family family
    cdef readonly Designer designer
    cdef readonly Assessor assessor
    cdef readonly Timeline timeline
    cdef readonly Centre centre
    cdef readonly Present present
    cdef readonly Visits visits
    cdef readonly Pooled pooled
    cdef readonly Alone alone
    cdef readonly Roster roster
    cdef readonly Monitor monitor
    cdef readonly Py_ssize_t n_slots
    cdef readonly long long n_forecasts, n_stream_forecasts
    cdef readonly bint was_predicted
    cdef readonly Task task
    cdef readonly Design design
    cdef readonly Indices rows
    cdef readonly double epoch
    cdef readonly Forecast latest, issued
    cdef readonly Truth truth
    cdef readonly Direction direction
    cdef Design _spare
    cdef Forecast _aged
    cdef Task _forecast_task
    cdef bint _has_forecast, _has_met_all
    cdef double _credence
    cpdef void resize(self, Py_ssize_t n_slots, Py_ssize_t n_classes)
    cpdef void arrange(self, Task task)
    cpdef Table margins(self, Task task, bint is_shared)
    cpdef void probe(self, Py_ssize_t slot, double value)
    cpdef void learn(self, double target, double weight, object name, Task task, double delay)
    cdef void prepare(self, object name, Task task, double delay)
    cdef void teach(self, double target, double weight)
    cdef void review(self, Table answer, Table present, Table shared)
    cdef double quantile(self, Task task, bint is_shared, double chance) except? -1.0
    cdef void loosen(self, Py_ssize_t slot)
    cdef void shrink(self, Task task, Py_ssize_t slot, double factor, double pivot)
    cdef void _forecast_stream(self, double epoch, Forecast forecast)
    cdef void _forecast_for(self, Task task, double epoch, Forecast forecast)
    cdef double _observe(self, Task task) except -1
    cdef double rival(self) noexcept
    cdef void _teach_task(self, Task task)
