# All but `seen` describe the feature's non-zero values.
cdef struct FeatureStats:
    double lower_bound  # values are clipped to these
    double upper_bound
    double is_never_zero  # it is always there and far from zero, so a row without it has it missing
    double count
    double seen  # the rows in which it was non-zero or missing
    double first_row  # the rows before its first value
    double mean
    double variance
    double low  # the range of the values that were accepted
    double high
    double recent_low  # the same since the last review
    double recent_high
    double outliers  # a decaying count of values beyond the bounds
    double trial_end  # until this count, a constant's first change may prove to be an outlier
    double is_continuous  # a value has fallen strictly inside its range
    # A value that only repeats the `last` is no news of the range, as when a column of averages is
    # updated once a night. Changes are counted since the recent range began.
    double last
    double repeats
    double recent_changes
    double gaps  # runs of missing values, during which `last` is unbounded


# What observing a value returns: one of these, or else the old range over the new.
cdef const double OUT_OF_BOUNDS = -1.0  # it has not been recorded
cdef const double REJECTED = 0.0
cdef const double SHRUNK = 2.0  # the scale has shrunk, so the feature's weight must be learnt again

cdef const double STATISTICS_WINDOW = 1000.0
cdef const long long REVIEW_PERIOD = 32  # values; a power of two
# Values that stay this many times smaller, for this many values, are in another unit.
cdef const double UNIT_CHANGE = 100.0
cdef const long long UNIT_PERIOD = 256  # a power of two
# A constant's first change was an outlier if it is this many times the range of those that follow.
cdef const double FIRST_CHANGE_RATIO = 30.0
cdef const double SPARSE_OUTLIER_RANGES = 5.0
cdef const double MIN_VALUES_FOR_SCALE = 8.0
cdef const double STEADY_SHARE = 0.9  # a feature in this share of the rows is always there
# Two values beyond the bounds are outliers. A third within about ten rows is a change.
cdef const double OUTLIER_DECAY = 0.9
cdef const double OUTLIERS_FOR_CHANGE = 2.2
cdef const double NO_OUTLIERS = 1e-3
# The bounds are wider by this many ranges over the squared count: few values show little of a
# range.
cdef const double EARLY_MARGIN = 200.0
cdef const double MIN_DEVIATION = 0.1  # of the range, since a feature that is still may move again
cdef const double DEVIATIONS_IN_RANGE = 4.0  # of a few dozen normal values
# A feature is frequent if it is in this share of the rows, and in enough of them to tell.
cdef const double FREQUENT_SHARE = 0.05
cdef const double FREQUENT_COUNT = 24.0
cdef const double MAX_WORD_SHARE = 0.95  # a count in more of the rows is a quantity, not a word
cdef const double MAX_RARITY = 4.0
# The typical first value follows about the last 50 new features, and one outlier moves it little.
cdef const double FIRST_VALUE_RATE = 0.02
cdef const double MAX_FIRST_VALUE_RATIO = 100.0
cdef const double OTHER_UNIT = 1e12  # a square this many times smaller is not so by chance
cdef const double TINY_VALUE = 1e-50  # smaller ones count as zero, so inverse squares stay finite
cdef const double MIN_SQUARE = 1e-140
cdef const double UNBOUNDED = 1e300


@cython.final
cdef class FeatureStatistics:
    """The mean, the scale and the clip bounds of each feature.

    `rows` includes the row that is being observed. `never_zero` lists such features, in order.
    `first_square` is the typical square of a continuous feature's first value.
    """

    cdef readonly Table table
    cdef readonly Py_ssize_t n_features
    cdef public double rows, first_square
    cdef Indices never_zero
    cdef Py_ssize_t n_never_zero

    def __init__(self):
        self.table, self.never_zero = Table(8, sizeof(FeatureStats) // sizeof(double)), Indices()

    @property
    def fields(self):
        return list(self.of(0)[0])

    cdef inline FeatureStats* of(self, Py_ssize_t feature) noexcept nogil:
        return <FeatureStats*>self.table.data + feature

    cpdef int resize(self, Py_ssize_t n_features) except -1:
        self.n_features = n_features
        return self.table.reserve(n_features)

    cdef inline Py_ssize_t observe_ordinary(self, Row row, Py_ssize_t* others) noexcept nogil:
        """Do as `observe` for the values that move no bound, as most do not.

        List the places of the others, and return their number.
        """
        cdef Py_ssize_t n_others = 0
        all_stats, indices, values, n = self.of(0), row.indices.data, row.values.data, row.size
        for i in range(n):
            stats, value = all_stats + indices[i], values[i]
            count = <long long>stats.count + 1
            if (
                stats.low <= value <= stats.high
                and count > REVIEW_PERIOD
                and count & (REVIEW_PERIOD - 1)
                and stats.outliers <= NO_OUTLIERS
                and fabs(value) >= TINY_VALUE
            ):
                count_value(stats, value)
            elif value != 0 or stats.is_never_zero:
                others[n_others] = i
                n_others += 1
        return n_others

    cpdef double observe(self, Py_ssize_t feature, double value) except -2.0:
        """Record a value. Return 1 if the scale is as it was, `SHRUNK` or `OUT_OF_BOUNDS`."""
        stats = self.of(feature)
        if value != value:
            stats.seen += stats.count > 0
            stats.gaps, stats.last = stats.gaps + (stats.last != UNBOUNDED), UNBOUNDED
            return 1.0
        if fabs(value) < TINY_VALUE and not stats.is_never_zero:
            return 1.0
        if stats.count == 0:
            self._begin(stats, value)
        elif not stats.lower_bound <= value <= stats.upper_bound:
            return OUT_OF_BOUNDS
        if stats.outliers > NO_OUTLIERS:
            stats.outliers *= OUTLIER_DECAY
        return self._accept(feature, value, False)

    cpdef double observe_outlier(self, Py_ssize_t feature, double value, bint trust) except -2.0:
        """Record a value that is out of bounds. Return `REJECTED`, or the old range over the new.

        Even a value that is accepted only moves the range to the bound. The range thus doubles with
        each one, and the feature's weight has time to follow.
        """
        stats = self.of(feature)
        stats.outliers = OUTLIER_DECAY * stats.outliers + 1.0
        if trust or stats.outliers >= OUTLIERS_FOR_CHANGE:
            return self._accept(feature, self.clipped(feature, value), True)
        stats.count += 1.0
        stats.seen += 1.0
        return REJECTED

    cdef void _begin(self, FeatureStats* stats, double value) noexcept:
        stats.first_row = self.rows - 1.0
        stats.lower_bound = stats.upper_bound = stats.mean = value
        stats.low = stats.high = stats.recent_low = stats.recent_high = value
        if fmod(value, 1.0) != 0:
            known = self.first_square
            square = min(value * value, MAX_FIRST_VALUE_RATIO * known) if known else value * value
            self.first_square += (square - known) * (FIRST_VALUE_RATE if known else 1.0)

    cdef double _accept(self, Py_ssize_t feature, double value, bint was_clipped) except -2.0:
        stats = self.of(feature)
        count_value(stats, value)
        low, high, change = stats.low, stats.high, 1.0
        if value < low or value > high or stats.count < REVIEW_PERIOD:
            stats.low, stats.high = min(low, value), max(high, value)
            self._set_bounds(stats)
            if low == high:
                stats.trial_end = stats.count + 2 * REVIEW_PERIOD
            elif was_clipped:
                change = (high - low) / (stats.high - stats.low)
        if <long long>stats.count & (REVIEW_PERIOD - 1) == 0 and self.review(feature):
            return SHRUNK
        return change

    cdef void _set_bounds(self, FeatureStats* stats) noexcept:
        """One range beyond the range, and further while few values have been seen."""
        margin = stats.high - stats.low
        if margin == 0 and stats.seen == self.rows:
            margin = UNBOUNDED  # constant so far: its first change sets its scale
        elif margin == 0 or not (stats.is_never_zero or stats.seen >= STEADY_SHARE * self.rows):
            margin = max(stats.high, 0.0) - min(stats.low, 0.0)
            margin = sqrt(self._likely_square(stats, margin * margin))
        margin *= 1.0 + EARLY_MARGIN / (n_values(stats) * n_values(stats))
        stats.lower_bound, stats.upper_bound = stats.low - margin, stats.high + margin

    cdef bint review(self, Py_ssize_t feature) except -1:
        """Check its range, and whether it is never zero. Return whether its scale has shrunk."""
        cdef bint is_due
        stats = self.of(feature)
        count = <long long>stats.count
        is_due = count <= max(UNIT_PERIOD, stats.trial_end) or count & (UNIT_PERIOD - 1) == 0
        cdef bint has_shrunk = is_due and stats.recent_changes >= MIN_VALUES_FOR_SCALE
        has_shrunk = has_shrunk and narrow_range(stats)
        cdef bint is_far = 0 < stats.high - stats.low < max(stats.low, -stats.high)
        cdef bint is_newly_far = is_far and not stats.is_never_zero and self._is_steady(stats)
        if is_newly_far or (stats.is_never_zero and not is_far):
            stats.is_never_zero = is_far
            self._list_if_never_zero(feature)
        self._set_bounds(stats)
        # One that came late was first taken for a jump from zero.
        return has_shrunk or (is_newly_far and stats.first_row > 0)

    cdef int _list_if_never_zero(self, Py_ssize_t feature) except -1:
        cdef Py_ssize_t place = self.n_never_zero
        self.never_zero.reserve(place + 1)
        listed = self.never_zero.data
        if self.of(feature).is_never_zero:
            while place and listed[place - 1] > feature:
                listed[place], place = listed[place - 1], place - 1
            listed[place] = feature
            self.n_never_zero += 1
        else:
            self.n_never_zero -= 1
            for place in range(self.n_never_zero):
                listed[place] = listed[place + (listed[place] >= feature)]
        return 0

    def list_never_zero(self):
        """Make the list, after the table has been loaded."""
        for feature in range(self.n_features):
            if self.of(feature).is_never_zero:
                self._list_if_never_zero(feature)

    cdef inline bint _is_steady(self, FeatureStats* stats) noexcept nogil:
        return stats.seen >= STEADY_SHARE * (self.rows - stats.first_row)

    cdef inline double clipped(self, Py_ssize_t feature, double value) noexcept nogil:
        stats = self.of(feature)
        if fabs(value) < TINY_VALUE and not stats.is_never_zero:
            return 0.0
        return clip(value, stats.lower_bound, stats.upper_bound)

    cdef bint can_doubt(self, Py_ssize_t feature, double excess) noexcept nogil:
        """Whether enough is known of its values to doubt one that is this far beyond a bound.

        It must take many values. If it is often zero it may be a count, whose tail is long.
        """
        stats = self.of(feature)
        if not stats.is_continuous or n_values(stats) < MIN_VALUES_FOR_SCALE:
            return False
        return self._is_steady(stats) or excess > SPARSE_OUTLIER_RANGES * (stats.high - stats.low)

    cdef inline bint has_varied(self, Py_ssize_t feature) noexcept nogil:
        stats = self.of(feature)
        return stats.low < stats.high or 0 < stats.seen < self.rows

    cdef inline bint is_frequent(self, Py_ssize_t feature) noexcept nogil:
        stats = self.of(feature)
        return stats.count >= max(FREQUENT_COUNT, FREQUENT_SHARE * (self.rows - stats.first_row))

    cdef double mean(self, Py_ssize_t feature) noexcept nogil:
        """The mean over all rows, with absences as zeros."""
        stats = self.of(feature)
        if stats.is_never_zero or stats.count == 0:
            return stats.mean
        missing = stats.seen - stats.count
        return stats.mean * stats.count / max(self.rows - missing, stats.count)

    cdef inline double pivot(self, Py_ssize_t feature) noexcept nogil:
        """The value at which a change of its weight leaves the prediction as it is.

        That is its mean, or zero if it is often absent.
        """
        stats = self.of(feature)
        cdef bint is_steady = stats.low < stats.high and stats.seen >= STEADY_SHARE * self.rows
        return stats.mean if is_steady or stats.is_never_zero else 0.0

    cdef inline double mean_square(self, Py_ssize_t feature) noexcept nogil:
        """Of its non-zero values, about the pivot."""
        stats = self.of(feature)
        if self.pivot(feature) != 0:
            least = MIN_DEVIATION * (stats.high - stats.low)
            return max(stats.variance, least * least, MIN_SQUARE)
        square = stats.variance + stats.mean * stats.mean
        square += (self._likely_square(stats, square) - square) / (stats.count + 1.0)
        return max(square, MIN_SQUARE)

    cdef inline double period(self, Py_ssize_t feature) noexcept nogil:
        """The mean number of rows from one of its values to the next."""
        return self.rows / max(self.of(feature).seen, 1.0)

    cdef inline double rarity(self, Py_ssize_t feature, double log_rows) noexcept nogil:
        """A factor on the prior of a sparse count, such as a word's: a common one says little.

        It is the cube of the inverse document frequency of TF-IDF. `log_rows` is log(rows + 1).
        """
        stats = self.of(feature)
        if stats.low <= 0 or stats.is_never_zero or stats.seen >= MAX_WORD_SHARE * self.rows:
            return 1.0
        share = 1.0 - log(stats.count) / log_rows
        return MAX_RARITY * share * share * share

    cdef inline double _likely_square(self, FeatureStats* stats, double square) noexcept nogil:
        """A new feature's values may be small by chance, so the other new features have a say."""
        cdef bint is_small = square < self.first_square < OTHER_UNIT * square
        if stats.count < MIN_VALUES_FOR_SCALE and is_small and fmod(stats.mean, 1.0) != 0:
            return self.first_square
        return square

    def means_and_variances(self):
        """An array of each, over all rows and with absences as zeros."""
        cdef Table moments = Table(2, self.n_features)
        for feature in range(self.n_features):
            stats = self.of(feature)
            share = stats.count / max(self.rows - stats.seen + stats.count, 1.0)
            share = 1.0 if stats.is_never_zero else min(share, 1.0)
            moments.row(0)[feature] = share * stats.mean
            moments.row(1)[feature] = share * (stats.variance + (1 - share) * stats.mean**2)
        return moments.array


cdef inline void count_value(FeatureStats* stats, double value) noexcept nogil:
    """Take a value into all but the range and the bounds."""
    stats.count += 1.0
    stats.seen += 1.0
    share, step = 1.0 / min(stats.count, STATISTICS_WINDOW), value - stats.mean
    stats.mean += share * step
    stats.variance = MIN_SQUARE + (1.0 - share) * (stats.variance + share * step * step)
    stats.recent_low = min(stats.recent_low, value)
    stats.recent_high = max(stats.recent_high, value)
    if stats.is_continuous <= 0 and stats.low < value < stats.high:
        stats.is_continuous = 1.0
    if value != stats.last:
        stats.last, stats.recent_changes = value, stats.recent_changes + 1.0
    elif stats.is_continuous or value != floor(value):
        stats.repeats += 1.0


cdef inline double n_values(FeatureStats* stats) noexcept nogil:
    return max(stats.count - stats.repeats, 1.0)


cdef bint narrow_range(FeatureStats* stats) noexcept:
    """Take the range of the recent values if it is on a far finer scale, and say so."""
    cdef bint has_new_unit
    low, high = stats.recent_low, stats.recent_high
    stats.recent_low, stats.recent_high, stats.recent_changes = UNBOUNDED, -UNBOUNDED, 0.0
    has_new_unit = UNIT_CHANGE * max(high, -low) < sqrt(stats.variance + stats.mean * stats.mean)
    cdef bint was_outlier = FIRST_CHANGE_RATIO * (high - low) < stats.high - stats.low
    if not (low < high and (has_new_unit or (was_outlier and stats.count <= stats.trial_end))):
        return False
    stats.low, stats.high, stats.mean = low, high, 0.5 * (low + high)
    stats.variance = (high - low) * (high - low) / (DEVIATIONS_IN_RANGE * DEVIATIONS_IN_RANGE)
    return True
