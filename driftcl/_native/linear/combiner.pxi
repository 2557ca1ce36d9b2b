# A weight may wander by 0.1 in 10,000 rows.
cdef const double COMBINER_PROCESS_NOISE = 1e-6
cdef const double STACKED_SHARE = 0.5  # of the switches: between breaks, stacking is best

cdef enum:  # a combiner's first experts
    STACKED
    BASE
    FIRST_SINGLE


cdef class Combination(Corrections):
    """Corrections, and the `experts` that a `Combiner` makes of them."""

    cdef readonly Table experts

    def __init__(self, Py_ssize_t n_outputs, Combiner combiner):
        Corrections.__init__(self, n_outputs, combiner.stacker.size)
        self.experts = Table(n_outputs, combiner.mixture.size)


@cython.final
cdef class Combiner:
    """Learns how much of each correction to add to a base prediction.

    Stacking finds the best weights for the long run. While it is still learning of a break, a
    mixture turns to the best recent expert. The experts are the stacked prediction, the bare base,
    the base plus each of the corrections listed in `singles`, and then `n_others` that the caller
    fills in. `noise` and `bias` are for regression.
    """

    cdef readonly KalmanStacker stacker
    cdef readonly FixedShare mixture
    cdef readonly NoiseVariance noise
    cdef readonly BiasCorrection bias
    cdef Loss _loss
    cdef Indices _singles
    cdef Py_ssize_t _n_singles

    def __init__(self, Loss loss, first_weights, double prior, singles, Py_ssize_t n_others=0):
        self._loss, self._n_singles, self._singles = loss, len(singles), Indices(len(singles))
        for k in range(self._n_singles):
            self._singles.data[k] = singles[k]
        self.stacker = KalmanStacker(loss, first_weights, prior, COMBINER_PROCESS_NOISE)
        self.mixture = FixedShare(loss, FIRST_SINGLE + self._n_singles + n_others, STACKED_SHARE)
        self.noise, self.bias = NoiseVariance(), BiasCorrection()

    cpdef void predict(self, Combination out, bint delayed) noexcept nogil:
        """Given the base, the corrections and any other experts, fill in the rest."""
        self.stacker.predict(out, delayed)
        raw = out.raw.data
        for o in range(self._loss.n_outputs):
            experts, corrections, base = out.experts.row(o), out.values.row(o), out.base.data[o]
            experts[<int>STACKED], experts[<int>BASE] = raw[o], base
            for k in range(self._n_singles):
                experts[FIRST_SINGLE + k] = base + corrections[self._singles.data[k]]
            raw[o] = self.mixture.predict(experts, delayed)
        raw[0] += self.bias.shift

    cpdef int snapshot(self, double epoch) except -1:
        self.stacker.weights.snapshot(epoch, 1)
        return self.mixture.weights.snapshot(epoch, 1)

    cpdef void update(self, Combination issued, WeightedTarget y, double lag) noexcept nogil:
        """Learn from a prediction as it was issued `lag` rows ago."""
        self.update_noise(issued, y)
        self.update_bias(issued, y)
        self.update_weights(issued, y, lag)

    cdef inline void update_noise(self, Combination issued, WeightedTarget y) noexcept nogil:
        if self._loss.is_regression:
            self.noise.set_variance(y, issued.raw.data[0])

    cdef inline void update_bias(self, Combination predicted, WeightedTarget y) noexcept nogil:
        if self._loss.is_regression and not y.is_repeat:
            error = y.value - predicted.raw.data[0] + y.deferred_error
            self.bias.update(error, y.weight, self.noise.noise_scale())

    cdef inline void update_weights(
        self, Combination issued, WeightedTarget y, double lag
    ) noexcept nogil:
        if not y.is_repeat:
            self.stacker.update(issued, y, lag)
            self.mixture.update(issued.experts, y, lag)
