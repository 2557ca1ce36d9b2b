cdef const double TAIL_SHARE = 0.03  # of the rows, at each end
cdef const double MIN_TAIL_ROWS = 10.0
cdef const Py_ssize_t KNOT_SAMPLE = 4096
# A tail is long if it reaches this many times as far as its knot is from the median. A normal one
# reaches about once as far.
cdef const double LONG_TAIL = 1.5
cdef const double DAMPING_PRIOR_VARIANCE = 0.25
cdef const double MAX_DAMPING_STEP = 0.5


cdef struct LongTail:
    double knot
    double damping  # the share of the slope that is taken back beyond the knot


# Sums over a tail's rows of the log-likelihood's derivatives in the value, times 1, e and e² for
# the value's excess e over the knot.
cdef struct TailSums:
    double gradient, gradient_e
    double hessian, hessian_e, hessian_ee


@cython.final
cdef class LinearTails:
    """Flattens the linear model in a feature's long tails, as far as the stored rows ask for it.

    Trees see all the largest amounts as one value. Where an amount's effect levels off, they cannot
    stop the linear slope from running on. `table` has each feature's low `LongTail` and its high
    one.
    """

    cdef readonly Table table
    cdef public bint is_active

    def __init__(self):
        self.table = Table(1, 2 * sizeof(LongTail) // sizeof(double))

    cdef inline LongTail* of(self, Py_ssize_t feature) noexcept nogil:
        return <LongTail*>self.table.row(feature)

    cpdef double taken_back(self, Py_ssize_t feature, double value) noexcept nogil:
        """The part of a value that the linear model should not act on."""
        if feature >= self.table.capacity or value == 0:  # a zero may be left out of a row
            return 0.0
        low, high = self.of(feature), self.of(feature) + 1
        return low.damping * min(value - low.knot, 0.0) + high.damping * max(value - high.knot, 0.0)

    cdef inline void correct(self, FeatureVector x, Table weights, double* raw) noexcept nogil:
        for i in range(x.size if self.is_active else 0):
            excess = self.taken_back(x.indices.data[i], x.values.data[i])
            if excess != 0:
                add_scaled(raw, weights.row(x.indices.data[i]), -excess, weights.width)

    cdef int place_knots(self, Py_ssize_t feature, const double* values, Py_ssize_t n) except -1:
        """Given values in random order, return a bit for each side on which the tail is long."""
        cdef Table sample = Table(KNOT_SAMPLE)
        cdef Py_ssize_t size = 0
        cdef int sides = 0
        known = sample.data
        for i in range(min(n, KNOT_SAMPLE)):
            known[size] = values[i]
            size += values[i] == values[i]
        if size * TAIL_SHARE < MIN_TAIL_ROWS:
            return 0
        sample.flat[:size].sort()
        depth, median = <Py_ssize_t>(size * TAIL_SHARE), known[size // 2]
        for side in range(2):
            end, knot = known[size - 1 if side else 0], known[size - 1 - depth if side else depth]
            for i in range(n if fabs(end - knot) > LONG_TAIL * fabs(knot - median) else 0):
                if is_in_tail(values[i], knot, side):
                    self.table.reserve(feature + 1)
                    self.of(feature)[side].knot, sides = knot, sides | 1 << side
                    break
            else:
                if feature < self.table.capacity:
                    self._set_damping(self.of(feature) + side, 0.0)
        return sides

    cdef void step(self, LongTail* tail, TailSums sums) noexcept:
        """Take a Newton step on a tail's damping. The tail's own level is left to the trees."""
        if not sums.hessian > 0:
            return
        centre = sums.hessian_e / sums.hessian
        step = centre * sums.gradient - sums.gradient_e - tail.damping / DAMPING_PRIOR_VARIANCE
        step /= max(sums.hessian_ee - centre * sums.hessian_e, 0.0) + 1.0 / DAMPING_PRIOR_VARIANCE
        if isfinite(step):
            step = clip(step, -MAX_DAMPING_STEP, MAX_DAMPING_STEP)
            self._set_damping(tail, clip(tail.damping + step, 0.0, 1.0))

    cdef void _set_damping(self, LongTail* tail, double damping) noexcept:
        if damping != tail.damping:
            tail.damping, self.is_active = damping, False
            for k in range(2 * self.table.capacity):
                self.is_active |= self.of(0)[k].damping != 0


cdef inline bint is_in_tail(double value, double knot, bint is_high) noexcept nogil:
    return value != 0 and (value > knot if is_high else value < knot)
