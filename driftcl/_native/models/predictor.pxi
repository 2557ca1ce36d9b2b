# With no evidence of how late labels come, the model prepares for this share of its rows.
cdef const double ASSUMED_SHARE = 1.0 / 16.0


cdef class ModelPredictor(Engine):
    """The half of `ModelEngine` that predicts. It writes only to workspaces and the estimator.

    A row passes through the `model`, which is `linear` or a boosted model that holds it. Once a row
    has had a time, the `horizon` model follows that. Then come the `ids`, and then the
    `offset_blend` or, for classes, the `floor`. With `monotone` constraints, an answer is put
    together from several such passes.

    The first rows are kept in `first_rows`, which is None once the model is warm. `delay` is a
    number of rows, unless it `is_auto`. At a delay of zero the estimator only serves to warn, once,
    and is no part of the state. `is_late` says which of its two sets of weights the model uses.
    Until the delay is known, one is assumed, which is at most `delay_limit`. `least_target` decides
    the floor at zero, and `low_target` and `high_target` bound the answer for an outlier.
    """

    cdef readonly Model model
    cdef readonly LinearModel linear
    cdef public HorizonModel horizon
    cdef readonly IdModel ids
    cdef readonly ProbabilityFloor floor
    cdef readonly OffsetBlend offset_blend
    cdef readonly MonotoneFilter monotone
    cdef readonly Monitor monitor
    cdef readonly TimeReader times
    cdef readonly DelayEstimator delay_estimator
    cdef readonly bint is_auto
    cdef public bint is_late
    cdef public list first_rows
    cdef public double least_target, low_target, high_target, delay_limit
    cdef double _delay
    cdef bint _may_warn, _was_cached
    cdef long long _version

    cpdef Workspace new_workspace(self):
        cdef ModelWorkspace workspace = ModelWorkspace()
        if self.offset_blend is not None:
            workspace.blend = Combination(1, self.offset_blend.present)
        return workspace

    cpdef double delay(self) noexcept:
        if not self.is_auto:
            return self._delay
        return self.delay_estimator.delay if self._knows_delay() else self._assumed_delay()

    @cython.final
    cdef inline double _assumed_delay(self) noexcept:
        return min(ASSUMED_SHARE * self.linear.clock.rows, self.delay_limit)

    @cython.final
    cdef inline bint _knows_delay(self) noexcept nogil:
        return self.delay_estimator.is_known or not self.is_auto

    def knows_delay(self):
        return self._knows_delay()

    @property
    def rows(self):
        return self.linear.clock.rows

    def has_floor(self):
        """Whether a regression has had no negative target, and so stays at or above 0."""
        return self._has_floor()

    @cython.final
    cdef inline bint _has_floor(self) noexcept nogil:
        return self.labels is None and self.least_target >= 0

    cpdef int score(self, Workspace workspace, task_id) except -1:
        cdef ModelWorkspace own = <ModelWorkspace>workspace
        cdef TaskState task = self.linear.tasks.find(task_id)
        cdef bint is_unknown = own.row.size == 0 and self._impute_all(own.row)
        own.time = self.times.read(own.row)
        if task_id is not SHARED_TASK:
            self._note_prediction(own, task)
        if is_unknown and (task is None or not task.number):
            if own.probabilities is None:
                return self._write_base_rate(own.scores.data)
            if self.high_target - self.low_target < INFINITY:
                return self._write_base_quantiles(own)
        if self.monotone is not None and len(self.label_names) != 1:
            return self._score_monotone(own, task, task_id)
        return self._score_row(own, task, task_id)

    cdef int _score_monotone(self, ModelWorkspace workspace, TaskState task, task_id) except -1:
        cdef RowScore function = RowScore(self, workspace, task, task_id)
        found = []
        for function.output in range(len(workspace.probabilities or [0])):
            found.append(self.monotone.apply(function, self.linear.preprocessor.statistics))
        scores = workspace.scores.data
        if self.labels is not None:
            scores[self._label_order[1]] = 1.0 / (1.0 + bounded_exp(-found[0]))
            scores[self._label_order[0]] = 1.0 / (1.0 + bounded_exp(found[0]))
            return 0
        least = 0.0 if self._has_floor() and self.offset_blend is None else -INFINITY
        for i, score in enumerate(found):
            scores[i] = max(score, least)
        return 0

    @cython.final
    cdef inline int _score_row(self, ModelWorkspace own, TaskState task, task_id) except -1:
        self._transform(own, task)
        if task_id is not SHARED_TASK:
            self.ids.columns.read(own.row, task, task_id, own.ids.ids.data)
        if own.probabilities is not None:
            return self._find_quantiles(own, task, task_id is SHARED_TASK)
        if task_id is SHARED_TASK:
            own.version = -1
            self.model.predict_shared(own.x, False, own.latest)
        else:
            self._predict(own, task)
            self._predict_answer(own, task)
        self._write_scores(own, task_id is SHARED_TASK, len(self.label_names))
        return 0

    cpdef bint expects_features(self) except -1:
        """Whether some column has been in nearly every row."""
        cdef Preprocessor preprocessor = self.linear.preprocessor
        rows_with = {}
        for feature in preprocessor.dense.flat[1 : preprocessor.n_dense].tolist():
            name = self.reader.names[feature]
            rows_with[name] = rows_with.get(name, 0.0) + preprocessor.statistics.of(feature).seen
        most = max(rows_with.values(), default=0.0)
        return self.first_rows is None and most >= STEADY_SHARE * preprocessor.statistics.rows

    cdef bint _impute_all(self, Row row) except -1:
        """Given a row with no values: if that is a mistake, warn, and make all features missing."""
        cdef Preprocessor preprocessor = self.linear.preprocessor
        if row.has_known_column or not row.keys or not self.expects_features():
            return False
        problem = no_known_feature(row.keys, self.reader.known_keys())
        warn("no known feature", f"{problem}. It gives the base rate", "check the row's keys")
        row.reserve(preprocessor.n_dense)
        row.size = preprocessor.n_dense - 1
        for i in range(row.size):
            row.indices.data[i], row.values.data[i] = preprocessor.dense.data[i + 1], NAN
        return True

    cdef int _write_base_rate(self, double* scores) except -1:
        cdef DriftEnsemble ensemble = self.linear.ensemble
        if self.labels is None:
            tracker = ensemble.bank.names.index(self.params.base_tracker)
            scores[0] = ensemble.state.levels.data[tracker]
        for c in range(len(self.label_names)):
            counts = self.linear.least_squares.replay.counts
            scores[c] = counts.flat[c] / counts.flat.sum()
        return 0

    cdef int _write_base_quantiles(self, ModelWorkspace workspace) except -1:
        """With nothing known of a row, its target may be anywhere that one has been."""
        cdef double base
        self._write_base_rate(&base)
        ends = self.low_target, base, self.high_target
        for i, probability in enumerate(workspace.probabilities):
            workspace.scores.data[i] = np.interp(probability, (0.0, 0.5, 1.0), ends)
        return 0

    @cython.final
    cdef inline int _transform(self, ModelWorkspace workspace, TaskState task) except -1:
        """Make the workspace's row its vector."""
        workspace.fit(self.model, self.linear, self.horizon, self.ids, workspace.row.size)
        if self.offset_blend is not None:
            workspace.offset = self.offset_blend.read(workspace.row)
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

    @cython.final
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

    @cython.final
    cdef inline bint _predict(self, ModelWorkspace workspace, TaskState task) noexcept:
        """Fill the workspace's latest output. Return whether it was there already."""
        if workspace.version == self._version and workspace.task is task:
            return True
        self.model.predict(workspace.x, task, False, workspace.latest)
        workspace.version, workspace.task, workspace.horizon_time = self._version, task, NAN
        return False

    @cython.final
    cdef inline void _predict_horizon(
        self, ModelWorkspace workspace, TaskState task
    ) noexcept nogil:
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

    @cython.final
    cdef inline void _predict_answer(self, ModelWorkspace workspace, TaskState task) noexcept nogil:
        """The stages after the model. The row's ids must have been read."""
        self._predict_horizon(workspace, task)
        elapsed, time = NAN, workspace.time
        if self.horizon is not None and time == time and workspace.horizon.uses_forecast:
            elapsed = workspace.horizon.elapsed
        answer = self.ids.predict(
            time, elapsed, task, workspace.latest, workspace.answer, workspace.ids
        )
        workspace.answer = self._finished(workspace, answer, False)

    @cython.final
    cdef inline const double* _finished(
        self, ModelWorkspace workspace, const double* answer, bint is_shared
    ) noexcept nogil:
        answer = self._bounded(workspace, answer)
        offset = workspace.offset
        if isnan(offset):
            return answer
        return self.offset_blend.predict(offset, answer, is_shared, False, workspace.blend)

    @cython.final
    cdef inline const double* _bounded(
        self, ModelWorkspace workspace, const double* answer
    ) noexcept nogil:
        """A number far out of range may be in another unit, so its part is held in range."""
        workspace.excess = 0.0
        if self.labels is not None or not workspace.x.n_outliers:
            return answer
        weights, part = self.linear.least_squares.weights.data, 0.0
        for i in range(workspace.x.n_outliers):
            offset = workspace.x.outlier_offsets.data[i]
            part += fabs(weights[workspace.x.outliers.data[i]] * offset)
        excess = answer[0] - clip(answer[0], self.low_target, self.high_target)
        workspace.excess = clip(excess, -part, part)
        workspace.bounded = answer[0] - workspace.excess
        return &workspace.bounded

    @cython.final
    cdef inline const double* _final(self, ModelWorkspace workspace, bint is_shared) noexcept nogil:
        if is_shared:
            return self._finished(workspace, workspace.latest.shared, True)
        return workspace.answer

    @cython.final
    cdef inline void _write_scores(
        self, ModelWorkspace workspace, bint is_shared, Py_ssize_t n_classes
    ) noexcept nogil:
        scores = workspace.scores.data
        self.linear.loss.scores(self._final(workspace, is_shared), scores)
        if n_classes == 1:
            scores[0] = 1.0
        elif n_classes and not is_shared and isnan(workspace.offset):
            self.floor.apply(scores, n_classes)
        elif scores[0] < 0 and self._has_floor() and not workspace.offset < 0:
            scores[0] = 0.0

    @cython.final
    cdef inline bint _estimates_delay(self) noexcept:
        """An estimator that only serves to warn can rest while labels are plainly prompt."""
        return self.is_auto or (self._may_warn and not self._was_cached)

    @cython.final
    cdef inline int _note_prediction(self, ModelWorkspace workspace, TaskState task) except -1:
        if self._estimates_delay():
            row = sketch_row(workspace.row, self.linear.n_features, workspace.time)
            number = 0.0 if task is None else task.number
            is_quantile, has_time = workspace.probabilities is not None, not isnan(workspace.time)
            self.delay_estimator.predicted(row, number, is_quantile, has_time)
        return 0

    cdef int score_rows(
        self, Workspace workspace, BatchReader rows, list task_ids, Table scores
    ) except -1:
        cdef ModelWorkspace own = <ModelWorkspace>workspace
        cdef RowBlock block = RowBlock(self.ids.columns.size)
        cdef Py_ssize_t n_classes = len(self.label_names)
        if not (own.probabilities is None and self.offset_blend is None and self.monotone is None):
            return Engine.score_rows(self, own, rows, task_ids, scores)
        unknown = []
        for i in range(rows.size):
            rows.read(i, False)
            task, own.time = self.linear.tasks.find(task_ids[i]), self.times.read(own.row)
            if own.row.size == 0 and self._impute_all(own.row):
                unknown += [i] * (task is None or not task.number)
            block.append(own.row, own.time, task, task_ids[i] is SHARED_TASK)
            if task_ids[i] is not SHARED_TASK:
                self._note_prediction(own, task)
                self.ids.columns.read(own.row, task, task_ids[i], block.ids.row(block.size - 1))
            if block.is_full() or i + 1 == rows.size:
                own.fit(self.model, self.linear, self.horizon, self.ids, block.longest)
                own.version = -1
                with nogil:
                    self._score_block(own, block, n_classes, scores, i + 1 - block.size)
                block.size = 0
        for place in unknown:
            self._write_base_rate(scores.row(place))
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
                copy(workspace.ids.ids.data, block.ids.row(i), block.ids.width)
                self._predict_answer(workspace, <TaskState>task)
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
        self._predict(workspace, task)
        if is_shared:
            workspace.answer, workspace.excess = workspace.latest.answer, 0.0
        else:
            self._predict_answer(workspace, task)
        cdef bint has_time = workspace.time == workspace.time and not is_shared
        predictions = self._predictions(workspace, workspace.latest, has_time)
        cdef bint is_backtested = predictions.age and not predictions.tested_age
        if workspace.monitor_workspace is None:
            workspace.monitor_workspace = self.monitor.new_workspace()
        for i in range(len(workspace.probabilities)):
            probability = workspace.probabilities[i]
            if i and is_backtested and workspace.scores.data[0] == self.least_target == 0:
                probability -= workspace.probabilities[0]  # nothing can miss below the interval
            workspace.scores.data[i] = self.monitor.quantile(
                workspace.monitor_workspace,
                workspace.x,
                None if task is None else task.monitor,
                FOR_SHARED if is_shared else FOR_PRESENT if task is None else FOR_TASK,
                predictions,
                probability,
            )
            if (probability > 0.5) == (workspace.excess > 0):  # the value may be right after all
                share = min(fabs(4.0 * probability - 2.0), 1.0)
                workspace.scores.data[i] += share * workspace.excess
            if 0 <= self.least_target < INFINITY and not workspace.offset < 0:
                workspace.scores.data[i] = max(workspace.scores.data[i], 0.0)
        return 0

    @cython.final
    cdef inline Predictions _predictions(
        self, ModelWorkspace workspace, Output issued, bint has_forecast
    ) noexcept:
        latest, age, tested_age = workspace.latest, 0.0, 0.0
        if has_forecast and self.horizon is not None and workspace.horizon.uses_forecast:
            age = workspace.horizon.forecast.age
            if self._knows_delay():
                tested_age = self.horizon.tested_age(workspace.horizon, self.is_late)
        answer, present = workspace.answer[0], issued.present[0]
        return Predictions(answer, present, latest.shared[0], latest.linear_shared, age, tested_age)

    # Explaining. The caller holds the lock.

    def inspect(self, x, task_id):
        """A workspace of the caller's own, with the whole forward pass of a row."""
        cdef ModelWorkspace workspace = <ModelWorkspace>self.new_workspace()
        cdef TaskState task = self.linear.tasks.find(task_id)
        self.reader.read(x, workspace.row)
        self.reader.impute_unknown(workspace.row)
        workspace.time = self.times.read(workspace.row)
        self._transform(workspace, task)
        self._predict(workspace, task)
        self.ids.columns.read(workspace.row, task, task_id, workspace.ids.ids.data)
        self._predict_answer(workspace, task)
        return workspace

    def raw_prediction(self, ModelWorkspace workspace, task_id):
        """The model's outputs for the workspace's vector, before the later stages."""
        cdef Table raw = Table(1, self.linear.loss.n_outputs)
        self._raw_prediction(workspace, task_id, raw.data)
        return raw.flat

    def final_prediction(self, ModelWorkspace workspace, task_id):
        """The outputs that `score` turns into an answer, for a workspace that is just inspected."""
        cdef Py_ssize_t n_outputs = self.linear.loss.n_outputs, n_classes = len(self.label_names)
        cdef Table raw = Table(1, n_outputs), p = Table(1, n_outputs + 1)
        is_shared = task_id is SHARED_TASK
        copy(raw.data, self._final(workspace, is_shared), n_outputs)
        if n_classes > 1 and not is_shared and isnan(workspace.offset):
            self.linear.loss.scores(raw.data, p.data)
            if self.floor.apply(p.data, n_classes):
                scores = np.log(np.maximum(p.flat, 1e-300))
                return scores[1:] - scores.mean()
        return raw.flat

    def monotone_step(self, ModelWorkspace workspace, task_id, Constraint only=None):
        """What the constraints, or only one of them, add to `final_prediction`."""
        if self.monotone is None or len(self.label_names) == 1:
            return 0.0
        cdef RowScore function = RowScore(self, workspace, self.linear.tasks.find(task_id), task_id)
        constrained = self.monotone.apply(function, self.linear.preprocessor.statistics, only)
        free = function.value()  # this also leaves the workspace as it was
        if self.labels is not None:
            return (constrained - free) * second_class_sign(self.labels) / 2.0
        if constrained <= 0 and self._has_floor() and self.offset_blend is None:
            return min(-self._final(workspace, task_id is SHARED_TASK)[0], 0.0)
        return constrained - self._final(workspace, task_id is SHARED_TASK)[0]

    def offset_step(self, ModelWorkspace workspace, task_id):
        """The weight of the model's own answer beside the offset, and the offset."""
        cdef double[2] answers = [0.0, 1.0]
        if isnan(workspace.offset):
            return 1.0, 0.0
        for i in range(2):
            answers[i] = self.offset_blend.predict(
                0.0, answers + i, task_id is SHARED_TASK, False, workspace.blend
            )[0]
        return answers[1] - answers[0], workspace.offset

    def probe(self, ModelWorkspace workspace, task_id, features, values):
        """An array of [probe, output]. Each probe is a row with one value, which is not clipped."""
        cdef Table raw = Table(len(features), self.linear.loss.n_outputs)
        cdef FeatureVector x = workspace.x
        workspace.fit(self.model, self.linear, self.horizon, self.ids, 1)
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


@cython.final
cdef class RowScore(RowFunction):
    """A prediction, one of several quantiles, or the log-odds of the second class."""

    cdef ModelPredictor predictor
    cdef ModelWorkspace workspace
    cdef TaskState task
    cdef object task_id
    cdef Py_ssize_t output

    def __init__(self, predictor, ModelWorkspace workspace, task, task_id):
        self.predictor, self.workspace, self.row = predictor, workspace, workspace.row
        self.task, self.task_id = task, task_id

    cdef double value(self) except? -1.0:
        self.workspace.time = self.predictor.times.read(self.row)
        self.predictor._score_row(self.workspace, self.task, self.task_id)
        scores, labels = self.workspace.scores.data, self.predictor.labels
        if labels is None:
            return scores[self.output]
        return second_class_sign(labels) * log(max(scores[1], 1e-300) / max(scores[0], 1e-300))
