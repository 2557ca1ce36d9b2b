cpdef enum:
    AGE_BUCKETS = 64  # for no time at all, and then for each doubling from about a millisecond

cdef const double BLEND_WINDOW = 2000.0
cdef const double BLEND_DELAYS = 16.0  # at least, since the errors within one delay are alike
cdef const double BLEND_PRIOR_ROWS = 4.0  # times `rows_per_time`, since those err together
cdef const double LATE_CARRY = 0.7
cdef const double MIN_ISSUED_ROWS = 16.0


cdef struct BlendSums:
    double rows
    double issued_rows  # that were predicted at this age
    double squares  # of the step from the forecast to the model's answer
    double products  # of that step and the forecast's error

BLEND_FIELDS = list(<dict>BlendSums(0, 0, 0, 0))


@cython.final
cdef class AgeBlend:
    """How much of the model's answer to mix into the direct forecast, by the time since a label.

    The model's answer counts on labels being as fresh as they usually are. So it has no weight at
    an age where it has never been tested. Where labels `are_late`, an age with few rows leans on
    most of the weight at half that age. Where they are prompt, it leans on the model's answer, and
    `rows_per_time` stays at 1.
    """

    cdef readonly Table sums
    cdef public double rows_per_time
    cdef double lag  # set for each row, and zero unless it is known
    cdef Loss _loss
    cdef bint _are_late

    def __init__(self, Loss loss, bint are_late):
        self._loss, self._are_late, self.rows_per_time = loss, are_late, 1.0
        self.sums = Table(AGE_BUCKETS, sizeof(BlendSums) // sizeof(double))

    cdef inline BlendSums* _at(self, double elapsed) noexcept nogil:
        return <BlendSums*>self.sums.data + age_bucket(elapsed)

    cpdef double weight(self, double elapsed) noexcept nogil:
        sums, weight, share = self._at(elapsed), 0.0, 1.0
        while share > 0.01 and sums >= <BlendSums*>self.sums.data:
            if sums.squares > 0:
                trust = sums.rows / (sums.rows + BLEND_PRIOR_ROWS * self.rows_per_time)
                weight += share * trust * clip(sums.products / sums.squares, 0.0, 1.0)
                share *= 1.0 - trust
            if not self._are_late:
                return weight + share * (sums.rows > 0)
            sums, share = sums - 1, share * LATE_CARRY
        return weight

    cpdef bint is_tested(self, double elapsed) noexcept nogil:
        return self._at(elapsed).issued_rows >= MIN_ISSUED_ROWS

    cdef void update(
        self,
        double elapsed,
        Forecast forecast,
        const double* answer,
        WeightedTarget y,
        bint is_issued,
    ) noexcept nogil:
        """Least squares; for classes, that of Newton's step from the mix.

        Predictions that were issued are scored by their plain errors, as a live stream is. In
        backtests each series counts alike.
        """
        sums, weight, raw = self._at(elapsed), self.weight(elapsed), self._loss.raw.data
        direct = forecast.prediction.data
        for o in range(self._loss.n_outputs):
            raw[o] = direct[o] + weight * (answer[o] - direct[o])
        label, step = self._loss.measure(raw, y), 0.0
        for o in range(self._loss.n_outputs):
            step += label.direction[o] * (answer[o] - direct[o])
        unit = forecast.stream_unit if is_issued else forecast.unit
        if not self._loss.is_regression:
            unit = sqrt(label.variance)
        # No one row may decide.
        unit = max(unit, (fabs(step) + fabs(label.innovation)) / MAX_FORECAST_ERROR)
        step, error = step / unit, label.innovation / unit
        kept = 1.0 - 1.0 / max(BLEND_WINDOW, BLEND_DELAYS * self.lag)
        sums.rows, sums.issued_rows = kept * sums.rows + 1.0, kept * sums.issued_rows + is_issued
        error += weight * step
        sums.squares = kept * sums.squares + y.weight * step * step
        sums.products = kept * sums.products + y.weight * step * error


cdef inline Py_ssize_t age_bucket(double elapsed) noexcept nogil:
    cdef int exponent = 0
    if not elapsed > 0:
        return 0
    frexp(elapsed, &exponent)
    return min(max(exponent + 11, 1), AGE_BUCKETS - 1)
