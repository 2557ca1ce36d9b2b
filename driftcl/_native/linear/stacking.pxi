cdef const double MIN_STACKER_VARIANCE = 1e-8  # no row settles a weight more finely than this


cdef class Corrections:
    """A `base` prediction, some corrections to it in `values`, and `raw`, the result of them all.

    `values` has a row for each output, and a column for each correction, padded with zeros.
    """

    cdef readonly Table base, values, raw

    def __init__(self, Py_ssize_t n_outputs, Py_ssize_t size):
        self.base, self.raw = Table(n_outputs), Table(n_outputs)
        self.values = Table(n_outputs, padded(size))


@cython.final
cdef class KalmanStacker:
    """raw = base + Σ weight × correction. Weights may be negative, and need not sum to one.

    They are the state of a Kalman filter, and take a random step of variance `process_noise` in
    each row. `prior` is a weight's first variance, and its largest. Stacking gains most in steady
    drift. Its tables are padded with zeros.
    """

    cdef readonly Py_ssize_t size
    cdef readonly DelayedTable weights
    cdef readonly Table covariance
    cdef Loss _loss
    cdef double _prior, _process_noise
    cdef Table _inputs, _gain

    def __init__(self, Loss loss, first_weights, double prior, double process_noise):
        self._loss, self._prior, self._process_noise = loss, prior, process_noise
        self.size, width = len(first_weights), padded(len(first_weights))
        self.weights, self.covariance = DelayedTable(1, width), Table(width, width)
        self._inputs, self._gain = Table(width), Table(width)
        for k in range(self.size):
            self.weights.data[k] = first_weights[k]
        self.reset_covariance()

    cpdef void reset_covariance(self) noexcept nogil:
        """Keep the weights, but be as unsure of them as at first."""
        fill(self.covariance.data, 0.0, self.covariance.width * self.covariance.width)
        for k in range(self.size):
            self.covariance.row(k)[k] = self._prior

    cpdef void predict(self, Corrections corrections, bint delayed) noexcept nogil:
        self._combine(self.weights.view(delayed), corrections, corrections.raw.data)

    cdef inline void _combine(
        self, const double* weights, Corrections corrections, double* raw
    ) noexcept nogil:
        for o in range(self._loss.n_outputs):
            total = dot(weights, corrections.values.row(o), padded(self.size))
            raw[o] = corrections.base.data[o] + total

    cdef Measurement update(self, Corrections issued, WeightedTarget y, double lag) noexcept nogil:
        """Learn from corrections as they were issued `lag` rows ago."""
        n, inputs, covariance = self.weights.width, issued.values.data, self.covariance.data
        self._combine(self.weights.data, issued, self._loss.raw.data)
        label = self._loss.measure(self._loss.raw.data, y)
        if y.is_repeat:
            return label
        if not self._loss.is_regression:
            inputs = self._inputs.data
            fill(inputs, 0.0, padded(n))
            for o in range(self._loss.n_outputs):
                add_scaled(inputs, issued.values.row(o), label.direction[o], padded(n))
        variance = label.variance / (late_row_weight(lag) * y.weight)
        kalman_step(
            self.weights.data, covariance, n, inputs, self._gain.data, label.innovation, variance
        )
        # The process noise keeps the covariance positive, so it needs no factorised form.
        noise, prior = self._process_noise * y.process_noise_scale, self._prior
        for k in range(self.size):
            if covariance[k * (n + 1)] < prior:
                covariance[k * (n + 1)] += noise
        return label


cdef simd_void kalman_step(
    restrict_double weights,
    restrict_double covariance,
    Py_ssize_t n,
    restrict_double inputs,
    restrict_double gain,
    double innovation,
    double variance,
) noexcept nogil:
    """Take in one measurement of weights·inputs, with this noise variance. n is a multiple of 4."""
    cdef lanes total
    cdef lanes* cells
    cdef Py_ssize_t k, step = n // LANES
    for v in range(step):
        total, cells, k = ZEROS, <lanes*>covariance + v, 0
        while k < n:
            total += inputs[k] * cells[0] + inputs[k + 1] * cells[step]
            total += inputs[k + 2] * cells[2 * step] + inputs[k + 3] * cells[3 * step]
            cells, k = cells + 4 * step, k + 4
        (<lanes*>gain)[v] = total
    for k in range(padded(n)):
        variance += (gain[k] + MIN_STACKER_VARIANCE * inputs[k]) * inputs[k]
    if not 0 < variance < 1e300:
        return
    root = 1.0 / sqrt(variance)  # scaling both factors alike keeps the matrix exactly symmetric
    for k in range(padded(n)):
        gain[k] *= root
        weights[k] += root * innovation * gain[k]
    for v in range(step):
        total, cells, k = (<lanes*>gain)[v], <lanes*>covariance + v, 0
        while k < n:
            cells[0] -= gain[k] * total
            cells[step] -= gain[k + 1] * total
            cells[2 * step] -= gain[k + 2] * total
            cells[3 * step] -= gain[k + 3] * total
            cells, k = cells + 4 * step, k + 4


cdef inline double late_row_weight(double lag) noexcept nogil:
    """What a row counts for when labels are this late. Late errors come in runs, and tell less."""
    return 1.0 / sqrt(1.0 + lag) if lag else 1.0
