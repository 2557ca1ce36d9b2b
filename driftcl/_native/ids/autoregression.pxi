# An id whose squared error is this many times the stream's gets half of the correction.
cdef const double LARGE_ID_ERROR = 16.0
cdef const double MAX_ID_ERROR = 12.0  # in standard deviations; a promotion can reach that
cdef const double MAX_ROW_WORTH = 50.0  # in usual rows, so that no one label decides the weights
cdef const double MIN_SHARE = 0.1  # a smaller id teaches next to nothing
cdef const double AUTOREGRESSION_PRIOR = 0.25  # the variance of each weight


@cython.final
cdef class ErrorOutput(Corrections):
    """An id's two errors, its `variance` or the stream's if more, and the `share` that it gets."""

    cdef double variance, share


@cython.final
cdef class ErrorAutoregression:
    """Predicts a large series' error from its last error and a recent average of them.

    Earlier stages count all series alike, and so suit the many small ones. The few large ones hold
    much of the loss, and have less noise for their size, so their errors come in runs.
    """

    cdef readonly KalmanStacker stacker
    cdef WeightedTarget _y

    def __init__(self, Loss loss):
        self.stacker = KalmanStacker(loss, [0.0, 0.0], AUTOREGRESSION_PRIOR, COMBINER_PROCESS_NOISE)
        self._y = WeightedTarget()

    cdef double predict(
        self, double base, const IdRecord* record, double usual, bint delayed, ErrorOutput out
    ) noexcept nogil:
        """The corrected base. `usual` is the stream's squared error, or zero if not yet known."""
        own = record.squared_error
        out.share = own / (own + LARGE_ID_ERROR * usual) if usual else 0.0
        out.base.data[0], out.variance = base, max(own, usual)
        out.values.data[0], out.values.data[1] = record.last_error, record.recent_error
        self.stacker.predict(out, delayed)
        return base + out.share * (out.raw.data[0] - base)

    cdef void update(
        self, ErrorOutput issued, IdRecord* record, WeightedTarget y, bint knows_delay
    ) noexcept:
        """The record must have counted this row."""
        if not knows_delay:  # errors at an assumed delay would mislead at the real one
            record.last_error = record.recent_error = record.squared_error = 0.0
            return
        most, base = MAX_ID_ERROR * sqrt(issued.variance), issued.base.data[0]
        error, weight = clip(y.value - base, -most, most), min(y.robust_weight, 1.0)
        if issued.share > MIN_SHARE:
            self._y.value, squares = base + error, error * error + issued.values.data[0] ** 2
            self._y.variance = max(issued.variance, squares / MAX_ROW_WORTH)
            # The many small ids must not outvote the large ones, whose rows are few in any night.
            self._y.weight = self._y.process_noise_scale = y.weight * issued.share**4
            self.stacker.update(issued, self._y, 0.0)
        rate = max(SLOW_LABEL_RATE, 1.0 / max(record.rows, 1.0))
        record.squared_error += weight * rate * (error * error - record.squared_error)
        record.recent_error += weight * ID_ERROR_RATE * (error - record.recent_error)
        record.last_error = weight * error
