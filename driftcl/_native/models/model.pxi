cdef class Output:
    """All that a forward pass computes for one row. Each model adds what its stages make.

    Three raw predictions come out: `shared` holds across all tasks, `present` for no task, and
    `answer` for the task that was asked about. `linear_shared` is the linear part of the first.
    `task_rows` has the row of the task's tables for each entry of the vector. Only a model with
    trees has a `row` of their columns.
    """

    cdef const double* shared
    cdef const double* linear_shared
    cdef const double* present
    cdef const double* answer
    cdef readonly Indices task_rows
    cdef readonly TreeRow row
    cdef bint task_has_all_rows

    cdef void reuse(self, Output other) noexcept:
        """Hear that the next forward pass is of the same row as the other's last one."""


cdef class Model:
    """What the engine asks of the linear model and of the boosted one.

    A `task` of None is no task. The `latest` output of a row is made with the weights as they are
    now. The `issued` one is made with `delayed` weights, as they were when the row was predicted.
    With prompt labels the two are the same object.
    """

    cdef Output new_output(self):
        raise NotImplementedError

    cpdef int resize(self, Py_ssize_t n_classes) except -1:
        """Make room for the features and the classes."""
        raise NotImplementedError

    cdef int start(self, double target, double weight) except -1:
        """Before the first row, hear a typical target and a typical sample weight."""
        raise NotImplementedError

    cdef void predict_shared(self, FeatureVector x, bint delayed, Output out) noexcept nogil:
        """The start of the forward pass, as far as `out.shared`."""

    cdef void predict(
        self, FeatureVector x, TaskState task, bint delayed, Output out
    ) noexcept nogil:
        """The whole forward pass."""

    cdef void predict_for_update(self, FeatureVector x, TaskState task, Output out) noexcept nogil:
        """As much of it as `update` needs of the latest output, where that was not issued."""
        self.predict(x, task, False, out)

    cdef int rescale(
        self, FeatureVector x, TaskState task, Py_ssize_t feature, double factor
    ) except -1:
        """Act on one of the preprocessor's `scale_changes`."""
        raise NotImplementedError

    cdef int mark_needed(self, is_needed) except -1:
        """Mark, in an array by feature, those that cannot be evicted."""
        return 0

    cdef int evict(self, is_stale) except -1:
        """Forget all that was learnt of the features that this array marks."""
        raise NotImplementedError

    cdef int snapshot(self, FeatureVector x, TaskState task, Indices task_rows) except -1:
        """Bring the delayed copies of all that this row uses up to the clock's epoch."""
        raise NotImplementedError

    cdef int update(
        self, FeatureVector x, TaskState task, Output latest, Output issued, WeightedTarget y
    ) except -1:
        """Learn a row. What combines predictions learns from `issued`, the rest from `latest`."""
        raise NotImplementedError

    cdef void update_spares(self, Output latest, WeightedTarget y) noexcept:
        """After `update`, learn the weights for prompt labels too. It overwrites `latest`."""

    cdef void switch_delay(self) noexcept:
        """Labels that were prompt are now late, or the other way round."""

    cdef HorizonModel new_horizon_model(self, params):
        raise NotImplementedError
