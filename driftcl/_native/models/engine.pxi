# Below this process noise scale, 2% of the rows hold all the error.
cdef const double RARE_TARGETS = 0.1


@cython.final
cdef class ModelEngine(Engine):
    """Passes rows to the `model`, which is `linear` or a boosted model that holds it.

    The first rows are kept in `first_rows`, which is None once the model is warm. `delay` is a
    number of rows, unless it `is_auto`. At a delay of zero the estimator only serves to warn, once,
    and is no part of the state.
    """

    cdef readonly object params
    cdef readonly Model model
    cdef readonly LinearModel linear
    cdef readonly Monitor monitor
    cdef readonly DelayEstimator delay_estimator
    cdef readonly bint is_auto
    cdef public list first_rows
    cdef public double least_target
    cdef double _delay
    cdef bint _may_warn, _was_predicted
    cdef long long _version
    cdef WeightedTarget _y

    def __init__(self, Reader reader, labels, params):
        Engine.__init__(self, reader, labels, True)
        self.params, self.first_rows, self.least_target = params, [], INFINITY
        self._y = WeightedTarget()
        self.set_delay(0)
        self.reset()

    def reset(self):
        """Start an untrained model, for the features and the classes that are known."""
        self.model = self.linear = LinearModel(self.reader, self.labels is None, self.params)
        if self.params.trees is not None:
            self.model = BoostedModel(self.linear, self.reader, self.params)
        self.monitor = ModelMonitor(self.linear, self.reader)
        self.resize()

    cpdef int resize(self) except -1:
        self._version += 1
        return self.model.resize(len(self.label_names))

    cpdef Workspace new_workspace(self):
        return ModelWorkspace()

    def set_delay(self, delay):
        if not (self.is_auto and delay == "auto"):
            self.is_auto, self._delay = delay == "auto", 0.0 if delay == "auto" else delay
            self.delay_estimator, self._may_warn = DelayEstimator(), delay == 0

    cpdef double delay(self) noexcept:
        return self.delay_estimator.delay if self.is_auto else self._delay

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
        self._transform(own, task)
        if task_id is not SHARED_TASK:
            self._note_prediction(own.row, task)
        if own.probabilities is not None:
            return self._find_quantiles(own, task, task_id is SHARED_TASK)
        if task_id is SHARED_TASK:
            own.version = -1
            self.model.predict_shared(own.x, False, own.latest)
            self._write_scores(own.latest.shared, own.scores.data, len(self.label_names))
        else:
            self._predict(own, task)
            self._write_scores(own.latest.answer, own.scores.data, len(self.label_names))
        return 0

    cdef inline int _transform(self, ModelWorkspace workspace, TaskState task) except -1:
        """Make the workspace's row its vector."""
        workspace.fit(self.model, self.linear, workspace.row.size)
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
        workspace.version, workspace.task = self._version, task
        return False

    cdef inline void _write_scores(
        self, const double* raw, double* scores, Py_ssize_t n_classes
    ) noexcept nogil:
        self.linear.loss.scores(raw, scores)
        if n_classes == 1:
            scores[0] = 1.0
        elif scores[0] < 0 and self.has_floor():
            scores[0] = 0.0

    cdef inline bint _estimates_delay(self) noexcept:
        """An estimator that only serves to warn can rest while labels are plainly prompt."""
        return self.is_auto or (self._may_warn and not self._was_predicted)

    cdef inline int _note_prediction(self, Row row, TaskState task) except -1:
        if self._estimates_delay():
            key = row_key(row, self.linear.n_features)
            self.delay_estimator.predicted(key, 0.0 if task is None else task.number)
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
            task = self.linear.tasks.find(task_ids[i])
            if task_ids[i] is not SHARED_TASK:
                self._note_prediction(own.row, task)
            block.append(own.row, task, task_ids[i] is SHARED_TASK)
            if block.is_full() or i + 1 == rows.size:
                own.fit(self.model, self.linear, block.longest)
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
                self._write_scores(workspace.latest.shared, workspace.scores.data, n_classes)
            else:
                self.model.predict(workspace.x, <TaskState>task, False, workspace.latest)
                self._write_scores(workspace.latest.answer, workspace.scores.data, n_classes)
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
        self._predict(workspace, task)
        if workspace.monitor_workspace is None:
            workspace.monitor_workspace = self.monitor.new_workspace()
        for i in range(len(workspace.probabilities)):
            workspace.scores.data[i] = self.monitor.quantile(
                workspace.monitor_workspace,
                workspace.x,
                None if task is None else task.monitor,
                FOR_SHARED if is_shared else FOR_PRESENT if task is None else FOR_TASK,
                predictions_of(workspace.latest, workspace.latest),
                workspace.probabilities[i],
            )
        return 0

    # Learning

    cpdef int update(self, Workspace workspace, double target, double weight, task_id) except -1:
        cdef ModelWorkspace own = <ModelWorkspace>workspace
        cdef TaskState task = self.linear.tasks.find(task_id)
        if self._estimates_delay():
            key = row_key(own.row, self.linear.n_features)
            self.delay_estimator.learnt(key, 0.0 if task is None else task.number)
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

    cdef int _learn(
        self, ModelWorkspace workspace, double target, double weight, task_id, TaskState task
    ) except -1:
        """The path of a labelled row."""
        cdef bint is_rare
        cdef LinearModel linear = self.linear
        cdef WeightedTarget y = self._y
        if task is not None:
            task = linear.tasks.enter(task_id, task)
        y.value, y.weight, y.robust_weight = target, weight, self._observe(workspace, task)

        self._was_predicted = self._predict(workspace, task)
        self._version += 1
        cdef FeatureVector x = workspace.x
        cdef Output latest = workspace.latest, issued = workspace.latest
        if task is not None and not latest.task_has_all_rows:
            linear.tasks.add_features(task, x, latest.task_rows)

        # Between rare large targets, older weights show nothing of the jump that follows each one.
        # Such errors do not come in runs, so a prompt prediction flatters no tracker.
        delay = self.delay()
        is_rare = delay > 0 and linear.ensemble.combiner.noise.noise_scale() < RARE_TARGETS
        linear.clock.tick(0.0 if is_rare else delay)
        if linear.clock.epoch:
            workspace.fit_issued()
            issued = workspace.issued
            self.model.snapshot(x, task, latest.task_rows)
            self.model.predict(x, task, True, issued)

        self.model.update(x, task, latest, issued, y)
        if task is not None and task.monitor is None:
            task.monitor = self.monitor.new_task()
        own = None if task is None else task.monitor
        return self.monitor.update(x, own, predictions_of(latest, issued), y)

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
        rows.append(_warm_up.first_row(workspace.row, target, weight, task_id))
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
            task = self.linear.tasks.find(row.task)
            self._learn(workspace, row.target, row.weight, row.task, task)
        return 0

    # Explaining. The caller holds the lock.

    def inspect(self, x, task_id):
        """A workspace of the caller's own, with the whole forward pass of a row."""
        cdef ModelWorkspace workspace = ModelWorkspace()
        cdef TaskState task = self.linear.tasks.find(task_id)
        self.reader.read(x, workspace.row)
        self._transform(workspace, task)
        self._predict(workspace, task)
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
        workspace.fit(self.model, self.linear, 1)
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


cdef inline Predictions predictions_of(Output latest, Output issued) noexcept:
    return Predictions(issued.answer[0], issued.present[0], latest.shared[0], latest.linear_shared)


cdef str late_labels_warning(rows):
    return (
        f"labels come about {rows:,} row{'s' * (rows > 1)} after their predictions, but delay=0 "
        "makes the model count on having each one at once, which can make it far worse. Set "
        f"delay={rows} or delay='auto'."
    )
