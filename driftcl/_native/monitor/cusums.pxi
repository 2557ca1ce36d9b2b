# Sequential tests of whether the mean of a bounded statistic has moved.
#
# Rows are summed in blocks. If the terms of a block have mean zero and variance V, their sum is S
# and the sum of their squares Q, then exp(λS − λ²(Q + 2nV)/6) has a mean of at most one, whatever
# their distribution (Delyon 2009, Exponential Inequalities for Sums of Weakly Dependent Variables).
# The *evidence* is the CUSUM of that exponent, so it passes h about once in exp(h) blocks at most.
#
# Real statistics wander. So each test learns how much more its blocks vary than independent rows
# would, and how far that lasts from block to block. The first tempers the evidence. The second sets
# a band within which the mean may move freely.

cdef struct Cusum:
    double rise, fall  # the evidence each way
    double mean, age  # the reference, and its number of blocks
    double last_sum
    double bet, tempering, band  # λ, the share of the evidence that counts, and the band
    double variance, dispersion, lagged  # the means of Q, S² and S × the last S, each for a row
    double blocks
    # The same as sums, over the blocks that may yet prove to be part of a change.
    double new_variance, new_dispersion, new_lagged, new_blocks


# λ is this over the standard deviation: a move of half as many deviations can just be found.
cdef const double BET_SIZE = 0.4
cdef const double MAX_BET = 0.6  # so that the largest term, 4, is still a gain
cdef const double BAND_WIDTH = 2.5  # in deviations of what lasts between blocks
cdef const double LOW_EVIDENCE = 2.0  # with more, a test may be in the middle of a change
cdef const double SETTLING_BLOCKS = 8.0  # before a test starts
cdef const double FEW_BLOCKS = 12.0  # in which wandering may well have gone unseen
cdef const double MAX_BLOCKS = 2048.0


@cython.final
cdef class Cusums:
    """`n_groups` × `size` tests, whose owner adds each row's terms to `sums` and `squares`.

    If they are centred, each is tested against its own running mean, and else against zero.
    """

    cdef readonly Py_ssize_t n_groups, size
    cdef readonly Table sums, squares, tests
    cdef bint _is_centred

    def __init__(self, bint is_centred, Py_ssize_t n_groups=1):
        untrack(self)
        self._is_centred, self.sums, self.squares = is_centred, Table(n_groups), Table(n_groups)
        self.n_groups, self.size, self.tests = n_groups, 1, Table(n_groups, CUSUM_WIDTH)

    @property
    def fields(self):
        return list(self.at(0, 0)[0])

    cpdef int resize(self, Py_ssize_t n_groups, Py_ssize_t size) except -1:
        self.n_groups, self.size = n_groups, size
        self.sums.widen(size)
        self.squares.widen(size)
        self.tests.widen(size * CUSUM_WIDTH)
        self.sums.reserve(n_groups)
        self.squares.reserve(n_groups)
        return self.tests.reserve(n_groups)

    cdef inline Cusum* at(self, Py_ssize_t group, Py_ssize_t index) noexcept nogil:
        return <Cusum*>self.tests.data + group * self.size + index

    cpdef double close(
        self,
        Py_ssize_t group,
        Py_ssize_t index,
        double rows,
        double rise_slack,
        double fall_slack,
        double min_variance,
    ) noexcept nogil:
        """End a test's block of `rows`, and return its evidence. A slack widens the band."""
        test, cell = self.at(group, index), group * self.size + index
        total, square, evidence = self.sums.data[cell], self.squares.data[cell], 0.0
        self.sums.data[cell] = self.squares.data[cell] = 0.0
        if rows == 0:
            return evidence_of(test)
        test.age += 1.0
        per_row = 1.0 / rows
        if self._is_centred:
            square = max(square - test.mean * (2.0 * total - rows * test.mean), 0.0)
            total -= rows * test.mean
            test.mean += total * per_row / min(test.age, MAX_BLOCKS)
        if test.age <= 2:  # the reference is still a guess
            return 0.0
        if test.age > SETTLING_BLOCKS:
            cost = test.bet * (square + 2.0 * rows * max(test.variance, min_variance)) * (1.0 / 6.0)
            cost += sqrt(rows) * test.band
            stake = test.tempering * test.bet
            test.rise = max(test.rise + stake * (total - cost - rows * rise_slack), 0.0)
            test.fall = max(test.fall - stake * (total + cost + rows * fall_slack), 0.0)
            evidence = evidence_of(test)
        # A change must not be explained away by its own first blocks.
        if test.new_blocks >= SETTLING_BLOCKS - 3.0:
            if evidence < LOW_EVIDENCE or test.blocks < FEW_BLOCKS:
                self._commit(test)
        test.new_variance += square * per_row
        test.new_dispersion += total * total * per_row
        test.new_lagged += total * test.last_sum * per_row
        test.new_blocks += 1.0
        test.last_sum = total
        return evidence

    cdef void start_with_zeros(self, Cusum* test, double blocks) noexcept nogil:
        """Give a test that has never been closed a past of this many blocks of zeros."""
        if blocks > SETTLING_BLOCKS:
            test.age = test.new_blocks = min(blocks, MAX_BLOCKS)
            self._commit(test)

    cdef void _commit(self, Cusum* test) noexcept nogil:
        """Add the new blocks to the old, and set the test's terms from them all."""
        n_new = test.new_blocks
        if self._is_centred and test.age <= SETTLING_BLOCKS:
            fresh = test.new_variance / n_new
            if fresh > test.variance:  # after a change the statistic may vary more than it ever did
                growth, test.variance = fresh / test.variance if test.variance > 0 else 0.0, fresh
                test.dispersion *= growth
                test.lagged *= growth
        test.blocks = min(test.blocks, MAX_BLOCKS) + n_new
        per_block = 1.0 / test.blocks
        test.variance += (test.new_variance - n_new * test.variance) * per_block
        test.dispersion += (test.new_dispersion - n_new * test.dispersion) * per_block
        test.lagged += (test.new_lagged - n_new * test.lagged) * per_block
        test.new_variance = test.new_dispersion = test.new_lagged = test.new_blocks = 0.0
        variance, error = test.variance + 0.25 * per_block, sqrt(2.0 * per_block)
        # Excess dispersion counts once it is beyond chance, and then with a margin for its error.
        excess = max(test.dispersion - variance * (1.0 + 2.0 * error), 0.0) * (1.0 + 4.0 * error)
        newness = FEW_BLOCKS * per_block
        test.bet = min(BET_SIZE / sqrt(variance), MAX_BET)
        test.tempering = variance / (variance * (1.0 + newness * newness) + excess)
        test.band = BAND_WIDTH * sqrt(max(min(test.lagged, excess), 0.0))

    def evidence(self):
        """An array of [group, index], which is negative where the mean has fallen."""
        cdef Table signed_evidence = Table(self.n_groups, self.size)
        for cell in range(self.n_groups * self.size):
            test = self.at(0, cell)
            signed_evidence.data[cell] = test.rise if test.rise >= test.fall else -test.fall
        return signed_evidence.array

    cdef void rebase(self, Py_ssize_t group, Py_ssize_t index, double factor) noexcept nogil:
        """Hear that a test's terms will have a new centre, and be `factor` times what they were."""
        test = self.at(group, index)
        growth = min(factor * factor, 4.0 / (test.variance + 1e-12))  # terms are bounded
        test.variance *= growth
        test.dispersion *= growth
        test.lagged *= growth
        self._restart(test, False)

    cpdef void restart(self, double min_evidence, bint is_recurring) noexcept nogil:
        """Take the present as the reference, in each test that has this much evidence.

        A change that is recurring is also counted as wandering.
        """
        for cell in range(self.n_groups * self.size):
            if evidence_of(self.at(0, cell)) >= min_evidence:
                self._restart(self.at(0, cell), is_recurring)

    cdef void _restart(self, Cusum* test, bint is_recurring) noexcept nogil:
        if is_recurring and test.new_blocks > 0:
            self._commit(test)
        test.new_variance = test.new_dispersion = test.new_lagged = test.new_blocks = 0.0
        test.rise = test.fall = test.age = test.last_sum = 0.0


cdef Py_ssize_t CUSUM_WIDTH = sizeof(Cusum) // sizeof(double)


cdef inline double evidence_of(Cusum* test) noexcept nogil:
    return max(test.rise, test.fall)
