# A batch is predicted in blocks: read with the GIL, and then passed to the model without it. Taking
# the GIL back can cost milliseconds if other threads are busy, so blocks are long.
cdef const Py_ssize_t MAX_BLOCK_ROWS = 4096
cdef const Py_ssize_t MAX_BLOCK_VALUES = 131_072


@cython.final
cdef class ModelWorkspace(Workspace):
    """All that a forward pass writes: the vector `x`, and the `latest` and `issued` outputs.

    A row is usually learnt just after it is predicted, so `latest` is kept. It holds for the same
    `x`, `task` and `version` of the model, and `horizon` if the row's `time` is also the same.
    `answer` is the raw prediction of the last stage that had anything to add.
    """

    cdef readonly FeatureVector x
    cdef readonly Output latest, issued
    cdef readonly HorizonOutput horizon
    cdef readonly IdOutput ids
    cdef Combination blend
    cdef const double* answer
    cdef double time, horizon_time, bounded, excess, offset
    cdef HorizonModel _horizon_model
    cdef FeatureVector previous_x
    cdef Indices marks
    cdef TaskState task
    cdef long long version
    cdef Model _model
    cdef Forest _long_forest
    cdef Py_ssize_t _n_outputs, _room
    cdef tuple probabilities  # while quantiles are asked for
    cdef object monitor_workspace

    def __init__(self):
        Workspace.__init__(self)
        self.marks, self.offset = Indices(), NAN

    cdef inline int fit(
        self,
        Model model,
        LinearModel linear,
        HorizonModel horizon,
        IdModel ids,
        Py_ssize_t n_values,
    ) except -1:
        """Make room for a forward pass of this model, on a row with this many values."""
        if model is not self._model or linear.loss.n_outputs != self._n_outputs:
            self._model, self._n_outputs, self._room = model, linear.loss.n_outputs, 0
            self.latest, self.issued, self.version = model.new_output(), None, -1
            self.x, self.previous_x, self.monitor_workspace = FeatureVector(), FeatureVector(), None
            self._horizon_model = self.ids = None
        if self.ids is None or ids.forest is not self._long_forest:
            self.ids, self._long_forest = IdOutput(self._n_outputs, ids), ids.forest
        if horizon is not self._horizon_model:
            self._horizon_model, self.version = horizon, -1
            self.horizon = None if horizon is None else HorizonOutput(self._n_outputs, horizon)
        if linear.preprocessor.max_size(n_values) > self._room:
            self._room = linear.preprocessor.max_size(n_values)
            self.x.reserve(self._room)
            self.previous_x.reserve(self._room)
            self.latest.task_rows.reserve(self._room)
        if linear.preprocessor.statistics.n_never_zero and self.marks.capacity < linear.n_features:
            self.marks.reserve(linear.n_features)
        return 0

    cdef inline int fit_issued(self) except -1:
        if self.issued is None:
            self.issued = self._model.new_output()
        return self.issued.task_rows.reserve(self._room)


cdef inline bint are_equal(FeatureVector a, FeatureVector b) noexcept nogil:
    if a.size != b.size or a.n_dense != b.n_dense or a.has_missing != b.has_missing:
        return False
    if a.n_new_levels or b.n_new_levels:
        return False
    # Trees tell a missing value from the one that was imputed for it.
    return not (
        memcmp(a.values.data, b.values.data, a.size * sizeof(double))
        or a.has_missing
        and memcmp(a.observed.data, b.observed.data, a.n_dense * sizeof(double))
        or a.size > a.n_dense
        and memcmp(a.indices.data, b.indices.data, a.size * sizeof(Py_ssize_t))
    )


@cython.final
cdef class RowBlock:
    """Rows as they were read, one after another. Row i's values end at `ends[i + 1]`."""

    cdef Py_ssize_t size, longest
    cdef Indices indices, ends, is_shared
    cdef Table values, times, ids
    cdef list tasks

    def __init__(self, Py_ssize_t n_id_columns):
        self.ids = Table(1, n_id_columns)
        self.indices, self.values, self.tasks = Indices(), Table(), []
        self.ends, self.is_shared, self.times = Indices(2), Indices(), Table()

    cdef inline bint is_full(self) noexcept:
        return self.size == MAX_BLOCK_ROWS or self.ends.data[self.size] >= MAX_BLOCK_VALUES

    cdef int append(self, Row row, double time, TaskState task, bint is_shared) except -1:
        start = self.ends.data[self.size]
        if start + row.size > self.values.capacity:
            self.values.reserve(4 * (start + row.size))
            self.indices.reserve(self.values.capacity)
        if self.size == len(self.tasks):
            self.tasks += [None] * (self.size + 16)
            self.ends.reserve(len(self.tasks) + 1)
            self.is_shared.reserve(len(self.tasks))
            self.times.reserve(len(self.tasks))
            self.ids.reserve(len(self.tasks))
        memcpy(self.indices.data + start, row.indices.data, row.size * sizeof(Py_ssize_t))
        memcpy(self.values.data + start, row.values.data, row.size * sizeof(double))
        self.tasks[self.size], self.is_shared.data[self.size] = task, is_shared
        self.times.data[self.size] = time
        self.size, self.longest = self.size + 1, max(self.longest, row.size)
        self.ends.data[self.size] = start + row.size
        return 0

    cdef inline PyObject* task(self, Py_ssize_t i) noexcept nogil:
        return list_item(<PyObject*>self.tasks, i)
