# Until a feature has had this many values in its present unit, its slope is rightly moving fast.
cdef const double SETTLED_ROWS = 128.0


@cython.final
cdef class FitCompensation:
    """Allows for the moves of a least-squares fit, which would look like changes in the world.

    It is pulled about by outliers, by unlike tasks, and by changes that have been reported already.
    The detector's correction is moved the other way, so that their sum moves only as a robust fit
    to the corrected residuals would.

    `slopes` are the fit's when the open block began, and `robust_moves` are what a robust fit would
    have done since. `level_excess` is how much further the fit's level has moved.
    """

    cdef readonly Table slopes, robust_moves
    cdef public double level_excess
    cdef Standardizer _standardizer
    cdef Table _weights
    cdef UpdateDirection _direction

    def __init__(self, Standardizer standardizer, Table weights, UpdateDirection direction):
        self._standardizer, self._weights, self._direction = standardizer, weights, direction
        self.slopes, self.robust_moves = Table(), Table()

    cdef int resize(self, Py_ssize_t size) except -1:
        self.slopes.reserve(size)
        return self.robust_moves.reserve(size)

    cdef inline void update(
        self, double error, double bounded, WeightedTarget y, double rows
    ) noexcept nogil:
        """The fit has just learnt from `error`, where a robust one would have from `bounded`."""
        rate, steps = min(y.weight / rows, 1.0), self._direction.steps.data
        add_scaled(self.robust_moves.data, steps, rate * bounded, self._standardizer.size)
        if rows > SETTLED_ROWS:
            self.level_excess += rate * (error + y.deferred_error - bounded)

    cdef void close(self, FeatureVector x, double* correction) noexcept nogil:
        cdef bint is_settled
        slopes, moves = self.slopes.data, self.robust_moves.data
        for i in range(1, self._standardizer.size):
            slope = self._weights.data[x.indices.data[i]]
            is_settled = self._standardizer.moments.counts[i] > SETTLED_ROWS and slopes[i] != 0
            if is_settled and not self._standardizer.is_stale(i):
                excess = slope - slopes[i] - moves[i]  # which pivots about the feature's mean
                offset = self._standardizer.moments.means[i] - self._standardizer.centres.data[i]
                correction[i] -= excess / self._standardizer.factors.data[i]
                correction[0] += excess * offset
            slopes[i], moves[i] = slope, 0.0
        correction[0] -= self.level_excess
        self.level_excess = moves[0] = 0.0
