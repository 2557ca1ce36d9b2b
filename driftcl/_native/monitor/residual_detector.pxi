cpdef enum:
    WARNING_ROWS = 96

cdef const double MAX_TERM = 4.0
cdef const double MAX_TERM_VARIANCE = 9.0  # of such terms, for a normal error
cdef const double CLASS_UNIT = 1.0 / 1.5  # in which a surprise is one good bet
cdef const double CORRECTION_GAIN = 1.5  # over the rows since the last alarm
cdef const double MAX_CORRECTION_AGE = 30_000.0
cdef const double UNIT_WINDOW = 1500.0
cdef const double NORMAL_SCALE = 1.25  # a normal deviation, over its mean size
# The shared prediction is still catching up with a reported change. It may miss this share of it.
cdef const double CATCHING_UP = 0.1
# A non-linear part is refitted all the time, and its bias comes and goes by this share of its size.
cdef const double NONLINEAR_SLACK = 0.05
# Errors shrink as a model learns, so a fall in the noise has to be larger than a rise.
cdef const double NOISE_RISE_SLACK = 0.05
cdef const double NOISE_FALL_SLACK = 0.15
# Where a few errors are most of the variance, the unit is this share of the root mean square.
cdef const double SPIKY_UNIT = 0.3
# Where the unit is above the usual error, a tiny bias would count as sure. So this much is allowed.
cdef const double SPIKY_SLACK = 0.02
cdef const double EXACT_SLACK = 0.3


@cython.final
cdef class WarningWindow:
    """The latest rows since a change was first suspected, from which it is told what has moved.

    It keeps their z in `values`, and their `residuals`. `rows` counts all that were added.
    """

    cdef readonly Table values, residuals
    cdef public Py_ssize_t rows
    cdef public double evidence  # its detector's, at the end of the last block

    def __init__(self, Py_ssize_t n_outputs=1, Py_ssize_t size=1):
        self.values, self.residuals = Table(WARNING_ROWS, size), Table(WARNING_ROWS, n_outputs)

    cdef void add(self, StandardRow z, const double* residuals) noexcept nogil:
        place = self.rows % WARNING_ROWS
        memcpy(self.values.row(place), z.values.data, self.values.width * sizeof(double))
        memcpy(self.residuals.row(place), residuals, self.residuals.width * sizeof(double))
        self.rows += 1


@cython.final
cdef class ResidualDetector:
    """Tests the residuals of a slow fit, on the whole stream or on one task.

    A learner that adapts hides a change from a test of its own error. So the residuals are those of
    the shared prediction, less a linear correction whose `weights` learn at a rate of about one
    over the `age`: the rows since the last alarm. That takes up a reported change, and hides no new
    one.

    `effects` has a test of error × z for each output and position; the level's is at 0. Errors are
    measured in `unit`s. `pending` counts the rows of the open block. There is a `window` while the
    `evidence` is high. `generation` counts the stream's alarms that it has heard of.
    """

    cdef readonly Py_ssize_t n_outputs, size
    cdef readonly Table weights
    cdef readonly Cusums effects, noise
    cdef public WarningWindow window
    cdef public double rows, age, pending, generation, evidence, unit, mean_size, mean_square
    cdef bint _is_regression

    def __init__(self, bint is_regression, double unit):
        untrack(self)
        self._is_regression, self.n_outputs, self.size = is_regression, 1, 1
        self.weights, self.effects, self.noise = Table(), Cusums(False), Cusums(True)
        self.unit = self.mean_size = unit if is_regression else CLASS_UNIT

    cpdef int resize(self, Py_ssize_t n_outputs, Py_ssize_t size) except -1:
        self.n_outputs, self.size = n_outputs, size
        self.weights.widen(size)
        self.weights.reserve(n_outputs)
        return self.effects.resize(n_outputs, size)

    cdef inline void correct(self, StandardRow z, double* residuals) noexcept nogil:
        for o in range(self.n_outputs):
            residuals[o] -= dot(self.weights.row(o), z.values.data, self.size)

    cdef inline void update_unit(
        self, double residual, double robust_weight, double min_unit
    ) noexcept nogil:
        """Follow the size of a regression's errors."""
        size, rate = min(fabs(residual), 1e100), 3.0 / min(self.age + 4.0, 3.0 * UNIT_WINDOW)
        self.mean_square += rate * (robust_weight * size * size - self.mean_square)
        if self.unit > min_unit:
            size = min(NORMAL_SCALE * size, 10.0 * self.unit)
        else:
            size *= robust_weight
        self.mean_size += rate * (size - self.mean_size)
        self.unit = max(self.mean_size, min_unit)
        if SPIKY_UNIT * SPIKY_UNIT * self.mean_square > self.unit * self.unit:
            self.unit = SPIKY_UNIT * sqrt(self.mean_square)

    cdef inline void update(
        self, StandardRow z, const double* errors, const double* units, const double* residuals
    ) noexcept nogil:
        """Add a row whose `errors` are bounded. The correction learns from errors × units."""
        age = min(self.age, MAX_CORRECTION_AGE)
        rate = CORRECTION_GAIN / (age + 2.0 * max(z.square, self.size) + 8.0)
        for o in range(self.n_outputs):
            weights = self.weights.row(o)
            level = weights[0] + units[o] * errors[o] * CORRECTION_GAIN / (age + 3.0)
            add_terms(
                z.values.data, self.size, errors[o], rate * units[o],
                self.effects.sums.row(o), self.effects.squares.row(o), weights,
            )
            weights[0] = level
        sums, squares = self.noise.sums.data, self.noise.squares.data
        sums[0] += fabs(errors[0])
        squares[0] += errors[0] * errors[0]
        self.rows += 1.0
        self.age += 1.0
        self.pending += 1.0
        if self.window is not None:
            self.window.add(z, residuals)

    cpdef void close(self, Table surges, double nonlinear_size) noexcept nogil:
        """End the open block, and set the `evidence` to the most that any test has.

        A term varies more than usual while its feature `surges`, with no change in the world. Nor
        is a bias a change, if the non-linear part of the slow fit may have made it.
        """
        cdef bint has_alarmed
        rows, self.pending, has_alarmed = self.pending, 0.0, self.age < self.rows
        # What a new correction has yet to learn is in proportion to what it has learnt.
        level_lag = 3.0 / (self.age + 3.0) + CATCHING_UP * has_alarmed
        lag = (2.0 * self.size + 8.0) / (self.age + 2.0 * self.size + 8.0)
        lag += CATCHING_UP * has_alarmed
        evidence, largest, per_unit, least = 0.0, 0.0, 1.0 / max(self.unit, 1e-150), EXACT_SLACK
        if SPIKY_UNIT * SPIKY_UNIT * self.mean_square > 0.99 * self.unit * self.unit:
            # The standard error of a slope, which each spike still moves.
            least = SPIKY_SLACK + 1.0 / (SPIKY_UNIT * sqrt(self.rows + 1.0))
        least *= 1.0 - self.mean_size * per_unit
        least += NONLINEAR_SLACK * nonlinear_size * per_unit
        for o in range(self.n_outputs):
            weights, error_variance = self.weights.row(o), self.effects.at(o, 0).variance
            for i in range(self.size):
                slack = least + fabs(weights[i]) * per_unit * (lag if i else level_lag)
                largest = max(largest, fabs(weights[i]))
                variance = min(error_variance * surges.data[i], MAX_TERM_VARIANCE)
                evidence = max(evidence, self.effects.close(o, i, rows, slack, slack, variance))
        # Only regression has noise. A class's shows as effects that have weakened.
        if not self._is_regression or self.rows <= 4.0 * self.size or self.unit != self.mean_size:
            rows = 0.0
        # After a large change the old and the new rows disagree, and trees make noise of that.
        slack = min(nonlinear_size, CATCHING_UP * largest) * per_unit if has_alarmed else 0.0
        rise_slack, fall_slack = NOISE_RISE_SLACK + slack, NOISE_FALL_SLACK + lag + slack
        self.evidence = max(evidence, self.noise.close(0, 0, rows, rise_slack, fall_slack, 0.0))

    cdef void decay(self, double share) noexcept nogil:
        """Give up the share of the correction that the shared prediction has since taken over."""
        weights = self.weights.data
        for cell in range(self.n_outputs * self.size):
            weights[cell] *= 1.0 - share

    cdef void rebase(self, Py_ssize_t position, double shift, double factor) noexcept nogil:
        """Keep the correction as it is, while z at a position becomes (z − shift) × factor."""
        for o in range(self.n_outputs if position < self.size else 0):
            weights = self.weights.row(o)
            # z is bounded, so a weight says nothing of values that were far beyond its bounds.
            weights[0] += weights[position] * clip(shift, -MAX_Z, MAX_Z)
            weights[position] /= max(factor, 0.4)

    cpdef void restart(self, bint is_recurring) noexcept:
        self.effects.restart(0.0, is_recurring)
        self.noise.restart(0.0, is_recurring)
        self.age, self.evidence, self.window = 0.0, 0.0, None

    def drop_evidence(self):
        """One task has accounted for it."""
        self.effects.restart(LOW_EVIDENCE, False)
        self.noise.restart(LOW_EVIDENCE, False)
        self.evidence, self.window = 0.0, None


cdef simd_void add_terms(
    restrict_double z,
    Py_ssize_t n,
    double error,
    double step,
    restrict_double sums,
    restrict_double squares,
    restrict_double weights,
) noexcept nogil:
    for i in range(n):
        term = clip(error * z[i], -MAX_TERM, MAX_TERM)
        sums[i] += term
        squares[i] += term * term
        weights[i] += step * term
