from driftcl.adaptive._present cimport PresentForecast
from driftcl.adaptive.tasks._alone cimport AloneForecast
from driftcl.boosted._blend cimport Blended
from driftcl.boosted._revision cimport N_CONTEXT, N_CONTEXT_CATEGORIES
from driftcl.boosted.trees._tree cimport Point

cdef void begin(Point point, Point row, Py_ssize_t n_columns, double task_number) noexcept
cdef void add_draft(Point point, Blended draft, PresentForecast present) noexcept
cdef void add_own(Point point, AloneForecast alone, double unit) noexcept
