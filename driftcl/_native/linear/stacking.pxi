cdef const double MIN_STACKER_VARIANCE = 1e-8  # no row settles a weight more finely than this


cdef class Corrections:
    """A `base` prediction, some corrections to it in `values`, and `raw`, the result of them all.

    `values` has a row for each output, and a column for each correction.
    """

    cdef readonly Table base, values, raw

    def __init__(self, Py_ssize_t n_outputs, Py_ssize_t size):
        self.base, self.values, self.raw = Table(n_outputs), Table(n_outputs, size), Table(n_outputs)


@cython.final
cdef class KalmanStacker:
    """raw = base + Σ weight × correction. Weights may be negative, and need not sum to one.

    They are the state of a Kalman filter, and take a random step of variance `process_noise` in
    each row. `prior` is a weight's first variance, and its largest. Stacking gains most in steady
    drift.
    """

    cdef readonly DelayedTable weights
    cdef readonly Table covariance
    cdef Loss _loss
    cdef double _prior, _process_noise
    cdef Table _inputs, _gain
    cdef Indices _all_rows

    def __init__(self, Loss loss, first_weights, double prior, double process_noise):
        cdef Py_ssize_t size = len(first_weights)
        self._loss, self._prior, self._process_noise = loss, prior, process_noise
        self.weights, self.covariance = DelayedTable(1, size), Table(size, size)
        self._inputs, self._gain, self._all_rows = Table(size), Table(size), Indices(size)
        for k in range(size):
            self.weights.data[k], self.covariance.row(k)[k] = first_weights[k], prior
            self._all_rows.data[k] = k

    cpdef void predict(self, Corrections corrections, bint delayed) noexcept nogil:
        self._combine(self.weights.view(delayed), corrections, corrections.raw.data)

    cdef inline void _combine(
        self, const double* weights, Corrections corrections, double* raw
    ) noexcept nogil:
        for o in range(self._loss.n_outputs):
            total = dot(weights, corrections.values.row(o), self.weights.width)
            raw[o] = corrections.base.data[o] + total

    cdef Measurement update(self, Corrections issued, WeightedTarget y, double lag) noexcept nogil:
        """Learn from corrections as they were issued `lag` rows ago."""
        n, inputs, gain = self.weights.width, self._inputs.data, self._gain.data
        self._combine(self.weights.data, issued, self._loss.raw.data)
        label = self._loss.measure(self._loss.raw.data, y)
        if self._loss.is_regression:
            inputs = issued.values.data
        else:
            fill(inputs, 0.0, n)
            for o in range(self._loss.n_outputs):
                add_scaled(inputs, issued.values.row(o), label.direction[o], n)
        covariance, rows = self.covariance.data, self._all_rows.data
        sum_rows(gain, n, covariance, n, rows, inputs, n)
        variance = label.variance / (late_row_weight(lag) * y.weight)
        for k in range(n):
            variance += (gain[k] + MIN_STACKER_VARIANCE * inputs[k]) * inputs[k]
        if not 0 < variance < 1e300:
            return label
        # Scaling both factors alike keeps the matrix exactly symmetric. The process noise keeps it
        # positive, so it needs no factorised form.
        root, opposite = 1.0 / sqrt(variance), self._inputs.data
        apply_gain(self.weights.data, gain, opposite, n, root, root * label.innovation)
        move_rows(opposite, n, covariance, n, rows, gain, n)
        noise, prior = self._process_noise * y.process_noise_scale, self._prior
        for k in range(n):
            if covariance[k * n + k] < prior:
                covariance[k * n + k] += noise
        return label


cdef simd_void apply_gain(
    restrict_double weights,
    restrict_double gain,
    restrict_double opposite,
    Py_ssize_t n,
    double scale,
    double step,
) noexcept nogil:
    """Scale the gain, write its opposite, and move the weights along it."""
    for k in range(n):
        gain[k] *= scale
        opposite[k] = -gain[k]
        weights[k] += step * gain[k]


cdef inline double late_row_weight(double lag) noexcept nogil:
    """What a row counts for when labels are this late. Late errors come in runs, and tell less."""
    return 1.0 / sqrt(1.0 + lag) if lag else 1.0
