cpdef enum:
    AGE_BUCKETS = 64  # for no time at all, and then for each doubling from about a millisecond

cdef const double BLEND_WINDOW = 2000.0
cdef const double BLEND_PRIOR_ROWS = 4.0
cdef const double MIN_ISSUED_ROWS = 16.0
# A forecast from a random origin may use shared weights that are newer than that, and so does a
# little too well. It counts as having this much more squared error.
cdef const double PRACTICE_OPTIMISM = 0.05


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
    an age where it has never been tested, except that `carry` of the weight at each age carries
    over to twice that age.
    """

    cdef readonly Table sums
    cdef Loss _loss
    cdef double _carry, _prior

    def __init__(self, Loss loss, double prior, double carry):
        self._loss, self._prior, self._carry = loss, prior, carry
        self.sums = Table(AGE_BUCKETS, sizeof(BlendSums) // sizeof(double))

    cdef inline BlendSums* _at(self, double age) noexcept nogil:
        cdef int exponent = 0
        if age > 0:
            frexp(age, &exponent)
            exponent = min(max(exponent + 11, 1), AGE_BUCKETS - 1)
        return <BlendSums*>self.sums.data + exponent

    cpdef double weight(self, double age) noexcept nogil:
        sums, share = self._at(age), 1.0
        while sums.rows == 0 and share > 0.01 and sums > <BlendSums*>self.sums.data:
            sums, share = sums - 1, share * self._carry
        fitted = clip(sums.products / sums.squares, 0.0, 1.0) if sums.squares > 0 else self._prior
        trust = sums.rows / (sums.rows + BLEND_PRIOR_ROWS)
        return share * (trust * fitted + (1.0 - trust) * self._prior * (sums.rows > 0))

    cpdef bint is_usual(self, double age) noexcept nogil:
        return self._at(age).issued_rows >= MIN_ISSUED_ROWS

    cdef void update(
        self, double age, Forecast forecast, const double* answer, WeightedTarget y, bint is_issued
    ) noexcept nogil:
        """Least squares in the series' unit. For classes, that of Newton's step from the mix."""
        sums, weight, raw = self._at(age), self.weight(age), self._loss.raw.data
        direct = forecast.prediction.data
        for o in range(self._loss.n_outputs):
            raw[o] = direct[o] + weight * (answer[o] - direct[o])
        label, step = self._loss.measure(raw, y), 0.0
        for o in range(self._loss.n_outputs):
            step += label.direction[o] * (answer[o] - direct[o])
        unit = forecast.unit if self._loss.is_regression else sqrt(label.variance)
        # No one row may decide.
        unit = max(unit, (fabs(step) + fabs(label.innovation)) / MAX_FORECAST_ERROR)
        step, error = step / unit, label.innovation / unit
        kept = 1.0 - 1.0 / BLEND_WINDOW
        sums.rows, sums.issued_rows = kept * sums.rows + 1.0, kept * sums.issued_rows + is_issued
        error += weight * step
        optimism = 0.0 if is_issued else PRACTICE_OPTIMISM * error * error
        sums.squares = kept * sums.squares + y.weight * (step * step + optimism)
        sums.products = kept * sums.products + y.weight * (step * error + optimism)
