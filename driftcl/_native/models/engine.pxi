# A process noise scale this low means rare large targets: a fiftieth of the rows, or fewer.
cdef const double RARE_TARGETS = 0.1
cdef const double MIN_ASSUMED_DELAY = 4.0
cdef const double MAX_ASSUMED_DELAY = 4096.0
# In each row the limit on the assumed delay falls or rises by these factors.
cdef const double LIMIT_FALL = 0.97
cdef const double LIMIT_RISE = 1.002
cdef const double LOCAL_TIME_ROWS = 256.0  # in which each time zone is taken for a local one


@cython.final
cdef class ModelEngine(ModelPredictor):
    """The engine of the adaptive and the boosted learners. This half builds and learns."""

    cdef readonly object params
    cdef public RepeatDetector repeats
    cdef public double next_eviction
    cdef WeightedTarget _y
    cdef list _reused

    def __init__(self, Reader reader, labels, params):
        Engine.__init__(self, reader, labels, True)
        self.params, self.first_rows = params, []
        self.least_target, self.low_target, self.high_target = INFINITY, INFINITY, -INFINITY
        self._y, self.times = WeightedTarget(), TimeReader(reader, params.time_column)
        self.delay_limit, self._reused = MAX_ASSUMED_DELAY, reader.reused
        if params.monotone:
            self.monotone = MonotoneFilter(params.monotone, reader)
        self.reset()
        self.set_delay(0)

    def reset(self):
        """Start an untrained model, for the features and the classes that are known."""
        self.model = self.linear = LinearModel(self.reader, self.labels is None, self.params)
        if self.params.trees is not None:
            self.model = BoostedModel(self.linear, self.reader, self.params)
        self.monitor, self.horizon = ModelMonitor(self.linear, self.reader), None
        self.ids = IdModel(self.model, self.linear, self.reader, self.params)
        if self.params.offset_column is not None:
            name = self.params.offset_column
            self.offset_blend = OffsetBlend(self.linear.loss, self.reader, self.labels, name)
        self.floor = None if self.labels is None else ProbabilityFloor()
        self.resize()

    cpdef int resize(self) except -1:
        self._version += 1
        self.linear.least_squares.priors.time_column = self.times.name
        self.model.resize(len(self.label_names))
        self.ids.resize()
        if self.floor is not None:
            self.floor.counts.reserve(len(self.label_names))
        return 0 if self.horizon is None else self.horizon.resize()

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

    def learning_order(self, batch, times, tasks):
        """A table that is sorted series by series, or newest first, is learnt in order of time."""
        given = self.times.given
        if given is not None and given not in times:
            times = {given: batch.numbers_in(given)}
        is_known = given is not None or self.times.finder.is_settled
        name = find_unsorted_time(times, tasks, self.times.name if is_known else None)
        return range(batch.size) if name is None else time_order(times[name])

    cpdef int update(self, Workspace workspace, double target, double weight, task_id) except -1:
        cdef ModelWorkspace own = <ModelWorkspace>workspace
        cdef TaskState task = self.linear.tasks.find(task_id)
        if own.row.zones:
            is_new = task_id is not None and (task is None or not task.number)
            is_new = is_new or self.linear.clock.rows < LOCAL_TIME_ROWS
            self.reader.zones.update(own.row.zones, own.row.times, is_new, self.notices)
        if not self.linear.least_squares.priors.rows:
            self.reader.averages_new_levels = True
        if self._reused:
            self._take_in_reused()
        if self.times.update(own.row, task_id):
            self._forget_times()
        own.time, self._y.is_repeat = self.times.read(own.row), False
        if self._estimates_delay():
            self._note_label(own, task, target)
        if len(self.label_names) > self.linear.loss.n_outputs + 1:
            self.resize()
            task = self.linear.tasks.find(task_id)  # the unknown task has been replaced
        self.least_target = min(self.least_target, target)
        self.low_target = min(self.low_target, target)
        self.high_target = max(self.high_target, target)
        if self.first_rows is None:
            self._learn(own, target, weight, task_id, task)
        else:
            self._warm_up(own, target, weight, task_id)
        if self.monotone is not None:
            self.monotone.update(<BoostedModel>self.model)
        if self._may_warn and self.delay_estimator.is_steady and self.delay_estimator.delay >= 1:
            # Not through `notices.add`, which would make the saved state depend on predictions.
            self.notices.waiting.append(late_labels_warning(round(self.delay_estimator.delay)))
            self._may_warn = False
        if self.reader.n_features > self.reader.max_features and self.reader.wants_room:
            self._make_room()
        return 0

    cdef int _make_room(self) except -1:
        rows = self.linear.clock.rows
        if self.first_rows is None and rows >= self.next_eviction:
            self.reader.wants_room, self._version = False, self._version + 1
            if not evict_rarest(self.reader, self.model, self.linear, self.ids):
                self.next_eviction = rows + max(self.linear.n_features / SEARCHED_PER_ROW, 16.0)
        return 0

    cdef int _take_in_reused(self) except -1:
        for feature in self._reused:
            self.linear.least_squares.priors.add(feature)
            self.ids.columns.add(feature)
        self._reused.clear()
        return self.resize()

    cdef int _forget_times(self) except -1:
        """Another column has turned out to be the time."""
        self.horizon = None
        for task in self.linear.tasks.table.entries.values():
            task.history = None
        for row in self.first_rows or ():
            row.time = NAN
        return 0

    cdef inline int _note_label(
        self, ModelWorkspace workspace, TaskState task, double target
    ) except -1:
        row = sketch_row(workspace.row, self.linear.n_features, workspace.time)
        number = 0.0 if task is None else task.number
        if self.delay_estimator.learnt(row, number) or not self.is_auto:
            return 0
        if self.repeats is None:
            self.repeats = RepeatDetector()
        is_repeat = self.repeats.update(workspace.row, row.key + number, target)
        if is_repeat and self.horizon is not None:  # the detector sees the end of a run only late
            is_repeat = not self.horizon.is_newest(workspace.time, task)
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
        self.ids.start_row()
        y.value, y.weight, y.robust_weight = target, weight, self._observe(workspace, task)

        self._tick()
        if linear.clock.epoch:
            self.model.predict_for_update(workspace.x, task, workspace.latest)
        self._was_cached = not linear.clock.epoch and self._predict(workspace, task)
        self._version += 1
        cdef FeatureVector x = workspace.x
        cdef Output latest = workspace.latest
        if task is not None and not latest.task_has_all_rows:
            linear.tasks.add_features(task, x, latest.task_rows)
        cdef Output issued = self._predict_issued(workspace, task, has_time)
        if issued is not latest and not self._knows_delay():
            self._limit_delay(task)
        if has_time and workspace.answer != issued.answer and workspace.horizon.uses_forecast:
            self.ids.count_age(workspace.horizon.elapsed)
        if not y.is_repeat:
            self.ids.columns.read(workspace.row, task, task_id, workspace.ids.ids.data)
            workspace.answer = self.ids.predict_issued(
                workspace.time, task, issued, workspace.answer, workspace.ids
            )

        self.model.update(x, task, latest, issued, y)
        if y.is_repeat:
            return 0
        if not isnan(workspace.offset):
            workspace.answer = self.offset_blend.update(
                workspace.offset, workspace.answer, issued.shared, linear.clock, y, workspace.blend
            )
        self._score_label(workspace, task, issued)
        if has_time:
            self._learn_horizon(workspace, task, issued)
        if not self._knows_delay() and issued is not latest:
            self.model.update_spares(latest, y)
        return self.ids.update(workspace.time, task, workspace.ids, y, self._knows_delay())

    cdef inline void _follow_delay(self) noexcept:
        cdef bint is_late = self.delay() > 0 or not self._knows_delay()
        if is_late != self.is_late:
            self.model.switch_delay()
            self.is_late, self._version = is_late, self._version + 1

    cdef inline void _limit_delay(self, TaskState task) noexcept:
        """Keep the assumed delay well within a task's life, as rows sorted by task require.

        A task that is new to the delayed weights teaches nothing about tasks that are known.
        """
        cdef TaskAnchors anchors = self.linear.anchors
        if (
            task is not None
            and anchors.context(task, True).situation == NEW
            and anchors.context(task, False).situation != NEW
        ):
            self.delay_limit = max(LIMIT_FALL * self._assumed_delay(), MIN_ASSUMED_DELAY)
        else:
            self.delay_limit = min(LIMIT_RISE * self.delay_limit + ASSUMED_SHARE, MAX_ASSUMED_DELAY)

    cdef inline bint _is_in_batch(self) noexcept:
        return self.is_auto and self.delay_estimator.is_in_batch()

    cdef inline void _tick(self) noexcept:
        # Between rare large targets, older weights show nothing of the jump that follows each one.
        # Such errors do not come in runs, so a prompt prediction flatters no tracker.
        cdef NoiseVariance noise = self.linear.ensemble.combiner.noise
        if self.is_late and noise.noise_scale() < RARE_TARGETS:
            self.linear.clock.tick(0.0)
        elif self._is_in_batch():
            self.linear.clock.tick_in_batch(self.delay(), self.delay_estimator.run_length == 1)
        else:
            self.linear.clock.tick(self.delay())

    cdef inline Output _predict_issued(
        self, ModelWorkspace workspace, TaskState task, bint has_time
    ):
        """The row's output as it was when it was predicted. This also sets its answer."""
        cdef LinearModel linear = self.linear
        cdef Output issued = workspace.latest
        if linear.clock.epoch:
            workspace.fit_issued()
            issued = workspace.issued
            self.model.snapshot(workspace.x, task, workspace.latest.task_rows)
            issued.reuse(workspace.latest)
            self.model.predict(workspace.x, task, True, issued)
        workspace.answer = issued.answer
        if has_time:
            self.horizon.snapshot(max(self.delay(), self._assumed_delay(), 1.0))
            if not self.is_late:
                self._predict_horizon(workspace, task)
            elif self._knows_delay() or self.ids.forest is not None:
                time, is_in_batch = workspace.time, self._is_in_batch()
                self.horizon.predict_issued(time, task, issued, is_in_batch, workspace.horizon)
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
            delay = self.delay() if self._knows_delay() else 0.0
            self.floor.update(workspace.scores.data, n_classes, <int>y.value, y.weight, delay)
        if task is not None and task.monitor is None:
            task.monitor = self.monitor.new_task()
        cdef bint has_forecast = workspace.time == workspace.time and self._knows_delay()
        predictions = self._predictions(workspace, issued, has_forecast)
        own = None if task is None else task.monitor
        return self.monitor.update(workspace.x, own, predictions, y)

    cdef int _learn_horizon(
        self, ModelWorkspace workspace, TaskState task, Output issued
    ) except -1:
        cdef HorizonModel horizon = self.horizon
        cdef HorizonOutput backtest = horizon.backtest
        as_issued = workspace.horizon if self._knows_delay() else None
        x, latest = workspace.x, workspace.latest
        horizon.update(workspace.time, x, task, latest, issued, as_issued, self._y, self.is_late)
        if not backtest.has_forecast and horizon.runs_backwards(workspace.time, task):
            self.notices.add("newest first", *NEWEST_FIRST_WARNING)
        if self.labels is not None or not backtest.has_forecast:
            return 0
        return self.monitor.update_ahead(
            workspace.x,
            None if task is None else task.monitor,
            Horizon(backtest.forecast.age, backtest.forecast.unit, horizon.rows_per_time()),
            backtest.answer.data[0],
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
            self.least_target = min([row.target for row in rows])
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
        if self.first_rows is None and self.times.given is not None and self.horizon is None:
            self.notices.add("time_column", *missing_time_warning(self.times.given, len(rows)))
        return 0


NEWEST_FIRST_WARNING = (
    "the rows are sorted newest first, so the model cannot learn how to forecast from them, and "
    "takes the oldest for the present",
    "sort them by time, oldest first",
)


cdef tuple missing_time_warning(name, rows):
    return (
        f"time_column is {shown(name)}, but none of the first {rows} rows had a date or a number "
        "under that name. Until one has, the model cannot tell how far ahead it is asked",
        "check that name",
        name,
    )


cdef object late_labels_warning(rows):
    warning = DriftclWarning(
        f"labels come about {rows:,} row{'s' * (rows > 1)} after their predictions, but delay=0 "
        "makes the model count on having each one at once, which can make it far worse",
        f"set delay={rows} or delay='auto'",
        kind="late labels",
    )
    warning.settings["delay"] = rows
    return warning
