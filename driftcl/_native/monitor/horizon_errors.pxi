cpdef enum:
    AGE_KNOTS = 14  # at 1, 2, 4, … periods

cdef const double KNOT_WINDOW = 4000.0
cdef const double KNOT_PRIOR_ROWS = 8.0
cdef const double KNOT_PRIOR_GROWTH = 1.2  # for each doubling; a random walk's is 1.41
cdef const double MAX_KNOT_ERROR = 10.0  # times the mean
cdef const double MIDDLE_AGE = 8.0


@cython.final
cdef class HorizonErrors:
    """The errors of forecasts at any age: an `ErrorModel`, times a factor that grows with age.

    `knots` has, for each doubling of the age, a count and the sum of the errors' sizes in their
    series' units. A knot with few errors leans on the one before.
    """

    cdef readonly ErrorModel model
    cdef readonly Table knots

    def __init__(self):
        self.model, self.knots = ErrorModel(is_steady=True), Table(AGE_KNOTS, 2)

    cpdef double factor(self, double age) noexcept nogil:
        position, knots = knot_position(age), self.knots.data
        cdef Py_ssize_t last = <Py_ssize_t>position + 1
        size = before = (knots[1] + knots[3] + 1e-3) / (knots[0] + knots[2] + 1e-3)
        for k in range(last + 1):
            before = size
            prior = KNOT_PRIOR_ROWS * size * (KNOT_PRIOR_GROWTH if k else 1.0)
            size = (knots[2 * k + 1] + prior) / (knots[2 * k] + KNOT_PRIOR_ROWS)
        return max(before + (size - before) * (position + 1.0 - last), 1e-6)

    cdef int update(
        self,
        FeatureVector x,
        StandardRow z,
        DelayedTable own,
        Horizon horizon,
        double prediction,
        double target,
        DelayClock clock,
    ) except -1:
        error, factor = target - prediction, self.factor(horizon.age)
        position = knot_position(horizon.age)
        size = min(fabs(error) / horizon.unit, MAX_KNOT_ERROR * max(factor, 0.1))
        for k in range(<Py_ssize_t>position, <Py_ssize_t>position + 2):
            knot, share = self.knots.row(k), 1.0 - fabs(position - k)
            kept = 1.0 - share / KNOT_WINDOW
            knot[0], knot[1] = kept * knot[0] + share, kept * knot[1] + share * size
        if own is not None:
            own.snapshot(clock.epoch, 1)
        # On the scale of a middling age, so that the targets in the histories stay plausible.
        scaled = prediction + error * self.factor(MIDDLE_AGE) / self.factor(horizon.age)
        weight = exp(-log(max(horizon.rows_per_time, 1.0)) / 3.0)  # rows of one time err together
        return self.model.update(x, z, own, prediction, scaled, clock, weight)

    cdef double quantile(
        self,
        FeatureVector x,
        StandardRow z,
        DelayedTable own,
        double age,
        double prediction,
        double probability,
    ) noexcept nogil:
        """Of the target less the prediction."""
        error = self.model.quantile(x, z, own, prediction, probability)
        return error * self.factor(age) / self.factor(MIDDLE_AGE)


cdef inline double knot_position(double age) noexcept nogil:
    return min(log2(max(age, 1.0)), AGE_KNOTS - 1.001)
