cpdef enum:
    SHARED_SAMPLE = 1024

cdef const Py_ssize_t FEW_ROWS = 16
cdef const Py_ssize_t MIN_ROWS_FOR_SIGN = 5  # fewer targets are often all positive by chance
cdef const double MIN_POSITIVE_ROWS = 10.0  # before their least says where they begin
cdef const double NEW_TASK_DECAY = 1.0 - 1.0 / 1000.0
# Where rows have tasks, the present is seldom asked about. After its first rows it learns one in so
# many.
cdef const Py_ssize_t PRESENT_PERIOD = 8
cdef const Py_ssize_t PRESENT_FIRST_ROWS = 256


@cython.final
cdef class QuantileWorkspace:
    """What finding a quantile writes. The shared sample's quantiles are kept until it changes."""

    cdef StandardRow z
    cdef Table shared_quantiles
    cdef long long sample_version

    def __init__(self):
        self.z, self.shared_quantiles, self.sample_version = StandardRow(), Table(N_QUANTILES), -1


@cython.final
cdef class Intervals:
    """Quantiles of the target for each of the three predictions, whose errors all differ.

    The present and the tasks have an `ErrorModel` each, which follows the stream, and forecasts
    have the errors `ahead`. The shared prediction speaks for all rows so far, so its quantiles are
    those of a uniform `sample` of all its errors. `new_task_rows` is a decaying count of the rows
    whose task was unknown when predicted.
    """

    cdef readonly ErrorModel present, tasks
    cdef readonly HorizonErrors ahead
    cdef readonly Table sample
    cdef readonly Random random
    cdef public Py_ssize_t rows
    cdef public double least, least_positive, n_positive, new_task_rows
    cdef DelayedTable _no_history
    cdef long long _sample_version

    def __init__(self):
        self.present, self.tasks, self._no_history = ErrorModel(), ErrorModel(), new_history()
        self.sample, self.random, self.ahead = Table(SHARED_SAMPLE), Random(0), HorizonErrors()
        self.least = self.least_positive = INFINITY

    cdef int resize(self, Py_ssize_t size) except -1:
        self.present.scale.resize(size)
        self.ahead.model.scale.resize(size)
        return self.tasks.scale.resize(size)

    cdef inline double floored(self, double value) noexcept nogil:
        return 0.0 if value < 0 and self.least >= 0 and self.rows >= MIN_ROWS_FOR_SIGN else value

    cdef inline double _possible(self, double quantile) noexcept nogil:
        """No count lies between 0 and 1, nor any claim under the least. A quantile there is 0."""
        cdef bint has_gap = self.least == 0 and self.n_positive >= MIN_POSITIVE_ROWS
        return 0.0 if has_gap and quantile < self.least_positive else self.floored(quantile)

    cdef int update(
        self,
        FeatureVector x,
        StandardRow z,
        DelayedTable own,
        Predictions predictions,
        double target,
        DelayClock clock,
    ) except -1:
        cdef bint is_first, is_new
        is_first, self.least = self.least > 1e300, min(self.least, target)
        if target > 0:
            self.least_positive = min(self.least_positive, target)
            self.n_positive += 1.0
        if is_first:  # the model was started at this target, so its error tells nothing
            return 0
        self.rows += 1
        draw = self.random.below(self.rows)
        place = self.rows - 1 if self.rows <= SHARED_SAMPLE else draw
        if place < SHARED_SAMPLE:
            self.sample.data[place] = target - self.floored(predictions.shared)
            self._sample_version += 1
        answer, growth = self.floored(predictions.answer), self._growth(predictions)
        scaled = target if growth == 1 else answer + (target - answer) / growth
        if own is not None:
            if clock.epoch:
                own.snapshot(clock.epoch, 1)
            is_new = (<ErrorHistory*>own.view(clock.epoch != 0)).rows == 0
            self.new_task_rows = NEW_TASK_DECAY * self.new_task_rows + is_new
            self.tasks.update(x, z, own, answer, scaled, clock)
        if own is None:
            self.present.update(x, z, None, answer, scaled, clock)
        elif draw % PRESENT_PERIOD == 0 or self.rows < PRESENT_FIRST_ROWS:
            self.present.update(x, z, None, self.floored(predictions.present), target, clock)
        return 0

    cdef inline double _growth(self, Predictions predictions) noexcept nogil:
        """Of a forecast's errors, from the age that is tested to its own."""
        age, tested_age = predictions.age, predictions.tested_age
        if not tested_age or tested_age == age or not self.can_forecast():
            return 1.0
        return self.ahead.factor(age) / self.ahead.factor(tested_age)

    cdef double quantile(
        self,
        QuantileWorkspace workspace,
        FeatureVector x,
        DelayedTable own,
        Question question,
        Predictions predictions,
        double probability,
    ) except? -1.0:
        """`own` is the task's history, or None if it has none."""
        cdef ErrorModel errors = self.tasks
        if question == FOR_SHARED:
            return self._shared_quantile(workspace, x, predictions, probability)
        answer = predictions.answer = self.floored(predictions.answer)
        cdef bint is_unknown = question == FOR_TASK and own is None
        if question == FOR_PRESENT or errors.rows() < min(self.present.rows(), FEW_ROWS):
            errors, own = self.present, None
        elif is_unknown:
            own = self._no_history
        error = errors.quantile(x, workspace.z, own, answer, probability)
        error *= self._growth(predictions)
        value = self._possible(answer + error)
        if not is_unknown or self.new_task_rows > FEW_ROWS or probability == 0.5:
            return value
        # Too few new tasks have come of late to go by, so this one may be like any of the old ones.
        other = self._shared_quantile(workspace, x, predictions, probability)
        return max(value, other) if probability > 0.5 else min(value, other)

    cdef inline bint can_forecast(self) noexcept nogil:
        return self.ahead.model.rows() >= FEW_ROWS

    cdef double quantile_ahead(
        self,
        QuantileWorkspace workspace,
        FeatureVector x,
        DelayedTable own,
        bint has_task,
        double age,
        double forecast,
        double probability,
    ) except? -1.0:
        forecast = self.floored(forecast)
        own = self._no_history if has_task and own is None else own
        error = self.ahead.quantile(x, workspace.z, own, age, forecast, probability)
        return self._possible(forecast + error)

    cdef double _shared_quantile(
        self,
        QuantileWorkspace workspace,
        FeatureVector x,
        Predictions predictions,
        double probability,
    ) except? -1.0:
        n, shared = min(self.rows, <Py_ssize_t>SHARED_SAMPLE), self.floored(predictions.shared)
        if n < FEW_ROWS:  # the present's errors stand in, with its distance from the shared
            answer = self.floored(predictions.answer)
            error = self.present.quantile(x, workspace.z, None, answer, probability)
            distance = fabs(predictions.answer - predictions.shared)
            return self._possible(shared + error + (4.0 * probability - 2.0) * distance)
        if workspace.sample_version != self._sample_version:
            quantiles = np.quantile(self.sample.flat[:n], PROBABILITIES, method="weibull")
            workspace.shared_quantiles.flat[:] = quantiles
            workspace.sample_version = self._sample_version
        return self._possible(shared + interpolate(workspace.shared_quantiles.data, probability, n))
