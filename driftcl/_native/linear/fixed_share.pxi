cdef const double SWITCH_RATE = 3e-3  # the probability that the best expert changes


@cython.final
cdef class FixedShare:
    """A Bayesian mixture of experts that switches quickly (Herbster and Warmuth 1998).

    Of the weight that switches, the first expert gets `first_share`, and all share the rest. The
    first `size` experts are in use. A table of experts has a column for each.
    """

    cdef readonly DelayedTable weights
    cdef readonly Table likelihoods
    cdef public Py_ssize_t size
    cdef Loss _loss
    cdef double _first_share

    def __init__(self, Loss loss, Py_ssize_t capacity, double first_share):
        self._loss, self.size, self._first_share = loss, capacity, first_share
        self.weights, self.likelihoods = DelayedTable(1, capacity), Table(capacity)
        self.weights.data[0] = 1.0

    cdef inline double predict(self, const double* experts, bint delayed) noexcept nogil:
        """The weighted mean of one output of the experts."""
        weights, total = self.weights.view(delayed), 0.0
        for k in range(1, self.size):  # about the first, so that a large offset costs no digits
            total += weights[k] * (experts[k] - experts[0])
        return experts[0] + total

    cpdef double update(self, Table experts, WeightedTarget y, double lag) noexcept nogil:
        """Learn from experts as they were issued `lag` rows ago. Return the label's likelihood."""
        weights, likelihoods, n = self.weights.data, self.likelihoods.data, self.size
        self._loss.likelihoods(experts, n, y, likelihoods)
        # Weight switches before the update and not after it, so that predictions use the plain
        # posterior. Even a little weight on a wild expert would spoil a mean.
        # A mixture bets on who is best now, so lateness costs it more than it does a stacker.
        tempering = late_row_weight(lag) * sqrt(late_row_weight(lag))
        switching, power = SWITCH_RATE * tempering * y.process_noise_scale, tempering * y.weight
        each, likelihood = switching * (1.0 - self._first_share) / n, 0.0
        weights[0] += switching * self._first_share / (1.0 - switching)
        if power == 1:
            for k in range(n):
                weights[k] = ((1.0 - switching) * weights[k] + each) * likelihoods[k]
                likelihood += weights[k]
            total = likelihood
        else:
            best, total = 0.0, 0.0
            for k in range(n):
                best = max(best, likelihoods[k])
            for k in range(n):
                prior = (1.0 - switching) * weights[k] + each
                likelihood += prior * likelihoods[k]
                weights[k] = prior * exp(power * log(likelihoods[k] / best))
                total += weights[k]
        total = 1.0 / total
        for k in range(n):
            weights[k] *= total
        return likelihood

    cdef inline Py_ssize_t leader(self) noexcept nogil:
        return argmax(self.weights.data, self.size)
