# A raw prediction has one output for regression, and one fewer than the classes otherwise. The
# classes' scores sum to zero: output o is the score of class o + 1, and class 0 takes the rest. A
# new output of zero is then the mean score, and leaves the other classes' odds as they were.

# For likelihoods, errors follow Student's t, whose tails still rank predictions after a shock. With
# this many degrees of freedom its density is a fourth power, which needs no `pow`.
cdef const double DEGREES_OF_FREEDOM = 7.0
cdef const double LABEL_SMOOTHING = 0.1  # in `link`, since a mean may be exactly 0 or 1
cdef const double MIN_INFORMATION = 1e-5  # it is divided by
cdef const double MAX_ERROR = 1e100  # so that sums of squares stay finite
cdef const double MIN_VARIANCE = 1e-150  # it is divided by


cdef struct Curvature:
    # How fast the residuals fall as the raw prediction follows them. It is never so small that
    # Newton's step would overshoot far.
    double hessian
    # The row's Fisher information on each output. For classes it is the mean of the Hessian and the
    # squared residual, which agree once the model is calibrated. Before that, the Hessian alone
    # would freeze a rare class that is overrated, and is too small where a sure answer is wrong.
    double information


# A label as one measurement for a Kalman filter: direction·raw should rise by `innovation`.
cdef struct Measurement:
    double* direction
    double innovation
    double variance


@cython.final
cdef class Loss:
    """Squared error, or the log-loss of two classes or more.

    A table of several predictions has a row for each output and a column for each prediction. Only
    `scores` may be called in a forward pass: the other methods use scratch space.
    """

    cdef readonly Py_ssize_t n_outputs
    cdef readonly bint is_regression
    cdef Table raw, _residuals, _direction, _probabilities

    def __init__(self, bint is_regression):
        self.is_regression = is_regression
        self.resize(1)

    cpdef int resize(self, Py_ssize_t n_outputs) except -1:
        self.n_outputs, self._probabilities = n_outputs, Table(n_outputs + 1)
        self.raw, self._residuals = Table(n_outputs), Table(n_outputs)
        self._direction = Table(n_outputs)
        return 0

    cdef inline void scores(self, const double* raw, double* scores) noexcept nogil:
        """Write the prediction, or each class's probability."""
        if self.is_regression:
            scores[0] = raw[0]
        else:
            class_probabilities(raw, self.n_outputs, scores)

    cdef inline const double* column(self, Table raw, Py_ssize_t k) noexcept nogil:
        """Prediction k of a table."""
        if self.n_outputs == 1:
            return raw.data + k
        for o in range(self.n_outputs):
            self.raw.data[o] = raw.row(o)[k]
        return self.raw.data

    cdef inline Curvature residuals(
        self, const double* raw, double target, double* residuals
    ) noexcept nogil:
        """Write the negative gradient: for each output, the observed less the expected value."""
        if self.is_regression:
            residuals[0] = target - raw[0]
            return Curvature(1.0, 1.0)
        if self.n_outputs > 1:
            return self._softmax_residuals(raw, <Py_ssize_t>target, residuals)
        sign = 2.0 * target - 1.0
        deficit = -2.0 * sign * raw[0]
        p = 1.0 / (1.0 + bounded_exp(deficit))
        residuals[0] = sign * (1.0 - p)
        return Curvature(2.0 * safe_hessian(p, deficit), max(1.0 - p, MIN_INFORMATION))

    cdef Curvature _softmax_residuals(
        self, const double* raw, Py_ssize_t label, double* residuals
    ) noexcept nogil:
        deficit, p = self._softmax(raw, label), self._probabilities.data
        trace = 1.0 - p[0] * p[0]
        for c in range(1, self.n_outputs + 1):
            residuals[c - 1] = (c == label) - p[c]
            trace -= p[c] * p[c]
        hessian = max(trace, 2.0 * safe_hessian(p[label], deficit))
        return Curvature(hessian, max(1.0 - p[label], MIN_INFORMATION) / self.n_outputs)

    cdef double _softmax(self, const double* raw, Py_ssize_t label) noexcept nogil:
        """Set the probabilities, and return how far the label's score is below the best."""
        cdef double first = 0.0, best = raw[0]
        for o in range(self.n_outputs):
            first, best = first - raw[o], max(best, raw[o])
        class_probabilities(raw, self.n_outputs, self._probabilities.data)
        return max(best, first) - (raw[label - 1] if label else first)

    cdef double value(self, const double* raw, double target) noexcept nogil:
        if self.is_regression:
            return min(fabs(target - raw[0]), MAX_ERROR) ** 2
        class_probabilities(raw, self.n_outputs, self._probabilities.data)
        return -log(self._probabilities.data[<Py_ssize_t>target])

    cdef void gradients(
        self, Corrections each, Py_ssize_t n, double target, double* gradients, double* hessians
    ) noexcept nogil:
        """Write them as [output, k], for the base plus each of the first n corrections alone."""
        raw, residuals = self.raw.data, self._residuals.data
        for k in range(n):
            for o in range(self.n_outputs):
                raw[o] = each.base.data[o] + each.values.row(o)[k]
            hessians[k] = self.residuals(raw, target, residuals).hessian
            for o in range(self.n_outputs):
                gradients[o * n + k] = -residuals[o]

    cdef inline Measurement measure(self, const double* raw, WeightedTarget y) noexcept nogil:
        """For classes, the direction is the label's log-odds against all the others."""
        cdef double* direction = self._direction.data
        cdef Py_ssize_t label
        cdef double first
        if self.is_regression:
            direction[0] = 1.0
            return Measurement(direction, y.value - raw[0], y.variance)
        if self.n_outputs == 1:
            direction[0] = 4.0 * y.value - 2.0
            deficit = -direction[0] * raw[0]
            p = 1.0 / (1.0 + bounded_exp(deficit))
            miss = 1.0 - p
        else:
            label = <Py_ssize_t>y.value
            deficit, probabilities = self._softmax(raw, label), self._probabilities.data
            p, first = probabilities[label], (label == 0) - probabilities[0]
            miss = max(1.0 - p, 1e-15)
            for c in range(1, self.n_outputs + 1):
                direction[c - 1] = ((c == label) - probabilities[c] - first) / miss
        variance = 1.0 / max(safe_hessian(p, deficit), MIN_INFORMATION)
        return Measurement(direction, miss * variance, variance)

    cdef inline void likelihoods(
        self, Table raw, Py_ssize_t n, WeightedTarget y, double* likelihoods
    ) noexcept nogil:
        """Write how likely each of the first n predictions made the label: above 0, and up to 1."""
        if self.is_regression:
            student_likelihoods(raw.data, n, y.value, DEGREES_OF_FREEDOM * y.variance, likelihoods)
        elif self.n_outputs == 1:
            for k in range(n):
                likelihoods[k] = 1.0 / (1.0 + bounded_exp((2.0 - 4.0 * y.value) * raw.data[k]))
        else:
            for k in range(n):
                class_probabilities(self.column(raw, k), self.n_outputs, self._probabilities.data)
                likelihoods[k] = self._probabilities.data[<Py_ssize_t>y.value]

    cdef void link(self, double* shares) noexcept nogil:
        """Turn the shares of classes 1, 2, … into the raw prediction that gives them."""
        cdef double extra = LABEL_SMOOTHING / (self.n_outputs + 1), first = 1.0, total = 0.0
        if self.n_outputs == 1:
            share = clip(shares[0], 0.0, 1.0)
            shares[0] = 0.5 * log((share + extra) / (1.0 - share + extra))
            return
        for o in range(self.n_outputs):
            first -= shares[o]
            shares[o] = log(max(shares[o], 0.0) + extra)
            total += shares[o]
        mean = (total + log(max(first, 0.0) + extra)) / (self.n_outputs + 1)
        for o in range(self.n_outputs):
            shares[o] -= mean


cdef inline double safe_hessian(double p, double deficit) noexcept nogil:
    """The Hessian in the log-odds of a label of probability p, whose score trails by `deficit`.

    Where a sure answer is wrong the loss is straight, and Newton's step would overshoot. The slope
    of a secant then stands in, which ends the step just past the decision boundary.
    """
    return (1.0 - p) * (max(p, 1.0 / (deficit + 2.0)) if deficit > 0 else p)


cdef simd_void student_likelihoods(
    restrict_double predictions, Py_ssize_t n, double target, double scale, restrict_double out
) noexcept nogil:
    for k in range(n):
        error = min(fabs(target - predictions[k]), 1e150)
        root = max(scale / (scale + error * error), 1e-25)
        out[k] = root * root * root * root


cdef inline double process_noise_scale(double share) noexcept nogil:
    """That of a stream in which this share of the rows is informative. It never reaches zero."""
    return 1.0 if share >= 1 else max(share * sqrt(share), 1e-4)
