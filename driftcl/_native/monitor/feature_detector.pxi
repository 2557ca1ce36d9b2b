cdef enum:  # the groups of tests
    CENTRE_TESTS  # of z
    SPREAD_TESTS  # of |z|
    MISSING_TESTS
    N_TEST_GROUPS

cdef const double SURGE = 3.0


@cython.final
cdef class FeatureDetector:
    """Tests each feature's distribution: its centre, its spread and its share of missing values.

    The calendar is not tested: that December has come is no news. `evidence` is the most that any
    test had at the end of the last block. `surges` has the mean of z² in that block for a feature
    that stayed far out, as a month does while it lasts, and else zero.
    """

    cdef readonly Cusums tests
    cdef readonly Table surges
    cdef public double evidence
    cdef Indices is_calendar

    def __init__(self):
        self.tests, self.surges, self.is_calendar = Cusums(True, N_TEST_GROUPS), Table(), Indices()

    cdef int extend(self, list are_calendar) except -1:
        first = self.tests.size
        self.tests.resize(N_TEST_GROUPS, first + len(are_calendar))
        self.is_calendar.reserve(self.tests.size)
        for i in range(first, self.tests.size):
            self.is_calendar.data[i] = are_calendar[i - first]
        return self.surges.reserve(self.tests.size)

    cdef inline void update(self, StandardRow z, FeatureVector x) noexcept nogil:
        add_moments(
            z.values.data, z.size, self.tests.sums.data, self.tests.sums.row(SPREAD_TESTS),
            self.tests.squares.data,
        )
        for i in range(z.size if z.n_missing else 0):
            self.tests.sums.row(MISSING_TESTS)[i] += 1.0 - x.observed.data[i]

    cdef void close(self, Moments moments, double rows) noexcept nogil:
        squares, missing = self.tests.squares.data, self.tests.sums.row(MISSING_TESTS)
        evidence = 0.0
        for i in range(1, self.tests.size):
            self.tests.squares.row(SPREAD_TESTS)[i] = squares[i]
            self.surges.data[i] = squares[i] / rows if squares[i] > SURGE * rows else 0.0
            tested = 0.0 if self.is_calendar.data[i] else rows - missing[i]
            evidence = max(evidence, self.tests.close(CENTRE_TESTS, i, tested, 0.0, 0.0, 0.0))
            evidence = max(evidence, self.tests.close(SPREAD_TESTS, i, tested, 0.0, 0.0, 0.0))
            test = self.tests.at(MISSING_TESTS, i)
            if test.age == 0 and test.blocks == 0:  # it need not run while no value is missing
                if missing[i] == 0:
                    continue
                self.tests.start_with_zeros(test, moments.counts[i] / rows)
            self.tests.squares.row(MISSING_TESTS)[i] = missing[i]
            evidence = max(evidence, self.tests.close(MISSING_TESTS, i, rows, 0.0, 0.0, 0.0))
        self.tests.sums.data[0] = self.tests.sums.row(SPREAD_TESTS)[0] = squares[0] = 0.0
        self.evidence = evidence

    cdef inline bint is_calm(self, Py_ssize_t position) noexcept nogil:
        centre = self.tests.at(CENTRE_TESTS, position)
        spread = self.tests.at(SPREAD_TESTS, position)
        return max(evidence_of(centre), evidence_of(spread)) < LOW_EVIDENCE

    cdef void rebase(self, Py_ssize_t position, double factor) noexcept nogil:
        self.tests.rebase(CENTRE_TESTS, position, factor)
        self.tests.rebase(SPREAD_TESTS, position, factor)


cdef simd_void add_moments(
    restrict_double z,
    Py_ssize_t n,
    restrict_double sums,
    restrict_double sizes,
    restrict_double squares,
) noexcept nogil:
    for i in range(n):
        sums[i] += z[i]
        sizes[i] += fabs(z[i])
        squares[i] += z[i] * z[i]
