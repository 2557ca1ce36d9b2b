cpdef enum:
    MAX_HISTORY_CELLS = 16_777_216  # 128 MB, for all tasks together
    MAX_HISTORY_ENTRIES = 2048
    MIN_HISTORY_ENTRIES = 8
    MAX_REFERENCE = 512  # values in a reference row

cdef const double MIN_FORECAST_ROWS = 12.0  # that are learnt before a forecast is used
cdef const Py_ssize_t LONG_HISTORY = 16  # entries, which make even untrained stackers worth using
cdef const double MIN_REFERENCE_SCALE = 0.2  # of the stream's
cdef const double ISSUED_AGE_WINDOW = 256.0
# The nth row is forecast from this many origins over n, within bounds, so that short series learn.
cdef const double EARLY_ORIGINS = 400.0
cdef const double MAX_ORIGINS = 6.0
cdef const Py_ssize_t ISSUED_PERIOD = 2  # one prediction in so many is also learnt at its own age
# Rows are forecast from up to this many days before, within these bounds in periods. One in so
# many may go this many times further.
cdef const double USUAL_DAYS = 8.0
cdef const double MIN_USUAL_PERIODS = 32.0
cdef const double MAX_USUAL_PERIODS = 1024.0
cdef const Py_ssize_t LONG_AGE_PERIOD = 8
cdef const double LONG_AGE_FACTOR = 8.0
cdef const Py_ssize_t LONG_SERIES = 256  # entries
cdef const double MAX_TRAINING_PERIOD = 8.0


@cython.final
cdef class HorizonOutput:
    """`answer` mixes the `forecast` with `weight` of the model's answer, if it `uses_forecast`.

    `elapsed` is the time since the stream's last label.
    """

    cdef readonly Forecast forecast
    cdef readonly Table answer
    cdef readonly bint has_forecast, uses_forecast
    cdef readonly double elapsed, weight
    cdef FeatureVector reference
    cdef Output reference_output

    def __init__(self, Py_ssize_t n_outputs, HorizonModel model):
        self.forecast, self.answer = Forecast(n_outputs, model.forecaster), Table(n_outputs)
        self.reference, self.reference_output = FeatureVector(), model._model.new_output()
        self.reference.reserve(model._linear.preprocessor._max_dense + MAX_REFERENCE)


@cython.final
cdef class HorizonModel:
    """Gives a row that has a time the answer for its own horizon.

    It keeps the label history of the `stream` and of each task. Each labelled row is backtested: it
    is forecast as of a random earlier origin, so the `forecaster` learns every horizon from plain
    training. Backtests use weights as old as its own `clock` says, whose errors are not flattered
    by what was learnt since the origin. `rows` counts those learnt without a task, and with one.
    `issued_age` is the recent geometric mean of the ages that rows were really predicted at.

    A regression's expected values are kept in units of `scale`, the mean size of all targets. So
    they stay comparable while other tasks move the shared prediction. The level of a backfilled
    series is learnt only after its rows have passed, so its unit is what is now expected of its
    reference row.
    """

    cdef readonly DirectForecaster forecaster
    cdef readonly AgeBlend prompt_blend, late_blend
    cdef readonly LabelHistory stream
    cdef readonly DelayClock clock
    cdef readonly DelayedTable last_time, scale
    cdef readonly Table rows
    cdef readonly Random random
    cdef readonly HorizonOutput backtest
    cdef public Py_ssize_t capacity
    cdef public double issued_age
    cdef Model _model
    cdef LinearModel _linear
    cdef Table _values, _scores

    def __init__(self, Model model, LinearModel linear, Forest forest, TreeColumns columns):
        self._model, self._linear, loss = model, linear, linear.loss
        self.forecaster = DirectForecaster(loss, forest, columns)
        self.prompt_blend, self.late_blend = AgeBlend(loss, False), AgeBlend(loss, True)
        self.stream, self.clock = LabelHistory(loss.n_outputs), DelayClock()
        self.last_time, self.rows, self.random = DelayedTable(), Table(2), Random(0)
        self.capacity, self.scale = MAX_HISTORY_ENTRIES, DelayedTable()
        self.resize()

    cpdef int resize(self) except -1:
        """Make room for the classes."""
        n_outputs = self._linear.loss.n_outputs
        if self._values is None or self._values.capacity < n_outputs:
            self.backtest, self._values = HorizonOutput(n_outputs, self), Table(n_outputs, 2)
            self._scores = Table(n_outputs + 1)
            self._fit_histories()
        return 0

    cdef Py_ssize_t _fair_capacity(self) except -1:
        """The entries that each task has room for. It halves as the tasks double."""
        cdef Py_ssize_t capacity = MAX_HISTORY_ENTRIES
        cdef Py_ssize_t cells = len(self._linear.tasks.table.entries) * self.stream.entries.width
        while capacity > MIN_HISTORY_ENTRIES and (capacity + 2) * cells > MAX_HISTORY_CELLS:
            capacity //= 2
        return capacity

    cdef int _fit_histories(self) except -1:
        cdef TaskState task
        width = FIRST_SUM + 2 * self._linear.loss.n_outputs
        self.stream.entries.widen(width)
        self.capacity = self._fair_capacity()
        for task in self._linear.tasks.table.entries.values():
            if task.history is not None:
                task.history.thin(self.capacity)
                task.history.entries.widen(width)
        return 0

    # The forward pass

    cdef void predict(
        self, double time, TaskState task, Output model, bint is_late, HorizonOutput out
    ) noexcept nogil:
        out.elapsed = time - self.last_time.data[0]
        self._predict(time, INFINITY, task, model, model.answer, is_late, False, out)

    cdef void _predict(
        self,
        double time,
        double origin,
        TaskState task,
        Output model,
        const double* answer,
        bint is_late,
        bint delayed,
        HorizonOutput out,
    ) noexcept nogil:
        cdef PyObject* history = <PyObject*>self.stream if task is None else <PyObject*>task.history
        n_outputs, out.weight = self._linear.loss.n_outputs, 1.0
        out.has_forecast = (
            time == time
            and history != <PyObject*>None
            and self.forecaster.predict(
                <LabelHistory>history,
                self.stream,
                time,
                origin,
                model,
                self._scale_of(<LabelHistory>history, delayed, out) or 1.0,
                delayed,
                out.forecast,
            )
        )
        copy(out.answer.data, answer, n_outputs)
        out.uses_forecast = (
            out.has_forecast
            and self.rows.data[task is not None] >= MIN_FORECAST_ROWS
            and (out.forecast.is_trained or out.forecast.n_entries >= LONG_HISTORY)
        )
        if out.uses_forecast:
            out.weight = (<AgeBlend>self._blend(is_late)).weight(out.elapsed)
            for o in range(n_outputs):
                step = out.forecast.prediction.data[o] - answer[o]
                out.answer.data[o] = answer[o] + (1.0 - out.weight) * step

    cdef double _scale_of(
        self, LabelHistory history, bint delayed, HorizonOutput out
    ) noexcept nogil:
        scale = self.scale.view(delayed and self._linear.clock.epoch != 0)[0]
        if history.reference is None:
            return scale
        self._linear.preprocessor.rearrange(history.reference, out.reference)
        self._model.predict_shared(out.reference, False, out.reference_output)
        return max(fabs(out.reference_output.shared[0]), MIN_REFERENCE_SCALE * scale)

    cdef inline PyObject* _blend(self, bint is_late) noexcept nogil:
        return <PyObject*>self.late_blend if is_late else <PyObject*>self.prompt_blend

    cdef inline double tested_age(self, HorizonOutput out, bint is_late) noexcept nogil:
        """The age that the errors of issued predictions stand for, or 0 if this row is unlike them.

        With prompt labels, they stand for any small age.
        """
        if not (<AgeBlend>self._blend(is_late)).is_tested(out.elapsed):
            return 0.0
        if not is_late and out.forecast.age <= 6.0 * self.issued_age:
            return out.forecast.age
        return self.issued_age

    # The update

    cdef inline double rows_per_time(self) noexcept:
        return self.clock.rows / max(self.forecaster.seasons.n_times, 1.0)

    cdef inline LabelHistory history_of(self, TaskState task):
        """None for a task that has had no time."""
        return self.stream if task is None else task.history

    cdef bint is_newest(self, double time, TaskState task) noexcept:
        cdef LabelHistory history = self.history_of(task)
        return time > (-INFINITY if history is None else history.time(history.size))

    cdef bint runs_backwards(self, double time, TaskState task) noexcept:
        """Whether a long history begins at this time, and no row has had an earlier label."""
        cdef LabelHistory history = self.history_of(task)
        cdef ForecastStacker first = self.forecaster.stackers[0]
        return history.size >= LONG_HISTORY and history.time(1) == time and first.rows == 0

    cdef int snapshot(self, double lag) except -1:
        """Start on a labelled row, with delayed copies that are `lag` rows old."""
        self.clock.tick(lag)
        self.late_blend.rows_per_time = min(self.rows_per_time(), BLEND_WINDOW / 8.0)
        if self._linear.clock.epoch:
            self.last_time.snapshot(self._linear.clock.epoch, 1)
            self.scale.snapshot(self._linear.clock.epoch, 1)
        return self.forecaster.snapshot(self.clock.epoch)

    cdef inline double _delayed_time(self) noexcept:
        """The time of the last label that the model's delayed weights have learnt."""
        return self.last_time.view(self._linear.clock.epoch != 0)[0]

    cdef double _issued_origin(self) noexcept:
        """The time of the last label that a row could draw on when it was predicted."""
        cdef DelayClock clock = self._linear.clock
        latest, older = self.last_time.data[0], self._delayed_time()
        if not older < latest:
            return latest
        # The delayed copy is from the start of the previous epoch, and not exactly `lag` rows old.
        share = clock.lag / (ceil(2.0 * clock.lag / 3.0) + clock.rows_in_epoch)
        period = self.forecaster.seasons.period
        nearest = self.stream.find(latest + share * (older - latest) + 0.5 * period, period)
        return min(self.stream.time(nearest), latest) if nearest else older

    cdef void predict_issued(
        self, double time, TaskState task, Output issued, bint is_in_batch, HorizonOutput out
    ) noexcept:
        """As it was predicted, where labels are late."""
        origin = self._delayed_time() if is_in_batch else self._issued_origin()
        out.elapsed = time - origin
        self._predict(time, origin, task, issued, issued.answer, True, True, out)

    cdef int update(
        self,
        double time,
        FeatureVector x,
        TaskState task,
        Output latest,
        Output issued,
        HorizonOutput as_issued,
        WeightedTarget y,
        bint is_late,
    ) except -1:
        """Learn a row, and leave any forecast of it from a random origin in `backtest`.

        `as_issued` is the row's forecast as it was issued, or None while the delay is unknown.
        """
        cdef Forecast real = None
        weight, label = y.absolute_weight / y.robust_weight, y.value
        self.late_blend.lag = 0.0 if as_issued is None else self._linear.clock.lag
        if self._linear.loss.is_regression:  # a wrong label must not stay in the history
            y.value += max(1.0 - y.weight / y.unfiltered_weight, 0.0) * (issued.answer[0] - label)
        if as_issued is not None and as_issued.has_forecast:
            real, elapsed = as_issued.forecast, as_issued.elapsed
            (<AgeBlend>self._blend(is_late)).update(elapsed, real, issued.answer, y, True)
            age = max(real.age, 1.0)
            self.issued_age = self.issued_age or age
            self.issued_age *= pow(age / self.issued_age, 1.0 / ISSUED_AGE_WINDOW)
        self._train(time, task, issued, real, y, weight, is_late)
        self.rows.data[task is not None] += 1.0
        self._record(time, x, task, latest.shared, y.value, weight)
        y.value = label
        return 0

    cdef int _train(
        self,
        double time,
        TaskState task,
        Output issued,
        Forecast real,
        WeightedTarget y,
        double weight,
        bint is_late,
    ) except -1:
        """Pass the forecaster a row's backtests, and at times its `real` forecast."""
        cdef HorizonOutput out = self.backtest
        cdef Py_ssize_t period = self._training_period(task)
        out.has_forecast = False
        if period > 1 and self.random.below(period):
            return 0
        if self.forecaster.forest is not None:
            self.forecaster.forest.rows_each = period
        cdef bint learns_real = real is not None and self.random.below(ISSUED_PERIOD) == 0
        n_origins = clip(EARLY_ORIGINS / (1.0 + self.clock.rows), 1.0, MAX_ORIGINS)
        for _ in range(<Py_ssize_t>n_origins):
            if not self._backtest(time, task, issued, y, is_late):
                continue
            # At like ages the real one is better evidence: its weights are as old as its origin.
            if real is not None and real.age_group == out.forecast.age_group:
                learns_real = True
            else:
                self.forecaster.update(out.forecast, y, weight)
        if learns_real:
            self.forecaster.update(real, y, weight)
        return 0

    cdef inline Py_ssize_t _training_period(self, TaskState task) noexcept:
        """One row in so many is enough for a long series in a long stream."""
        cdef LabelHistory history = self.history_of(task)
        if history is None or history.size < LONG_SERIES:
            return 1
        return <Py_ssize_t>min(slowdown_after(self.clock.rows), MAX_TRAINING_PERIOD)

    cdef bint _backtest(
        self, double time, TaskState task, Output issued, WeightedTarget y, bint is_late
    ) except -1:
        """Forecast a row from a random origin into `backtest`. False if it has no history there."""
        cdef HorizonOutput out = self.backtest
        origin = self._draw_origin(time, task)
        last = self.stream.find(origin, self.forecaster.seasons.period)
        out.elapsed = time - self.stream.time(last)
        self._predict(time, origin, task, issued, issued.answer, is_late, True, out)
        if not out.has_forecast:
            return False
        # The model's answer can be compared only if it saw no label after this origin.
        if is_late and self.stream.time(last) >= self._delayed_time():
            self.late_blend.update(out.elapsed, out.forecast, issued.answer, y, False)
        else:
            copy(out.answer.data, out.forecast.prediction.data, self._linear.loss.n_outputs)
        if self.history_of(task).is_backfilled and time < self.stream.time(self.stream.size):
            # The trees have seen this date in other series, which would flatter the intervals.
            out.answer.data[0] = out.forecast.level + out.forecast.unit * out.forecast.raw.data[0]
        return True

    cdef double _draw_origin(self, double time, TaskState task) except? -1.0:
        """Whole periods before the row, whose number is about uniform in its logarithm."""
        cdef LabelHistory history = self.history_of(task)
        cdef Seasons seasons = self.forecaster.seasons
        if history is None or history.size == 0:
            return time
        longest = USUAL_DAYS * DAY / seasons.period if seasons.has_dates else 0.0
        longest = clip(longest, MIN_USUAL_PERIODS, MAX_USUAL_PERIODS)
        if self.random.below(LONG_AGE_PERIOD) == 0:
            longest *= LONG_AGE_FACTOR
        longest = clip((time - history.time(1)) / seasons.period, 1.0, longest)
        share = (1.0 + self.random.below(4096)) / 4097.0
        return time - (floor(pow(longest + 1.0, share)) - 0.5) * seasons.period

    cdef int _record(
        self,
        double time,
        FeatureVector x,
        TaskState task,
        const double* shared,
        double label,
        double weight,
    ) except -1:
        cdef Loss loss = self._linear.loss
        cdef Seasons seasons = self.forecaster.seasons
        if task is not None and task.history is None:
            task.history = LabelHistory(loss.n_outputs)
            behind = (self.last_time.data[0] - time) / seasons.period
            task.history.is_backfilled = self.stream.size and behind > LONG_HISTORY
            if self._fair_capacity() < self.capacity:
                self._fit_histories()
        cdef LabelHistory own = self.history_of(task)
        expected, change = self._scores.data, 0.0
        loss.scores(shared, expected)
        if loss.is_regression:
            if own.is_backfilled and own.reference is None and label and x.size <= MAX_REFERENCE:
                own.reference = StoredExample()
                own.reference.assign(x, 0, 1.0)
            scale = self._scale_of(own, False, self.backtest) or fabs(expected[0]) or 1.0
            self._values.data[0], self._values.data[1] = label, clip(expected[0] / scale, -1e6, 1e6)
            self.scale.data[0] += (fabs(label) - self.scale.data[0]) / self.clock.rows
            change = own.change(time, label, seasons.period)
            own.offset = own.offset if own.size else label
            self.stream.offset = self.stream.offset if self.stream.size else label
        else:
            for o in range(loss.n_outputs):
                self._values.row(o)[0], self._values.row(o)[1] = label == o + 1, expected[o + 1]
        neighbour = own.time(own.find(time, seasons.period) or min(own.size, 1))
        if -INFINITY < neighbour != time:
            seasons.update(fabs(time - neighbour))
        if task is not None:
            own.add(time, self._values, change, weight, seasons.period, self.capacity)
        self.last_time.data[0] = time
        is_new = self.stream.time(self.stream.find(time, seasons.period)) != time
        self.stream.add(time, self._values, change, weight, seasons.period, MAX_HISTORY_ENTRIES)
        return seasons.count_time(self.stream, time) if is_new else 0
