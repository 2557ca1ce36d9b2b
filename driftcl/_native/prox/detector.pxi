cdef const double MEAN_WINDOW = 500.0  # rows
cdef const double MAX_RATIO_TO_MEAN = 25.0
# A CUSUM test for a loss that rises 2.5-fold, if it is a squared Gaussian error.
cdef const double CUSUM_ALLOWANCE = 1.55
cdef const double CUSUM_THRESHOLD = 30.0
cdef const double CUSUM_MAX_RATIO = 10.0
cdef const double CUSUM_WARM_UP = 100.0  # rows


@cython.final
cdef class MovingAverage:
    """The recent mean of a quantity that is never negative. Outliers are clipped."""

    cdef public double mean, count

    cdef inline void update(self, double value) noexcept nogil:
        if self.mean > 0 and self.count >= 10:
            value = min(value, MAX_RATIO_TO_MEAN * self.mean)
        if self.count < MEAN_WINDOW:
            self.count += 1.0
            self.mean += (value - self.mean) / self.count
        else:
            self.mean += (value - self.mean) * (1.0 / MEAN_WINDOW)


@cython.final
cdef class ChangeDetector:
    """Says when the loss has risen: by a CUSUM test, or by the user's River detector, `custom`."""

    cdef readonly MovingAverage loss
    cdef public double cusum
    cdef public object custom
    cdef bint is_binary

    def __init__(self, custom, bint is_binary):
        self.loss, self.custom, self.is_binary = MovingAverage(), custom, is_binary

    cdef bint detects(self, double loss) except -1:
        cdef bint is_found = False
        cdef double mean = self.loss.mean
        if self.custom is not None:
            self.custom.update(<object>(loss > mean) if self.is_binary else <object>loss)
            is_found = self.custom.drift_detected
        elif self.loss.count >= CUSUM_WARM_UP and mean > 0:
            self.cusum = max(
                0.0, self.cusum + min(loss, CUSUM_MAX_RATIO * mean) / mean - CUSUM_ALLOWANCE
            )
            is_found = self.cusum > CUSUM_THRESHOLD
        if is_found:
            self.cusum = self.loss.mean = self.loss.count = 0.0
        self.loss.update(loss)
        return is_found
