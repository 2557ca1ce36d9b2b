# A task's detector grows only while all tasks could have as many tests. That is about 40 MB.
cdef const Py_ssize_t MAX_TASK_TESTS = 262_144
cdef const double FEATURE_SETTLING_ROWS = 128.0


cdef class Monitor:
    """The monitor as the engine sees it. `task` is a `TaskMonitor`, or None."""

    cdef int update(
        self, FeatureVector x, object task, Predictions predictions, WeightedTarget y
    ) except -1:
        """Take in a row that the model has just learnt, with its predictions from before."""
        raise NotImplementedError

    cdef int update_ahead(
        self, FeatureVector x, object task, Horizon horizon, double forecast, double target,
        DelayClock clock,
    ) except -1:
        """After `update`, take in the same row's forecast from an earlier origin."""
        raise NotImplementedError

    cdef double quantile(
        self,
        object workspace,
        FeatureVector x,
        object task,
        Question question,
        Predictions predictions,
        double probability,
    ) except? -1.0:
        """A quantile of the target. It writes the workspace."""
        raise NotImplementedError


@cython.final
cdef class TaskMonitor:
    """What the monitor keeps for one task. Only regression has a `history`.

    Once it has been forecast, it also has that of the errors `ahead`.
    """

    cdef readonly DelayedTable history
    cdef public DelayedTable ahead
    cdef readonly ResidualDetector detector

    def __init__(self, bint is_regression, ResidualDetector stream):
        untrack(self)
        self.history = new_history() if is_regression else None
        self.detector = ResidualDetector(is_regression, stream.unit)
        self.detector.generation = stream.generation


@cython.final
cdef class ModelMonitor(Monitor):
    """The `intervals`, which classes do not have, and the `drift` detectors with their `log`.

    A feature that becomes dense in a running stream joins z only once its slope has settled: z
    grows to `next_size` at the row `next_row`.
    """

    cdef readonly Standardizer standardizer
    cdef readonly Intervals intervals
    cdef readonly DriftMonitor drift
    cdef readonly object log
    cdef public Py_ssize_t next_size
    cdef public double next_row
    cdef object _reader, _tasks
    cdef Indices _dense
    cdef Table _weights
    cdef DelayClock _clock
    cdef StandardRow _z

    def __init__(self, linear, reader):
        cdef bint is_regression
        self._reader, self._tasks, self._clock = reader, linear.tasks.table.entries, linear.clock
        self._dense, self._weights = linear.preprocessor.dense, linear.least_squares.weights
        self.standardizer, self._z = Standardizer(linear.preprocessor.moments), StandardRow()
        is_regression, direction = linear.loss.is_regression, linear.least_squares.direction
        self.intervals, self.next_size = Intervals() if is_regression else None, 1
        self.drift = DriftMonitor(self.standardizer, self._weights, direction, is_regression)
        self.log = AlarmLog(self.drift, reader, self._dense, self._tasks)

    def new_task(self):
        return TaskMonitor(self.intervals is not None, self.drift.stream)

    def new_workspace(self):
        return QuantileWorkspace()

    cpdef int resize(self, Py_ssize_t size, Py_ssize_t n_outputs) except -1:
        are_calendar = []
        for position in range(self.standardizer.size, size):
            kind = self._reader.kinds[self._dense.data[position]]
            are_calendar.append(kind is FeatureKind.CALENDAR)
        self.standardizer.resize(size)
        if self.intervals is not None:
            self.intervals.resize(size)
        return self.drift.resize(n_outputs, are_calendar)

    cdef double quantile(
        self,
        object workspace,
        FeatureVector x,
        object task,
        Question question,
        Predictions predictions,
        double probability,
    ) except? -1.0:
        self.standardizer.transform(x, (<QuantileWorkspace>workspace).z)
        age = predictions.age
        if age and not predictions.tested_age and self.intervals.can_forecast():
            history = None if task is None else (<TaskMonitor>task).ahead
            return self.intervals.quantile_ahead(
                workspace, x, history, task is not None, age, predictions.answer, probability
            )
        history = None if task is None else (<TaskMonitor>task).history
        return self.intervals.quantile(workspace, x, history, question, predictions, probability)

    cdef int update(
        self, FeatureVector x, object task, Predictions predictions, WeightedTarget y
    ) except -1:
        cdef DelayedTable history = None
        cdef ResidualDetector own = None
        if self.standardizer.size < x.n_dense:
            self._add_features(x.n_dense)
        if self.drift.n_outputs < self._weights.width:
            self.resize(self.standardizer.size, self._weights.width)
        self.standardizer.transform(x, self._z)
        if task is not None:
            history, own = (<TaskMonitor>task).history, (<TaskMonitor>task).detector
            self._follow_stream(own)
        if self.intervals is not None:
            self.intervals.update(x, self._z, history, predictions, y.value, self._clock)
        cdef bint tested_features = self.drift.stream.pending > 0 and self.drift.tests_features()
        sure = self.drift.update(x, self._z, own, predictions, y, self._clock.rows)
        if sure is not None:
            self.log.report(sure, int(self._clock.rows))
        if tested_features and self.drift.stream.pending == 0:
            self._refresh_units()
        return 0

    cdef int update_ahead(
        self, FeatureVector x, object task, Horizon horizon, double forecast, double target,
        DelayClock clock,
    ) except -1:
        cdef TaskMonitor own = task
        if own is not None and own.ahead is None:
            own.ahead = new_history()
        history, forecast = None if own is None else own.ahead, self.intervals.floored(forecast)
        return self.intervals.ahead.update(x, self._z, history, horizon, forecast, target, clock)

    cdef int _add_features(self, Py_ssize_t n_dense) except -1:
        if self._clock.rows <= FEATURE_SETTLING_ROWS:
            self.resize(n_dense, self.drift.n_outputs)
        elif self.next_size <= self.standardizer.size:
            self.next_size, self.next_row = n_dense, self._clock.rows + FEATURE_SETTLING_ROWS
        elif self._clock.rows >= self.next_row:
            self.resize(self.next_size, self.drift.n_outputs)
        return 0

    cdef inline int _follow_stream(self, ResidualDetector own) except -1:
        """Give a task's detector the stream's size, and the news of the stream's last alarm."""
        n_outputs, size = self.drift.stream.n_outputs, self.drift.stream.size
        if own.size < size or own.n_outputs < n_outputs:
            if len(self._tasks) * n_outputs * size <= MAX_TASK_TESTS:
                own.resize(n_outputs, size)
        if own.generation != self.drift.stream.generation:
            own.generation = self.drift.stream.generation
            own.restart(False)
        return 0

    cdef int _refresh_units(self) except -1:
        """Refresh the centres and factors that are out of date, unless that might hide a change."""
        cdef TaskMonitor own
        centres, factors = self.standardizer.centres.data, self.standardizer.factors.data
        for position in range(1, self.standardizer.size):
            if not (self.standardizer.is_stale(position) and self.drift.features.is_calm(position)):
                continue
            centre, factor = centres[position], factors[position]
            self.standardizer.refresh(position)
            shift, factor = (centres[position] - centre) * factor, factors[position] / factor
            self.drift.features.rebase(position, factor)
            for label in range(0 if self.drift.rare_classes is None else self.drift.n_outputs + 1):
                self.drift.rare_classes.tests.rebase(label, position, factor)
            self.drift.stream.rebase(position, shift, factor)
            for task in self._tasks.values():
                own = task.monitor
                if own is not None:
                    own.detector.rebase(position, shift, factor)
        return 0
