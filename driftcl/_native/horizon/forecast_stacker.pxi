cdef const double MAX_FORECAST_ERROR = 30.0  # in the series' unit
cdef const double ERROR_WINDOW = 2000.0
cdef const double FORECAST_PRIOR = 0.003  # the variance of each weight
cdef const double FORECAST_PROCESS_NOISE = 1e-9
cdef const double LOSS_TEMPERING = 0.5
cdef const double LOSS_WINDOW = 16_000.0
cdef const double MAX_LOSS_ROWS = 200.0  # of evidence, so that like forecasts share the prior
cdef const double MAX_ROW_LOSS = 8.0
cdef const double ROWS_PER_PRIOR_STEP = 4.0


@cython.final
cdef class ForecastStacker:
    """Stacks the naive forecasts, with weights that are shrunk towards the best single one.

    A few dozen rows tell which forecast is best, while stacking them all takes thousands. So the
    `prior_mean` of the Kalman filter's weights is the softmax of the forecasts' negative `losses`.
    Moving it by d moves the posterior mean by Pd / prior variance, where P is the covariance.
    A regression's recent mean squared error is `variance`, and that of the forecast with the least
    loss is `leader_variance`.
    """

    cdef readonly KalmanStacker stacker
    cdef readonly Table losses, prior_mean
    cdef public double rows, variance, leader_variance
    cdef Loss _loss
    cdef Table _step

    def __init__(self, Loss loss):
        self._loss, self.variance, self.leader_variance = loss, 1.0, 1.0
        self.stacker = KalmanStacker(loss, [0.0] * N_NAIVE, FORECAST_PRIOR, FORECAST_PROCESS_NOISE)
        self.losses, self.prior_mean, self._step = Table(N_NAIVE), Table(N_NAIVE), Table(N_NAIVE)
        if not loss.is_regression:  # at first, the shared prediction is left as it is
            self.losses.data[<int>EXPECTED] = -2.0 * log(N_NAIVE)
        self._move_prior()

    cpdef void measure(self, Corrections issued, WeightedTarget y) noexcept nogil:
        """Count a row. For regression, also clip its target and set its noise variance."""
        self.rows += 1.0
        if self._loss.is_regression:
            error = clip(y.value - issued.raw.data[0], -MAX_FORECAST_ERROR, MAX_FORECAST_ERROR)
            self.variance += (error * error - self.variance) / self._window()
            y.value, y.variance = issued.raw.data[0] + error, max(self.variance, 1e-3)

    cdef inline double _window(self) noexcept nogil:
        return min(1.0 + self.rows / 8.0, ERROR_WINDOW)

    cpdef void update(self, Corrections issued, WeightedTarget y) noexcept nogil:
        label = self.stacker.update(issued, y, 0.0)
        errors, stacked, losses = self._step.data, self._loss.raw.data, self.losses.data
        fill(errors, label.innovation, N_NAIVE)
        for o in range(self._loss.n_outputs):
            step, singles = stacked[o] - issued.base.data[o], issued.values.row(o)
            for k in range(<Py_ssize_t>N_NAIVE):
                errors[k] += label.direction[o] * (step - singles[k])
        leader, variance = argmin(losses, N_NAIVE), label.variance
        least = errors[leader] * errors[leader]
        if self._loss.is_regression:  # one forecast may be far better than the stack is so far
            self.leader_variance += (least - self.leader_variance) / self._window()
            variance = clip(self.leader_variance, 0.01 * variance, variance)
        kept, weight = 1.0 - 1.0 / LOSS_WINDOW, LOSS_TEMPERING * y.weight
        for k in range(<Py_ssize_t>N_NAIVE):
            excess = 0.5 * (errors[k] * errors[k] - least) / variance
            losses[k] = kept * losses[k] + weight * clip(excess, -MAX_ROW_LOSS, MAX_ROW_LOSS)
        if fmod(self.rows, ROWS_PER_PRIOR_STEP) == 0:
            self._move_prior()

    cdef void _move_prior(self) noexcept nogil:
        losses, shares, total = self.losses.data, self._step.data, 0.0
        least = losses[argmin(losses, N_NAIVE)]
        sharpness = MAX_LOSS_ROWS / clip(self.rows, MAX_LOSS_ROWS, LOSS_WINDOW)
        for k in range(<Py_ssize_t>N_NAIVE):
            excess = sharpness * (losses[k] - least)
            shares[k] = exp(-excess) if excess < 20.0 else 0.0
            total += shares[k]
        for k in range(<Py_ssize_t>N_NAIVE):
            step = shares[k] / total - self.prior_mean.data[k]
            self.prior_mean.data[k] = shares[k] / total
            if step:
                row = self.stacker.covariance.row(k)
                add_scaled(self.stacker.weights.data, row, step / FORECAST_PRIOR, N_NAIVE)
