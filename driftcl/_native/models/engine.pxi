# Below this process noise scale, 2% of the rows hold all the error.
cdef const double RARE_TARGETS = 0.1
# With no evidence of how late labels come, the model prepares for this share of its rows.
cdef const double SAFE_LAG_SHARE = 1.0 / 16.0
cdef const double MAX_SAFE_LAG = 4096.0


@cython.final
cdef class ModelEngine(Engine):
    """Passes rows to the `model`, which is `linear` or a boosted model that holds it.

    Once a row has had a time, the `horizon` model follows that. For classes the `floor` comes last.

    The first rows are kept in `first_rows`, which is None once the model is warm. `delay` is a
    number of rows, unless it `is_auto`. At a delay of zero the estimator only serves to warn, once,
    and is no part of the state. `is_late` says which of its two sets of weights the model uses.
    """

    cdef readonly object params
    cdef readonly Model model
    cdef readonly LinearModel linear
    cdef public HorizonModel horizon
    cdef readonly ProbabilityFloor floor
    cdef readonly Monitor monitor
    cdef readonly TimeReader times
    cdef readonly DelayEstimator delay_estimator
    cdef public RepeatDetector repeats
    cdef readonly bint is_auto
    cdef public bint is_late
    cdef public list first_rows
    cdef public double least_target
    cdef double _delay
    cdef bint _may_warn, _was_predicted
    cdef long long _version
    cdef WeightedTarget _y

    def __init__(self, Reader reader, labels, params):
        Engine.__init__(self, reader, labels, True)
        self.params, self.first_rows, self.least_target = params, [], INFINITY
        self._y, self.times = WeightedTarget(), TimeReader(reader, params.time_column)
        self.reset()
        self.set_delay(0)

    def reset(self):
        """Start an untrained model, for the features and the classes that are known."""
        self.model = self.linear = LinearModel(self.reader, self.labels is None, self.params)
        if self.params.trees is not None:
            self.model = BoostedModel(self.linear, self.reader, self.params)
        self.monitor, self.horizon = ModelMonitor(self.linear, self.reader), None
        self.floor = None if self.labels is None else ProbabilityFloor()
        self.resize()

    cpdef int resize(self) except -1:
        self._version += 1
        self.model.resize(len(self.label_names))
        if self.floor is not None:
            self.floor.counts.reserve(len(self.label_names))
        return 0 if self.horizon is None else self.horizon.resize()

    cpdef Workspace new_workspace(self):
        return ModelWorkspace()

    cpdef HorizonModel new_horizon_model(self):
        cdef HorizonModel horizon = self.model.new_horizon_model(self.params)
        horizon.forecaster.seasons.has_dates = self.times.has_dates()
        return horizon

    def set_delay(self, delay):
        if self.is_auto and delay == "auto":
            return
        before, self.delay_estimator = self.delay(), DelayEstimator()
        self.is_auto, self._delay = delay == "auto", 0.0 if delay == "auto" else delay
        self._may_warn = delay == 0
        if self.is_auto and self.linear.clock.rows:  # it stands until it has been measured
            self.delay_estimator.delay, self.delay_estimator.is_known = before, True

    cpdef double delay(self) noexcept:
        if not self.is_auto:
            return self._delay
        return self.delay_estimator.delay if self.delay_estimator.is_known else self._safe_lag()

    cdef inline double _safe_lag(self) noexcept:
        return min(SAFE_LAG_SHARE * self.linear.clock.rows, MAX_SAFE_LAG)

    cdef inline bint _knows_delay(self) noexcept nogil:
        return self.delay_estimator.is_known or not self.is_auto

    @property
    def rows(self):
        return self.linear.clock.rows

    cpdef bint has_floor(self) noexcept nogil:
        """Whether a regression has had enough targets, none negative, to stay at or above 0."""
        return self.labels is None and self.first_rows is None and self.least_target >= 0

    # Predicting

    cpdef int score(self, Workspace workspace, task_id) except -1:
        cdef ModelWorkspace own = <ModelWorkspace>workspace
        cdef TaskState task = self.linear.tasks.find(task_id)
        own.time = self.times.read(own.row)
        self._transform(own, task)
        if task_id is not SHARED_TASK:
            self._note_prediction(own, task)
        if own.probabilities is not None:
            return self._find_quantiles(own, task, task_id is SHARED_TASK)
        if task_id is SHARED_TASK:
            own.version = -1
            self.model.predict_shared(own.x, False, own.latest)
        else:
            self._predict(own, task)
            self._predict_horizon(own, task)
        self._write_scores(own, task_id is SHARED_TASK, len(self.label_names))
        return 0

    cdef inline int _transform(self, ModelWorkspace workspace, TaskState task) except -1:
        """Make the workspace's row its vector."""
        workspace.fit(self.model, self.linear, self.horizon, workspace.row.size)
        workspace.x, workspace.previous_x = workspace.previous_x, workspace.x
        self._transform_values(
            workspace,
            workspace.row.indices.data,
            workspace.row.values.data,
            workspace.row.size,
            task,
        )
        if workspace.version == self._version and not are_equal(workspace.x, workspace.previous_x):
            workspace.version = -1
        return 0

    cdef inline void _transform_values(
        self,
        ModelWorkspace workspace,
        const Py_ssize_t* indices,
        const double* values,
        Py_ssize_t n,
        TaskState task,
    ) noexcept nogil:
        cdef PyObject* own = <PyObject*>task
        if task is None:
            own = <PyObject*>self.linear.tasks.unknown
        self.linear.preprocessor.transform(
            indices, values, n, (<TaskState>own).moments, workspace.marks, workspace.x
        )

    cdef inline bint _predict(self, ModelWorkspace workspace, TaskState task) noexcept:
        """Fill the workspace's latest output. Return whether it was there already."""
        if workspace.version == self._version and workspace.task is task:
            return True
        self.model.predict(workspace.x, task, False, workspace.latest)
        workspace.version, workspace.task, workspace.horizon_time = self._version, task, NAN
        return False

    cdef inline void _predict_horizon(self, ModelWorkspace workspace, TaskState task) noexcept nogil:
        """After the latest output, set the workspace's answer."""
        workspace.answer = workspace.latest.answer
        if self.horizon is None or workspace.time != workspace.time:
            return
        if workspace.time != workspace.horizon_time:
            workspace.horizon_time = workspace.time
            self.horizon.predict(
                workspace.time, task, workspace.latest, self.is_late, workspace.horizon
            )
        workspace.answer = workspace.horizon.answer.data

    cdef inline void _write_scores(
        self, ModelWorkspace workspace, bint is_shared, Py_ssize_t n_classes
    ) noexcept nogil:
        scores = workspace.scores.data
        self.linear.loss.scores(workspace.latest.shared if is_shared else workspace.answer, scores)
        if n_classes == 1:
            scores[0] = 1.0
        elif n_classes and not is_shared:
            self.floor.apply(scores, n_classes)
        elif scores[0] < 0 and self.has_floor():
            scores[0] = 0.0

    cdef inline bint _estimates_delay(self) noexcept:
        """An estimator that only serves to warn can rest while labels are plainly prompt."""
        return self.is_auto or (self._may_warn and not self._was_predicted)

    cdef inline int _note_prediction(self, ModelWorkspace workspace, TaskState task) except -1:
        if self._estimates_delay():
            row = sketch_row(workspace.row, self.linear.n_features, workspace.time)
            number = 0.0 if task is None else task.number
            self.delay_estimator.predicted(row, number, workspace.probabilities is not None)
        return 0

    cdef int score_rows(
        self, Workspace workspace, BatchReader rows, list task_ids, Table scores
    ) except -1:
        cdef ModelWorkspace own = <ModelWorkspace>workspace
        cdef RowBlock block = RowBlock()
        cdef Py_ssize_t n_classes = len(self.label_names)
        if own.probabilities is not None:
            return Engine.score_rows(self, own, rows, task_ids, scores)
        for i in range(rows.size):
            rows.read(i, False)
            task, own.time = self.linear.tasks.find(task_ids[i]), self.times.read(own.row)
            if task_ids[i] is not SHARED_TASK:
                self._note_prediction(own, task)
            block.append(own.row, own.time, task, task_ids[i] is SHARED_TASK)
            if block.is_full() or i + 1 == rows.size:
                own.fit(self.model, self.linear, self.horizon, block.longest)
                own.version = -1
                with nogil:
                    self._score_block(own, block, n_classes, scores, i + 1 - block.size)
                block.size = 0
        return 0

    cdef void _score_block(
        self,
        ModelWorkspace workspace,
        RowBlock block,
        Py_ssize_t n_classes,
        Table scores,
        Py_ssize_t first,
    ) noexcept nogil:
        for i in range(block.size):
            start, task = block.ends.data[i], block.task(i)
            indices, values = block.indices.data + start, block.values.data + start
            self._transform_values(
                workspace, indices, values, block.ends.data[i + 1] - start, <TaskState>task
            )
            if block.is_shared.data[i]:
                self.model.predict_shared(workspace.x, False, workspace.latest)
            else:
                self.model.predict(workspace.x, <TaskState>task, False, workspace.latest)
                workspace.time, workspace.horizon_time = block.times.data[i], NAN
                self._predict_horizon(workspace, <TaskState>task)
            self._write_scores(workspace, block.is_shared.data[i], n_classes)
            for j in range(scores.width):
                scores.row(first + i)[j] = workspace.scores.data[j]

    def quantiles(self, rows, task_id, tuple probabilities, bint is_batch):
        """An array of [row, probability] for a batch. For one row, a list."""
        cdef ModelWorkspace workspace = <ModelWorkspace>self.begin(False)
        try:
            workspace.probabilities = probabilities
            if is_batch:
                return self.score_many(workspace, rows, task_id, len(probabilities))
            workspace.scores.reserve(len(probabilities))
            self.score_one(workspace, rows, task_id)
            return [workspace.scores.data[i] for i in range(len(probabilities))]
        finally:
            workspace.probabilities = None
            self.end(workspace, False)

    cdef int _find_quantiles(
        self, ModelWorkspace workspace, TaskState task, bint is_shared
    ) except -1:
        cdef HorizonOutput ahead = workspace.horizon
        self._predict(workspace, task)
        self._predict_horizon(workspace, task)
        predictions, age = predictions_of(workspace.latest, workspace.latest, workspace.answer), 0.0
        if not is_shared and workspace.answer != workspace.latest.answer and ahead.has_forecast:
            if not (self._knows_delay() and self.horizon.is_usual(ahead, self.is_late)):
                age = ahead.forecast.age
        if workspace.monitor_workspace is None:
            workspace.monitor_workspace = self.monitor.new_workspace()
        for i in range(len(workspace.probabilities)):
            probability = workspace.probabilities[i]
            if i and age and workspace.scores.data[0] == self.least_target == 0:
                probability -= workspace.probabilities[0]  # nothing can miss below the interval
            workspace.scores.data[i] = self.monitor.quantile(
                workspace.monitor_workspace,
                workspace.x,
                None if task is None else task.monitor,
                FOR_SHARED if is_shared else FOR_PRESENT if task is None else FOR_TASK,
                predictions,
                age,
                probability,
            )
        return 0

    # Learning

    cpdef int update(self, Workspace workspace, double target, double weight, task_id) except -1:
        cdef ModelWorkspace own = <ModelWorkspace>workspace
        cdef TaskState task = self.linear.tasks.find(task_id)
        if self.times.update(own.row, task_id):
            self._forget_times()
        own.time, self._y.is_repeat = self.times.read(own.row), False
        if self._estimates_delay():
            self._note_label(own, 0.0 if task is None else task.number, target)
        if len(self.label_names) > self.linear.loss.n_outputs + 1:
            self.resize()
        self.least_target = min(self.least_target, target)
        if self.first_rows is None:
            self._learn(own, target, weight, task_id, task)
        else:
            self._warm_up(own, target, weight, task_id)
        if self._may_warn and self.delay_estimator.is_steady and self.delay_estimator.delay >= 1:
            # Not through `notices.add`, which would make the saved state depend on predictions.
            self.notices.waiting.append(late_labels_warning(round(self.delay_estimator.delay)))
            self._may_warn = False
        return 0

    cdef int _forget_times(self) except -1:
        """Another column has turned out to be the time."""
        self.horizon = None
        for task in self.linear.tasks.table.entries.values():
            task.history = None
        for row in self.first_rows or ():
            row.time = NAN
        return 0

    cdef inline int _note_label(
        self, ModelWorkspace workspace, double task, double target
    ) except -1:
        row = sketch_row(workspace.row, self.linear.n_features, workspace.time)
        if self.delay_estimator.learnt(row, task) or not self.is_auto:
            return 0
        if self.repeats is None:
            self.repeats = RepeatDetector()
        is_repeat = self.repeats.update(workspace.row, row.key + task, target)
        self._y.is_repeat = is_repeat and self.first_rows is None
        return 0

    cdef int _learn(
        self, ModelWorkspace workspace, double target, double weight, task_id, TaskState task
    ) except -1:
        """The path of a labelled row."""
        cdef bint has_time = workspace.time == workspace.time and not self._y.is_repeat
        cdef LinearModel linear = self.linear
        cdef WeightedTarget y = self._y
        if task is not None:
            task = linear.tasks.enter(task_id, task)
        if has_time and self.horizon is None:
            self.horizon = self.new_horizon_model()
        self._follow_delay()
        y.value, y.weight, y.robust_weight = target, weight, self._observe(workspace, task)

        self._was_predicted = self._predict(workspace, task)
        self._version += 1
        cdef FeatureVector x = workspace.x
        cdef Output latest = workspace.latest
        if task is not None and not latest.task_has_all_rows:
            linear.tasks.add_features(task, x, latest.task_rows)
        cdef Output issued = self._predict_issued(workspace, task, has_time)

        self.model.update(x, task, latest, issued, y)
        if y.is_repeat:
            return 0
        self._score_label(workspace, task, issued)
        if has_time:
            self._learn_horizon(workspace, task, issued)
        if not self._knows_delay() and issued is not latest:
            self.model.update_spares(latest, y)
        return 0

    cdef inline void _follow_delay(self) noexcept:
        cdef bint is_late = self.delay() > 0 or not self._knows_delay()
        if is_late != self.is_late:
            self.model.switch_delay()
            self.is_late, self._version = is_late, self._version + 1

    cdef inline Output _predict_issued(self, ModelWorkspace workspace, TaskState task, bint has_time):
        """The row's output as it was when it was predicted. This also sets its answer."""
        cdef LinearModel linear = self.linear
        cdef Output issued = workspace.latest
        # Between rare large targets, older weights show nothing of the jump that follows each one.
        # Such errors do not come in runs, so a prompt prediction flatters no tracker.
        cdef bint is_rare = self.is_late and linear.ensemble.combiner.noise.noise_scale() < RARE_TARGETS
        linear.clock.tick(0.0 if is_rare else self.delay())
        if linear.clock.epoch:
            workspace.fit_issued()
            issued = workspace.issued
            self.model.snapshot(workspace.x, task, workspace.latest.task_rows)
            self.model.predict(workspace.x, task, True, issued)
        workspace.answer = issued.answer
        if has_time:
            self.horizon.snapshot(max(self.delay(), self._safe_lag(), 1.0))
            if not self.is_late:
                self._predict_horizon(workspace, task)
            elif self._knows_delay():
                self.horizon.predict_issued(workspace.time, task, issued, workspace.horizon)
                workspace.answer = workspace.horizon.answer.data
        return issued

    cdef inline int _score_label(
        self, ModelWorkspace workspace, TaskState task, Output issued
    ) except -1:
        """Pass the answer as it was issued to the floor and the monitor."""
        cdef WeightedTarget y = self._y
        cdef Py_ssize_t n_classes = len(self.label_names)
        if n_classes:
            n_classes = max(n_classes, 2)
            workspace.scores.reserve(n_classes)
            self.linear.loss.scores(workspace.answer, workspace.scores.data)
            self.floor.update(workspace.scores.data, n_classes, <Py_ssize_t>y.value, y.weight, self.delay() if self._knows_delay() else 0.0)
        if task is not None and task.monitor is None:
            task.monitor = self.monitor.new_task()
        predictions = predictions_of(workspace.latest, issued, workspace.answer)
        return self.monitor.update(workspace.x, None if task is None else task.monitor, predictions, y)

    cdef int _learn_horizon(self, ModelWorkspace workspace, TaskState task, Output issued) except -1:
        cdef HorizonModel horizon = self.horizon
        cdef HorizonOutput practice = horizon.practice
        came_back = workspace.horizon if self._knows_delay() else None
        horizon.update(workspace.time, task, workspace.latest, issued.answer, came_back, self._y, self.is_late)
        if self.labels is not None or not practice.has_forecast:
            return 0
        return self.monitor.update_ahead(
            workspace.x,
            None if task is None else task.monitor,
            Horizon(practice.forecast.age, practice.forecast.unit),
            practice.answer.data[0],
            self._y.value,
            horizon.clock,
        )

    cdef inline double _observe(self, ModelWorkspace workspace, TaskState task) except -1.0:
        """Update the features' statistics, make the row's vector, and return its robust weight."""
        cdef Preprocessor preprocessor = self.linear.preprocessor
        # Three outlying rows of one task are that task's own scale, however far apart they come.
        weight = preprocessor.observe(workspace.row, task is not None and task.outlier_rows >= 2)
        if task is not None:
            task.outlier_rows = task.outlier_rows + 1.0 if preprocessor.had_outlier else 0.0
        cdef bint has_new_dense = preprocessor.n_dense > self.linear.n_dense
        if has_new_dense or preprocessor.statistics.n_features > self.linear.n_features:
            self.resize()
        self._transform(workspace, task)
        if has_new_dense:
            self.linear.least_squares.add_dense(workspace.x)
        preprocessor.update_moments(workspace.x)
        while preprocessor.scale_changes:
            feature, factor = preprocessor.scale_changes.pop()
            self.model.rescale(workspace.x, task, feature, factor)
            self._version += 1
        return weight

    cdef int _warm_up(
        self, ModelWorkspace workspace, double target, double weight, task_id
    ) except -1:
        """The first rows are learnt twice: on arrival, and afresh once outliers can be told."""
        cdef list rows = self.first_rows
        rows.append(_warm_up.first_row(workspace.row, target, weight, task_id, workspace.time))
        if len(rows) < _warm_up.WARM_UP_ROWS:
            if len(rows) == 1:
                self.model.start(target, weight)
                self._version += 1
            rows = rows[len(rows) - 1 :]
        else:
            rows, self.first_rows = _warm_up.without_outliers(rows), None
            self.reset()
            target, weight, error = _warm_up.typical_target(rows)
            self.model.start(target, weight)
            if self.labels is None:
                self.linear.outlier_filter.start(error)
            for row in rows:
                row.write_to(workspace.row)
                self.linear.preprocessor.survey(workspace.row)
            self.linear.preprocessor.end_survey()
        for row in rows:
            row.write_to(workspace.row)
            task, workspace.time = self.linear.tasks.find(row.task), row.time
            self._learn(workspace, row.target, row.weight, row.task, task)
        return 0

    # Explaining. The caller holds the lock.

    def inspect(self, x, task_id):
        """A workspace of the caller's own, with the whole forward pass of a row."""
        cdef ModelWorkspace workspace = ModelWorkspace()
        cdef TaskState task = self.linear.tasks.find(task_id)
        self.reader.read(x, workspace.row)
        workspace.time = self.times.read(workspace.row)
        self._transform(workspace, task)
        self._predict(workspace, task)
        self._predict_horizon(workspace, task)
        return workspace

    def raw_prediction(self, ModelWorkspace workspace, task_id):
        """The outputs for the workspace's vector."""
        cdef Table raw = Table(1, self.linear.loss.n_outputs)
        self._raw_prediction(workspace, task_id, raw.data)
        return raw.flat

    def probe(self, ModelWorkspace workspace, task_id, features, values):
        """An array of [probe, output]. Each probe is a row with one value, which is not clipped."""
        cdef Table raw = Table(len(features), self.linear.loss.n_outputs)
        cdef FeatureVector x = workspace.x
        workspace.fit(self.model, self.linear, self.horizon, 1)
        for i in range(len(features)):
            if not 0 <= features[i] < self.linear.n_features:
                raise IndexError(f"there is no feature {features[i]}")
            x.indices.data[1], x.values.data[1] = features[i], values[i]
            x.n_dense, x.size = 1, 2 if x.indices.data[1] else 1
            self._raw_prediction(workspace, task_id, raw.row(i))
        return raw.array[: len(features)]

    cdef int _raw_prediction(self, ModelWorkspace workspace, task_id, double* raw) except -1:
        self.model.predict(workspace.x, self.linear.tasks.find(task_id), False, workspace.latest)
        found = workspace.latest.shared if task_id is SHARED_TASK else workspace.latest.answer
        copy(raw, found, self.linear.loss.n_outputs)
        return 0


cdef inline Predictions predictions_of(Output latest, Output issued, const double* answer) noexcept:
    return Predictions(answer[0], issued.present[0], latest.shared[0], latest.linear_shared)


cdef str late_labels_warning(rows):
    return (
        f"labels come about {rows:,} row{'s' * (rows > 1)} after their predictions, but delay=0 "
        "makes the model count on having each one at once, which can make it far worse. Set "
        f"delay={rows} or delay='auto'."
    )
