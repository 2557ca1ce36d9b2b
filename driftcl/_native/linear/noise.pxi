cdef const double RECENT_NOISE_WINDOW = 25.0  # short, so that a shock soon fades
cdef const double LONG_RUN_NOISE_SHARE = 0.7  # under 1, so that it binds only in a real lull
cdef const double MEAN_ERROR_WINDOW = 2000.0
# Enough blocks for a median. The longest holds several targets that come once in a thousand rows.
cdef const Py_ssize_t MAX_NOISE_BLOCKS = 8
cdef const Py_ssize_t MIN_NOISE_BLOCKS = 3  # for a median that can outvote one shock
cdef const double FIRST_NOISE_BLOCK = 64.0
cdef const double LONGEST_NOISE_BLOCK = 8192.0
# E[|e|]² / E[e²] is about the share of the rows that hold the error: 0.64 for normal errors, and
# above this for any ordinary heavy tail.
cdef const double ORDINARY_ERROR_SHARE = 0.1


@cython.final
cdef class NoiseVariance:
    """The `recent` mean squared error, but never much less than the `long_run` one.

    Between rare large targets the recent error is tiny, and a prediction that ignores them would
    look best. The long-run error is the median over `blocks` of rows, which double in length as the
    stream grows: errors that keep coming are in most blocks, and a single shock is in one.
    `spikiness` is the sum of the squared errors that came suddenly, less the others.
    """

    cdef public double rows, recent, long_run, mean_absolute, spikiness
    cdef public double block_sum, block_rows, block_size
    cdef public Py_ssize_t n_blocks
    cdef readonly Table blocks

    def __init__(self):
        self.blocks, self.block_size = Table(MAX_NOISE_BLOCKS), FIRST_NOISE_BLOCK

    cpdef double update(self, double error, double robust_weight) noexcept nogil:
        """Take in an error, and return the variance."""
        size = min(fabs(error), MAX_ERROR)
        square = robust_weight * size * size
        self.rows += 1.0
        self.spikiness += square if square > RECENT_NOISE_WINDOW * self.recent else -square
        self.recent += (square - self.recent) / min(self.rows, RECENT_NOISE_WINDOW)
        self.recent = max(self.recent, MIN_VARIANCE)
        # One error that is large even for a rare target must not make the errors look ordinary.
        most = sqrt(MEAN_ERROR_WINDOW * self.long_run) or INFINITY
        step = min(robust_weight * size, most) - self.mean_absolute
        self.mean_absolute += step / min(self.rows, MEAN_ERROR_WINDOW)
        self.block_sum += square
        self.block_rows += 1.0
        if self.block_rows >= self.block_size:
            self._close_block()
        return self.variance()

    cdef inline double variance(self) noexcept nogil:
        # Nor may a rare large error set its own variance, and so count for little.
        return max(self.noise_scale() * self.recent, LONG_RUN_NOISE_SHARE * self.long_run)

    cdef inline void set_variance(self, WeightedTarget y, double issued) noexcept nogil:
        """Take in the error of a prediction as issued, and give the target its variance."""
        if y.is_repeat:
            y.variance = max(self.variance(), MIN_VARIANCE)
        else:
            y.variance = self.update(y.value - issued, y.robust_weight)

    cpdef double noise_scale(self) noexcept nogil:
        """The process noise scale: below 1 if under a tenth of the rows hold all the error.

        Errors that come in runs are breaks, not rare targets, and leave it at 1.
        """
        square = self.mean_absolute * self.mean_absolute
        ordinary = ORDINARY_ERROR_SHARE * self.long_run
        if self.spikiness <= 0 or square >= ordinary:
            return 1.0
        return process_noise_scale(square / ordinary)

    cdef inline double max_step(self) noexcept nogil:
        """Rare large targets are too few to learn what follows one, so none may move far."""
        rarity = 1.0 - self.noise_scale()
        return self.mean_absolute / rarity if rarity else INFINITY

    cdef void _close_block(self) noexcept nogil:
        blocks, n = self.blocks.data, self.n_blocks + 1
        blocks[n - 1] = self.block_sum / self.block_rows
        self.block_sum = self.block_rows = 0.0
        if n == MAX_NOISE_BLOCKS and self.block_size < LONGEST_NOISE_BLOCK:
            n, self.block_size = n // 2, 2.0 * self.block_size
            for i in range(n):
                blocks[i] = 0.5 * (blocks[2 * i] + blocks[2 * i + 1])
        elif n == MAX_NOISE_BLOCKS:
            n -= 1
            for i in range(n):
                blocks[i] = blocks[i + 1]
        self.n_blocks, self.long_run = n, low_median(blocks, n) if n >= MIN_NOISE_BLOCKS else 0.0


cdef double low_median(const double* values, Py_ssize_t n) noexcept nogil:
    """The least of a few values that is at or above half of them."""
    cdef double median = INFINITY
    cdef Py_ssize_t n_below
    for i in range(n):
        n_below = 0
        for j in range(n):
            n_below += values[j] <= values[i]
        if 2 * n_below >= n:
            median = min(median, values[i])
    return median


# The summed error is made up for over this share of the rows so far: sooner would be unsteady.
cdef const double BIAS_HORIZON = 1.0 / 12.0
cdef const double BIAS_DECAY = 0.01  # in each row, while the errors are ordinary


@cython.final
cdef class BiasCorrection:
    """A `shift` that makes predictions sum to the targets, where a few large ones are most of it.

    Between insurance claims, say, there is too little to learn from for a combiner to stay
    unbiased, and even a running mean is off by a fifth over the first hundred claims. With ordinary
    errors the shift is zero: what a break or a rough start has cost should not be made up for.
    """

    cdef public double shift, total_error, rows

    cpdef void update(self, double error, double weight, double noise_scale) noexcept nogil:
        self.rows += 1.0
        self.total_error *= 1.0 - BIAS_DECAY * (noise_scale == 1)
        self.total_error += weight * error
        self.shift = 0.0
        if noise_scale != 1:
            self.shift = (1.0 - noise_scale) * self.total_error / (1.0 + BIAS_HORIZON * self.rows)
