# With more features than this a stream is wide, and each must prove frequent to become dense.
cdef const Py_ssize_t MAX_NARROW_FEATURES = 256
cdef const Py_ssize_t DENSE_ON_ARRIVAL = 64  # in a narrow stream
cdef const double SCALE_GROWTH = 3.0  # a mean square is reported when it has grown this much
# One value reports growth at once, before the variance has followed, by this share of its square.
cdef const double SUDDEN_GROWTH_SHARE = 0.01
# A sentinel is at least this share of the mean away from it. A rate that creeps from 4.86 to 4.97
# is far beyond its narrow range, but is no sentinel.
cdef const double MIN_SENTINEL_DISTANCE = 0.5
cdef const double DOUBTFUL_RANGES = 2.0  # past its bound, by when a value is wholly in doubt
cdef const double GAPS_FOR_FLAG = 4.0  # one long gap would pass off drift as its effect
cdef const double MIN_FEATURE_ROBUST_WEIGHT = 1e-12  # weights are divided by


@cython.final
cdef class Preprocessor:
    """Turns a row into a `FeatureVector`: clips outliers, imputes missing values, and orders them.

    `dense` lists the dense features, and `positions` gives each feature's place there, or 0.
    `scales` has each dense feature's mean square as it was last reported. `scale_changes` lists
    (feature, old scale over new) for the model to act on, with infinity for a scale that has
    shrunk.
    """

    cdef readonly FeatureStatistics statistics
    cdef readonly Moments moments
    cdef readonly Sentinels sentinels
    cdef readonly Indices dense, positions
    cdef readonly Table scales
    cdef public Py_ssize_t n_dense
    cdef readonly list scale_changes
    cdef readonly bint had_outlier, is_wide
    cdef Reader reader
    cdef Py_ssize_t _max_dense
    cdef Indices _unusual

    def __init__(self, Reader reader, Py_ssize_t max_dense):
        self.reader, self._max_dense, self.n_dense = reader, max_dense + 1, 1
        self.statistics, self.moments = FeatureStatistics(), Moments()
        self.sentinels, self.scale_changes = Sentinels(reader), []
        self.dense, self.positions, self._unusual = Indices(), Indices(), Indices()
        self.scales = Table()
        self.resize()

    cpdef int resize(self) except -1:
        """Make room for the reader's features."""
        n_features = self.reader.n_features
        self.is_wide = n_features > MAX_NARROW_FEATURES and (
            n_features - self.reader.n_always_sparse > MAX_NARROW_FEATURES
        )
        self.statistics.resize(n_features)
        return self.positions.reserve(n_features)

    # The forward pass

    cdef inline Py_ssize_t max_size(self, Py_ssize_t n_values) noexcept nogil:
        """The room that a vector needs. Each value may be a sentinel, and so make two entries."""
        return self.n_dense + 2 * n_values + self.statistics.n_never_zero

    cdef void transform(
        self,
        const Py_ssize_t* indices,
        const double* values,
        Py_ssize_t n,
        Moments own,
        Indices marks,
        FeatureVector x,
    ) noexcept nogil:
        """Fill x from a row's values. A missing one is imputed from `own` moments, if they have it.

        `marks` is scratch space with a zero for each feature, and is left so.
        """
        self._clear(x)
        all_stats, positions, u = self.statistics.of(0), self.positions.data, x.values.data
        for i in range(n):
            stats, position, value = all_stats + indices[i], positions[indices[i]], values[i]
            if stats.low <= value <= stats.high and fabs(value) >= TINY_VALUE:
                if position:
                    u[position] = value
                else:
                    self._put(x, indices[i], value)
            elif value != 0 or stats.is_never_zero:
                self._put_unusual(x, own, indices[i], value)
        if self.statistics.n_never_zero:
            for i in range(n):
                marks.data[indices[i]] = 1
            for i in range(self.statistics.n_never_zero):
                if not marks.data[self.statistics.never_zero.data[i]]:
                    self._impute(x, own, self.statistics.never_zero.data[i])
            for i in range(n):
                marks.data[indices[i]] = 0

    cdef void rearrange(self, StoredExample example, FeatureVector x) noexcept nogil:
        """Fill x from the entries of an earlier vector, for the features that are dense now."""
        self._clear(x)
        for i in range(example.size):
            self._put(x, example.indices.data[i], example.values.data[i])

    cdef inline void _clear(self, FeatureVector x) noexcept nogil:
        n = self.n_dense
        if x.n_dense != n or x.has_missing:
            memcpy(x.indices.data, self.dense.data, n * sizeof(Py_ssize_t))
            fill(x.observed.data, 1.0, n)
        fill(x.values.data + 1, 0.0, n - 1)
        x.size, x.n_dense, x.n_new_levels, x.n_outliers, x.has_missing = n, n, 0, 0, False

    cdef inline void _put(self, FeatureVector x, Py_ssize_t feature, double value) noexcept nogil:
        if self.positions.data[feature]:
            x.values.data[self.positions.data[feature]] = value
        elif value != 0:
            x.indices.data[x.size], x.values.data[x.size] = feature, value
            x.size += 1

    cdef void _put_unusual(
        self, FeatureVector x, Moments own, Py_ssize_t feature, double value
    ) noexcept nogil:
        cdef Py_ssize_t flag = 0
        if value != value:
            flag = max(self.sentinels.flag(feature, INFINITY), 0)
        elif value == INFINITY:  # the reader's mark
            x.new_levels.data[x.n_new_levels] = feature
            x.n_new_levels += 1
        else:
            clipped = self.statistics.clipped(feature, value)
            flag = -1 if clipped == value else self.sentinels.flag(feature, value)
            if flag < 0:
                self._note_outlier(x, feature, value, clipped)
                self._put(x, feature, clipped)
                return
        self._impute(x, own, feature)
        if flag:
            self._put(x, flag, 1.0)

    cdef inline void _note_outlier(
        self, FeatureVector x, Py_ssize_t feature, double value, double clipped
    ) noexcept nogil:
        stats = self.statistics.of(feature)
        doubt = fabs(value - clipped) / (DOUBTFUL_RANGES * (stats.high - stats.low) + TINY_VALUE)
        doubt = 1.0 if stats.outliers > 1 else min(doubt, 1.0)
        if doubt and self.statistics.can_doubt(feature, 0.0):
            x.outliers.data[x.n_outliers] = feature
            x.outlier_offsets.data[x.n_outliers] = doubt * (clipped - stats.mean)
            x.n_outliers += 1

    cdef void _impute(self, FeatureVector x, Moments own, Py_ssize_t feature) noexcept nogil:
        position = self.positions.data[feature]
        if position:
            x.observed.data[position], x.has_missing = 0.0, True
        if 0 < position < own.size and own.counts[position] > 0:
            self._put(x, feature, own.recent_means[position])
        elif position and not self.statistics.of(feature).is_never_zero:
            self._put(x, feature, self.moments.recent_means[position])
        else:
            self._put(x, feature, self.statistics.mean(feature))

    # The update

    cdef int survey(self, Row row) except -1:
        """Record a row's values before any row is learnt, to know their scales from the start."""
        self.statistics.rows += 1.0
        for i in range(row.size):
            if self.statistics.observe(row.indices.data[i], row.values.data[i]) == OUT_OF_BOUNDS:
                self.statistics.observe_outlier(row.indices.data[i], row.values.data[i], True)
        return 0

    cdef int end_survey(self) except -1:
        for feature in range(1, self.statistics.n_features):
            self.statistics.review(feature)
        return 0

    cpdef double observe(self, Row row, bint trusts_outliers) except -1.0:
        """Record a row that is about to be learnt, and return its robust weight."""
        cdef double robust_weight = 1.0
        if self.statistics.n_features < self.reader.n_features:
            self.resize()
        if row.size >= self._unusual.capacity:
            self._unusual.reserve(row.size + 1)
        self.statistics.rows += 1.0
        self.had_outlier = False
        unusual = self._unusual.data
        n_unusual = self.statistics.observe_ordinary(row, unusual)
        if n_unusual == 0 and self.statistics.n_features == self.n_dense:
            return robust_weight
        unusual[n_unusual] = -1
        for i in range(row.size):
            feature, value = row.indices.data[i], row.values.data[i]
            if i == unusual[0]:
                unusual += 1
                change = self.statistics.observe(feature, value)
                if change == OUT_OF_BOUNDS:
                    weight = self._observe_outlier(feature, value, trusts_outliers)
                    robust_weight = min(robust_weight, weight)
                elif change == SHRUNK:
                    self._report_shrunk(feature)
                elif value != value:
                    self._observe_missing(feature)
            if not self.positions.data[feature] and fabs(value) > 0:
                self._make_dense_if_due(feature)
        return robust_weight

    cdef int _observe_missing(self, Py_ssize_t feature) except -1:
        if self.sentinels.flag(feature, INFINITY) < 0:
            if self.statistics.of(feature).gaps < GAPS_FOR_FLAG:
                return 0
            self.sentinels.add_missing(feature)
            self.resize()
        return self._observe_flag(self.sentinels.flag(feature, INFINITY))

    cdef int _observe_flag(self, Py_ssize_t flag) except -1:
        if flag:
            self.statistics.observe(flag, 1.0)
            if not self.positions.data[flag]:
                self._make_dense_if_due(flag)
        return 0

    cdef double _observe_outlier(self, Py_ssize_t feature, double value, bint trust) except -1.0:
        cdef FeatureStatistics statistics = self.statistics
        span = statistics.of(feature).high - statistics.of(feature).low
        excess, mean = fabs(value - statistics.clipped(feature, value)), statistics.mean(feature)
        cdef bint is_doubtful = statistics.can_doubt(feature, excess)
        flag = self.sentinels.flag(feature, value)
        cdef bint is_far = is_doubtful and fabs(value - mean) > MIN_SENTINEL_DISTANCE * fabs(mean)
        if flag < 0 and is_far and self.sentinels.consider(feature, value, span):
            flag = self.sentinels.flag(feature, value)
            self.resize()
        if flag >= 0:
            statistics.observe(feature, NAN)
            self._observe_flag(flag)
            return 1.0

        self.had_outlier = True
        change = statistics.observe_outlier(feature, value, trust)
        if change == REJECTED:
            # A clipped value is wrong either way, and it has great leverage (Mallows 1975).
            share = span / (span + excess) if is_doubtful else 1.0
            return max(share * share, MIN_FEATURE_ROBUST_WEIGHT)
        if change == SHRUNK:
            self._report_shrunk(feature)
        elif change < 1 and not self.positions.data[feature]:  # else `update_moments` reports it
            self.scale_changes.append((feature, change))
        return 1.0

    cdef int _report_shrunk(self, Py_ssize_t feature) except -1:
        self.scale_changes.append((feature, INFINITY))
        return self._restart_moments(feature) if self.positions.data[feature] else 0

    cdef int _restart_moments(self, Py_ssize_t feature) except -1:
        position, square = self.positions.data[feature], self.statistics.mean_square(feature)
        self.scales.reserve(position + 1)
        self.scales.data[position] = square
        return self.moments.restart(position, self.statistics.mean(feature), square)

    cdef inline int _make_dense_if_due(self, Py_ssize_t feature) except -1:
        cdef bint has_room = self.n_dense <= DENSE_ON_ARRIVAL and not self.is_wide
        if (
            self.n_dense < self._max_dense
            and (has_room or self.statistics.is_frequent(feature))
            and self.statistics.has_varied(feature)
            and not self.reader.is_always_sparse(feature)
        ):
            self.add_dense(feature)
        return 0

    cpdef int add_dense(self, Py_ssize_t feature) except -1:
        self.dense.reserve(self.n_dense + 1)
        self.dense.data[self.n_dense], self.positions.data[feature] = feature, self.n_dense
        self.n_dense += 1
        return self._restart_moments(feature)

    cpdef int update_moments(self, FeatureVector x) except -1:
        """Take in the vector of the row just observed, and report the scales that have grown.

        That may be all at once, or so slowly that no bound is ever passed, as with a clock.
        """
        self.moments.update(x)
        u, scales = x.values.data, self.scales.data
        means, variances = self.moments.means, self.moments.variances
        cdef double excess
        find_growth(u, means, variances, scales, x.n_dense, &excess)
        for i in range(1, x.n_dense if excess > 0 else 0):
            square = scale_now(u[i], means[i], variances[i])
            if square > SCALE_GROWTH * scales[i]:
                self.scale_changes.append((x.indices.data[i], sqrt(scales[i] / square)))
                scales[i] = square
        return 0


cdef inline double scale_now(double value, double mean, double variance) noexcept nogil:
    return max(variance, SUDDEN_GROWTH_SHARE * (value - mean) * (value - mean))


cdef simd_void find_growth(
    restrict_double u,
    restrict_double means,
    restrict_double variances,
    restrict_double scales,
    Py_ssize_t n,
    restrict_double excess,
) noexcept nogil:
    """Write a number that is above zero if any scale has grown, as it seldom has."""
    total = 0.0
    for i in range(1, n):
        total += max(scale_now(u[i], means[i], variances[i]) - SCALE_GROWTH * scales[i], 0.0)
    excess[0] = total
