# A column that does not matter must not take up the trackers' steps. So its levels step at a rate
# that follows their prior variance, or that is learnt from the errors, as in Sutton's IDBD (1992).

cdef const double FULL_RATE_VARIANCE = 0.3  # in noise variances
cdef const double MIN_LOG_RATE = -4.0
cdef const double META_RATE = 0.05
cdef const double META_DECAY = 0.002  # in each row, so that chance alone leaves a rate low
cdef const double TRACE_WINDOW = 4.0  # in rows of the level
cdef const double PRODUCT_WINDOW = 100.0
# Effects have a heavy tail: a level gets a wide prior of its own if its first errors sum to this
# many standard errors. Each counts as at most a few, so that one outlier is not enough.
cdef const double OUTLYING_LEVEL_ERRORS = 4.5
cdef const double MAX_STANDARD_ERROR = 3.0
cdef const double NEW_LEVEL_ROWS = 64.0


cdef struct LevelRate:
    double trace  # the level's recent mean error
    double total  # of its standardised errors, while it is new
    # The column's, which its first level holds
    double log_rate  # above the least
    double mean_square  # of trace × error


@cython.final
cdef class LevelRates:
    """Scales the steps of each column's levels. Its rate rises while its levels' errors persist."""

    cdef readonly Table table
    cdef public double error_variance
    cdef LeastSquares _fit
    cdef LevelPriors _priors
    cdef Moments _moments

    def __init__(self, LeastSquares fit, Moments moments):
        self._fit, self._priors, self._moments = fit, fit.priors, moments
        self.table = Table(1, sizeof(LevelRate) // sizeof(double))

    cdef void update(
        self, FeatureVector x, double error, double robust_weight, UpdateDirection direction
    ) noexcept:
        """Learn from the latest answer's weighted error, and scale the row's direction."""
        cdef LevelRate* rates = <LevelRate*>self.table.data
        cdef LevelRate* last = NULL
        steps, learnt, has_changed = direction.steps.data, 0.0, False
        standard = error / robust_weight / sqrt(self.error_variance + 1e-300)
        window = min(self._fit._statistics.rows, STATISTICS_WINDOW)
        self.error_variance += (error * error - self.error_variance) / window
        for i in range(1, x.size):
            feature, value = x.indices.data[i], x.values.data[i]
            share = self._priors.variances.data[feature] / FULL_RATE_VARIANCE
            if not 0 < share < 1:
                continue
            column = rates + self._priors.first_of(feature)
            if column != last:
                last, learnt = column, exp(MIN_LOG_RATE + column.log_rate)
            if value == 1:
                learn_rate(rates + feature, column, error)
                if rates + feature != column and self._is_outlying(feature, standard):
                    self._fit.reset_prior(x, feature)
            change, has_changed = (max(share, learnt) - 1.0) * steps[i], True
            steps[i] += change
            if i < x.n_dense:  # the intercept makes up for the step at the mean
                steps[0] -= self._moments.means[i] * change
            else:
                direction.sparse_leverage += value * change
        if has_changed:
            direction.leverage = max(dot(steps, x.values.data, x.size), 1.0)

    cdef inline bint _is_outlying(self, Py_ssize_t feature, double standard_error) noexcept:
        level = <LevelRate*>self.table.data + feature
        count = self._fit._statistics.of(feature).count
        if count > NEW_LEVEL_ROWS:
            return False
        level.total += clip(standard_error, -MAX_STANDARD_ERROR, MAX_STANDARD_ERROR)
        if fabs(level.total) < OUTLYING_LEVEL_ERRORS * sqrt(count):
            return False
        level.total = 0.0
        return True


cdef inline void learn_rate(LevelRate* level, LevelRate* column, double error) noexcept nogil:
    product = level.trace * error
    level.trace += (error - level.trace) / TRACE_WINDOW
    if product:
        column.mean_square += (product * product - column.mean_square) / PRODUCT_WINDOW
        step = META_RATE * clip(product / sqrt(column.mean_square + 1e-300), -3.0, 3.0)
        column.log_rate = clip(column.log_rate + step - META_DECAY, 0.0, -MIN_LOG_RATE)
