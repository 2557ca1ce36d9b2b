cpdef enum:  # a side's weights: the covariates', the buckets' of the sparse features, and then z's
    N_COVARIATES = 10
    N_BUCKETS = 256

cdef const double COVARIATE_RATE = 0.01
cdef const double DENSE_RATE = 0.001
cdef const double SPARSE_RATE = 0.04
# Many features share the steps of this many, since each step also adds noise.
cdef const double DENSE_BUDGET = 40.0
cdef const double MAX_SCALE_RATIO = 4.0
cdef const double MAX_LOG_FACTOR = 7.0
cdef const double NEW_TASK_WIDTH = 0.3  # a task that is hardly known starts wide


# What the histories say of a row. The covariates are bounded, and near zero as a rule.
cdef struct ScaleInputs:
    double typical
    double log_width
    double[N_COVARIATES] covariates


cdef inline bint describe_row(
    ScaleInputs* inputs, const ErrorHistory* own, const ErrorHistory* stream, double prediction
) noexcept nogil:
    """Fill the inputs from a task's history and the stream's. False if they have no error yet."""
    newness, covariates = 1.0 / (1.0 + own.rows), &inputs.covariates[0]
    typical = sqrt(own.slow * own.medium) + newness * newness * newness * stream.slow
    inputs.typical, inputs.log_width = typical, own.log_width
    if not typical > 1e-140:
        return False
    known = own if own.rows > 0 else stream
    last = softsign(known.last_error, typical)
    height = softsign(prediction - known.target_mean, known.target_deviation + typical)
    covariates[0], covariates[1] = 1.0, 2.0 * newness
    # Whether errors have been large of late,
    covariates[2] = 2.0 - 4.0 * typical / (known.fast + typical)
    covariates[3] = 4.0 - 8.0 * typical / (known.medium + typical)
    covariates[4], covariates[5] = last, 2.0 * fabs(last) - 1.0
    # whether the prediction is far from the last target, or from the usual ones,
    covariates[6] = 2.0 * fabs(softsign(prediction - known.last_target, typical)) - 1.0
    covariates[7], covariates[8] = 2.0 * height, 3.0 * fabs(height) - 1.0
    # and whether it is near zero, where counts are tight.
    covariates[9] = 2.0 * typical / (fabs(prediction) + typical)
    return True


cdef inline double softsign(double value, double unit) noexcept nogil:
    return value / (fabs(value) + unit)


@cython.final
cdef class ScaleModel:
    """How large an error to expect of a row, above its prediction and below it.

    The scale is the typical error times exp(w·covariates + v·z + the effects of sparse features).
    Each side has a row of `weights`, which follow the gradient of the Laplace likelihood.
    """

    cdef readonly DelayedTable weights

    def __init__(self):
        self.weights = DelayedTable(2, N_COVARIATES + N_BUCKETS + padded(1))
        self.weights.row(0)[1] = self.weights.row(1)[1] = NEW_TASK_WIDTH

    cdef int resize(self, Py_ssize_t size) except -1:
        return self.weights.widen(N_COVARIATES + N_BUCKETS + padded(size))

    cdef inline double predict(
        self, ScaleInputs* inputs, FeatureVector x, StandardRow z, bint is_above, bint delayed
    ) noexcept nogil:
        weights = self.weights.view(delayed) + is_above * self.weights.width
        cdef double power = inputs.log_width
        add_effects(weights, inputs.covariates, z.values.data, z.size, &power)
        for i in range(x.n_dense, x.size):
            power += weights[N_COVARIATES + x.indices.data[i] % N_BUCKETS]
        return inputs.typical * exp(clip(power, -MAX_LOG_FACTOR, MAX_LOG_FACTOR))

    cdef inline void update(
        self,
        ScaleInputs* inputs,
        FeatureVector x,
        StandardRow z,
        bint is_above,
        double ratio,
        double rate,
        double lag,
    ) noexcept nogil:
        """Hear that the error was `ratio` times the latest weights' scale."""
        weights = self.weights.row(is_above)
        dense_rate = DENSE_RATE * DENSE_BUDGET / max(z.size, DENSE_BUDGET)
        # An implicit step, which no row can make overshoot.
        leverage = 0.5 * N_COVARIATES * COVARIATE_RATE + dense_rate * z.square
        step = (min(ratio, MAX_SCALE_RATIO) - 1.0) * rate / (1.0 + 2.0 * rate * leverage)
        # With late labels, what the covariates learn fast is stale by the time that it is used.
        slow = step / sqrt(sqrt(1.0 + lag)) if lag else step
        move_effects(weights, inputs.covariates, z.values.data, z.size, slow, dense_rate * step)
        for i in range(x.n_dense, x.size):
            bucket = N_COVARIATES + x.indices.data[i] % N_BUCKETS
            weights[bucket] += SPARSE_RATE / (x.size - x.n_dense) * step


cdef simd_void add_effects(
    restrict_double weights,
    restrict_double covariates,
    restrict_double z,
    Py_ssize_t n,
    double* total,
) noexcept nogil:
    total[0] += dot(weights, covariates, N_COVARIATES)
    total[0] += dot(&weights[N_COVARIATES + N_BUCKETS], z, padded(n))


cdef simd_void move_effects(
    restrict_double weights,
    restrict_double covariates,
    restrict_double z,
    Py_ssize_t n,
    double step,
    double dense_step,
) noexcept nogil:
    add_scaled(weights, covariates, COVARIATE_RATE * step, N_COVARIATES)
    add_scaled(&weights[N_COVARIATES + N_BUCKETS], z, dense_step, padded(n))
