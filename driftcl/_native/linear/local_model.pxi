# The local model predicts if the pooled squared error is LEAD times its own, and beyond chance:
# over n rows, a ratio of ODDS^(1/n) comes about once in √ODDS tasks.
cdef const double LOCAL_LEAD = 1.2
cdef const double LOCAL_ODDS = 1e5
# The errors' window is this share of the rows, to forget a rough start, and at most this long.
cdef const double LOCAL_WINDOW_SHARE = 1.0 / 3.0
cdef const double MAX_LOCAL_WINDOW = 500.0
cdef const double LOCAL_TRIAL_ROWS = 64.0  # before which a model that loses must still run
cdef const long long PAUSED_PERIOD = 8  # after which it learns one row in so many; a power of two
# It also predicts if the stream's noise variance has grown this much since the task's last row,
# and past its own error: what far larger tasks have taught the shared weights would swamp this one.
cdef const double NOISE_GROWTH = 30.0
# A feature that has hardly moved in a task must not get a huge slope from the noise. So its
# variance there counts as at least this share of its squared mean, or of the stream's variance.
cdef const double MIN_LOCAL_VARIANCE = 0.01
# In the first rows the stream's variance counts too, up to this many times the task's mean square.
cdef const double MAX_LOCAL_PRIOR = 100.0


@cython.final
cdef class LocalOutput:
    """`trackers` correct the task's first target, and `stacked` corrects the first tracker.

    If it `wins`, `stacked.raw` is the task's prediction, and `error` its recent root mean square.
    """

    cdef readonly Corrections trackers, stacked
    cdef readonly double rows, error
    cdef readonly bint has_run, wins

    def __init__(self, LocalModel model):
        self.trackers = Corrections(1, model.bank.size)
        self.stacked = Corrections(1, model.bank.size - 1)


@cython.final
cdef class LocalModel:
    """A task's regression on its own rows alone, for tasks that differ in size.

    What a small shop can learn from a large one is lost in the large one's noise. So each task also
    has trackers that start from its first target, and take their scales from its own rows. They
    predict once they have clearly beaten pooling. Tasks share only the stacker, which has no unit.
    Its owner sets `stream_noise`, the noise variance of the shared weights over all rows.
    """

    cdef readonly TrackerBank bank
    cdef readonly KalmanStacker stacker
    cdef Moments _moments
    cdef public double stream_noise
    cdef UpdateDirection _direction
    cdef WeightedTarget _y

    def __init__(self, Loss loss, Moments moments, params):
        self._moments, self.bank = moments, TrackerBank(loss, params.local_trackers, moments)
        weights = [0.0] * (self.bank.size - 1)
        self.stacker = KalmanStacker(loss, weights, TASK_STACKER_PRIOR, TASK_PROCESS_NOISE)
        self._direction, self._y = UpdateDirection(), WeightedTarget()

    cpdef void predict(
        self, TaskState task, FeatureVector x, Indices rows, bint delayed, LocalOutput out
    ) noexcept nogil:
        cdef LocalScores* scores = <LocalScores*>task.local_scores.view(delayed)
        out.rows, out.wins, out.has_run = scores.rows, False, self._runs(task)
        if out.has_run:
            self._predict_own(task, x, rows, delayed, out)

    cdef inline bint _runs(self, TaskState task) noexcept nogil:
        rows = <long long>(<LocalScores*>task.local_scores.data).rows
        return is_active(task) or rows & (PAUSED_PERIOD - 1) == 0 or self._is_swamped(task)

    cdef inline bint _is_swamped(self, TaskState task) noexcept nogil:
        cdef LocalScores* scores = <LocalScores*>task.local_scores.data
        bar = NOISE_GROWTH * max(scores.stream_noise, scores.local_error)
        return scores.stream_noise > 0 and self.stream_noise > bar

    cdef inline void _predict_own(
        self, TaskState task, FeatureVector x, Indices rows, bint delayed, LocalOutput out
    ) noexcept nogil:
        cdef LocalScores* scores = <LocalScores*>task.local_scores.view(delayed)
        out.trackers.base.data[0] = scores.first_target
        self.bank.predict(task.local, x, rows, delayed, out.trackers)
        corrections = out.trackers.values.data
        out.stacked.base.data[0] = scores.first_target + corrections[0]
        for k in range(1, self.bank.size):
            out.stacked.values.data[k - 1] = corrections[k] - corrections[0]
        self.stacker.predict(out.stacked, delayed)
        out.error, bar = sqrt(scores.local_error), LOCAL_LEAD * scores.local_error
        out.wins = scores.compared_rows >= 2 and (
            self._is_swamped(task)
            or scores.pooled_error > bar
            and scores.pooled_error > bar * pow(LOCAL_ODDS, 1.0 / scores.compared_rows)
        )

    cpdef int snapshot(self, TaskState task, FeatureVector x, Indices rows, double epoch) except -1:
        if self._runs(task):
            task.local.snapshot(epoch, rows.data, x.size, 1)
            self.stacker.weights.snapshot(epoch, 1)
        return task.local_scores.snapshot(epoch, 1)

    cpdef int update(
        self,
        TaskState task,
        FeatureVector x,
        Indices rows,
        LocalOutput latest,
        LocalOutput issued,
        double pooled,
        WeightedTarget y,
        UpdateDirection direction,
    ) except -1:
        """Learn a row for which the task's other prediction, as issued, was `pooled`."""
        cdef LocalScores* scores = <LocalScores*>task.local_scores.data
        cdef bint is_paused = not (is_active(task) or issued.wins)
        if is_paused:
            average_square(&scores.pooled_error, y.value - pooled, y.unfiltered_weight, scores.rows)
        if latest.rows == 0:
            scores.first_target = y.value
            self.bank.start(task.local, y.value)
        elif latest.has_run:
            # An outlier for the stream may be usual for this task, so it has its own filter.
            robust_weight = task.outlier_filter.update(y.value, latest.stacked.raw.data[0])
            self._y.value, self._y.weight = y.value, y.unfiltered_weight * robust_weight
            if issued.rows and issued.has_run and not (is_paused or y.is_repeat):
                self._compare(scores, issued, pooled, self._y)
            if x.size > self._direction.steps.capacity:
                self._direction.steps.reserve(x.size)
            self._set_direction(task.moments, scores.rows + 1.0, x, direction)
            self.bank.update(task.local, x, rows, latest.trackers, self._y, self._direction)
        scores.rows, scores.stream_noise = scores.rows + 1.0, self.stream_noise
        return 0

    cdef inline void _compare(
        self, LocalScores* scores, LocalOutput issued, double pooled, WeightedTarget y
    ) noexcept nogil:
        local = issued.stacked.raw.data[0]
        average_square(&scores.local_error, y.value - local, y.weight, scores.rows)
        average_square(&scores.pooled_error, y.value - pooled, y.weight, scores.rows)
        y.variance = max(scores.local_error, MIN_VARIANCE)
        lag = scores.rows - issued.rows  # in the task's own rows
        scores.compared_rows += late_row_weight(lag)
        self.stacker.update(issued.stacked, y, lag)

    cdef inline void _set_direction(
        self, Moments own, double n_rows, FeatureVector x, UpdateDirection shared
    ) noexcept nogil:
        """Standardise the dense features by the task's moments. Others keep the shared steps."""
        steps, prior = self._direction.steps.data, 1.0 / (n_rows * n_rows * n_rows)
        shift = leverage = 0.0
        for i in range(1, x.n_dense):
            mean, overall = own.means[i], self._moments.variances[i]
            least = MIN_LOCAL_VARIANCE * min(overall, mean * mean)
            least += prior * min(overall, MAX_LOCAL_PRIOR * (mean * mean + own.variances[i]))
            offset = x.observed.data[i] * (x.values.data[i] - mean)
            steps[i] = offset / max(own.variances[i], least, MIN_VARIANCE)
            shift += steps[i] * mean
            leverage += steps[i] * offset
        for i in range(x.n_dense, x.size):
            steps[i] = shared.steps.data[i]
        steps[0] = shared.sparse_shift - shift
        self._direction.leverage = shared.sparse_leverage + leverage


cdef inline bint is_active(TaskState task) noexcept nogil:
    """A local model that has lost is paused, until pooling does worse than it last did."""
    cdef LocalScores* scores = <LocalScores*>task.local_scores.data
    return scores.rows < LOCAL_TRIAL_ROWS or scores.pooled_error > scores.local_error


cdef inline void average_square(
    double* mean, double error, double weight, double rows
) noexcept nogil:
    rate = min(weight / min(LOCAL_WINDOW_SHARE * (rows + 2.0), MAX_LOCAL_WINDOW), 1.0)
    size = min(fabs(error), MAX_ERROR)
    mean[0] += rate * (size * size - mean[0])
