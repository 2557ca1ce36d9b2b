cdef const double MAX_WEIGHT_RATIO = 1e6  # a row weighs at most this many units, or this few
cdef const double DESIGN_EFFECT_WINDOW = 2000.0  # long enough to hold several rare, heavy rows
cdef const double MAX_RELATIVE_WEIGHT = 100.0  # so that one huge weight does not stall the rest


@cython.final
cdef class WeightNormalizer:
    """Only the ratios of sample weights matter. `unit` is the first rows' median weight."""

    cdef public double unit, mean, rows, design_effect

    def __init__(self):
        self.unit = self.mean = self.design_effect = 1.0

    cpdef double absolute(self, double weight) noexcept nogil:
        """The weight on one scale for all time, as least squares needs it."""
        return clip(weight / self.unit, 1.0 / MAX_WEIGHT_RATIO, MAX_WEIGHT_RATIO)

    cpdef double update(self, double absolute) noexcept nogil:
        """Take in an absolute weight, and return how many rows of evidence it is worth.

        Uneven weights hold less evidence than they sum to (Kish's effective sample size). Taken at
        face value, a run of light rows would swing every fast tracker just before each heavy one.
        """
        self.rows += 1.0
        if absolute == self.mean and self.design_effect == 1:
            return 1.0
        self.mean += (absolute - self.mean) / self.rows
        ratio = absolute / self.mean
        square = min(ratio, MAX_RELATIVE_WEIGHT) * min(ratio, MAX_RELATIVE_WEIGHT)
        self.design_effect += (square - self.design_effect) / min(self.rows, DESIGN_EFFECT_WINDOW)
        return ratio / max(self.design_effect, 1.0)


# An error is an outlier if it is this many times the largest recent one. Where that is itself many
# times the typical error, the tail is heavy, and the same multiple applies, up to a limit.
cdef const double OUTLIER_RATIO = 6.0
cdef const double MAX_OUTLIER_RATIO = 100.0
cdef const double TYPICAL_ERROR_WINDOW = 1000.0  # long, so that rare large errors stand out
cdef const double MIN_FILTER_ROWS = 8.0  # before which nothing is known of the errors
cdef const double SIMILAR_OUTLIERS = 100.0  # those within this factor of each other are of one kind
# Nothing that real streams measure is this many times the limit, unless the level itself has moved.
cdef const double IMPLAUSIBLE_RATIO = 1e5
cdef const double FIRST_DECAY_ROWS = 30.0  # over which the largest error decays at first
cdef const double ROUNDING_ERROR = 1e-9  # of the prediction: less says nothing of the noise
cdef const double MIN_TARGET_ROBUST_WEIGHT = 1e-120  # weights are divided by


@cython.final
cdef class TargetOutlierFilter:
    """Tells a wrong target, which must do no harm, from large ones that keep coming.

    Two outliers hardly count. A third of their kind is believed, and their errors are then made up
    for as its `deferred_error`. The last two outliers' errors are kept, or zeros.
    """

    cdef public double rows, largest, typical
    cdef public double last_error, last_row, previous_error, previous_row
    cdef readonly double deferred_error

    cpdef void start(self, double error) noexcept:
        """Start from a known size of error."""
        self.rows, self.largest, self.typical = MIN_FILTER_ROWS, error, error

    cpdef double update(self, double target, double prediction) noexcept nogil:
        """Take in a row, and return its robust weight."""
        error, limit = target - prediction, OUTLIER_RATIO * self.largest
        if fabs(error) > limit and self.largest > OUTLIER_RATIO * self.typical:
            limit = self.largest * min(self.largest / (self.typical + 1e-300), MAX_OUTLIER_RATIO)
        self.rows += 1.0
        self.deferred_error = 0.0
        # A prediction that has been exact so far gives no scale to judge by.
        if fabs(error) > limit > ROUNDING_ERROR * fabs(prediction) and self.rows > MIN_FILTER_ROWS:
            weight = self._weigh_outlier(error, limit)
            if weight < 1:
                return weight
        # The decay slows as the stream grows, so that a rare event is known when it recurs.
        decay = 1.0 - 1.0 / (self.rows + FIRST_DECAY_ROWS)
        self.largest = max(fabs(error), self.largest * decay)
        self.typical += (fabs(error) - self.typical) / min(self.rows, TYPICAL_ERROR_WINDOW)
        return 1.0

    cdef double _weigh_outlier(self, double error, double limit) noexcept nogil:
        cdef bint is_stale = self.rows - self.previous_row > MIN_FILTER_ROWS
        if (
            are_similar(error, self.last_error)
            and are_similar(error, self.previous_error)
            and not (is_stale and fabs(error) > IMPLAUSIBLE_RATIO * limit)
        ):
            self.deferred_error = self.last_error + self.previous_error
            self.last_error = self.previous_error = 0.0
            return 1.0
        self.previous_error, self.previous_row = self.last_error, self.last_row
        self.last_error, self.last_row = error, self.rows
        return max((limit / error) * (limit / error), MIN_TARGET_ROBUST_WEIGHT)


cdef inline bint are_similar(double a, double b) noexcept nogil:
    return fabs(a) < SIMILAR_OUTLIERS * fabs(b) and fabs(b) < SIMILAR_OUTLIERS * fabs(a)
