# The weights of a column's levels share a prior variance, which is found by empirical Bayes: each
# review takes one Fisher scoring step on the marginal likelihood, with the noise profiled out.

cdef const double MAX_LEVEL_VARIANCE = 1e4  # in noise variances, as all here are
cdef const double MIN_LEVEL_VARIANCE = 1e-9
cdef const double MAX_PRIOR_STEP = 4.0  # a factor
cdef const double MIN_PRIOR_STEP = 1.15  # a smaller one is not worth its time
# Drift passes for the effect of whichever levels came during it. So the estimate is lowered by one
# standard error, but it stays at this share of one, from which a later effect can still be found.
cdef const double MIN_PRIOR_ERRORS = 0.2
cdef const double PRIOR_INFORMATION = 0.05  # so that a few rows move it little
# Until levels come again, their effects cannot be told from noise, and are taken to be that.
cdef const double CONFOUNDED_PENALTY = 0.3
cdef const double LEVEL_NOISE_WINDOW = 100.0
# Replayed rows are given large weights, so their squares overstate the noise in a level's effect.
cdef const double REPLAY_NOISE_SHARE = 0.3
# The calendar of the rows' own time goes with drift, so its priors are not learnt. One visit to a
# month or a day cannot tell the two apart, so such a prior is worth some whole visits.
PRIOR_VISITS = {"month": 1.0, "day": 3.0}


# Sums over a column's levels, where γ is the share of a prior variance that the rows have removed.
cdef struct ColumnSums:
    double squares  # of the weights, over their prior variances
    double gamma, gamma_squared
    double factor, information


@cython.final
cdef class LevelPriors:
    """The prior `variances` of levels, by feature. They are zero where a prior is not learnt.

    A column here is a category, a part of a calendar, or a missing number's flag. The noise
    variance is `squares` over `information`, which are sums over `rows` steps. `recent` is a moving
    average of the terms of `squares`.
    """

    cdef readonly Table variances
    cdef public double squares, information, rows, recent
    cdef public object time_column
    cdef Indices is_day
    cdef Reader _reader
    cdef FeatureStatistics _statistics
    cdef double _unit_variance
    cdef Indices _column_of, _is_learnt, _first_level
    cdef Table _fixed, _sums, _n_levels
    cdef dict _columns

    def __init__(self, Reader reader, FeatureStatistics statistics, double unit_variance):
        self._reader, self._statistics, self._unit_variance = reader, statistics, unit_variance
        self.variances, self._fixed = Table(), Table()
        self.is_day, self._column_of, self._is_learnt = Indices(), Indices(), Indices()
        self._sums = Table(1, sizeof(ColumnSums) // sizeof(double))
        self.reindex(0)

    cdef int resize(self, Py_ssize_t n_features) except -1:
        for table in (self.variances, self._fixed, self.is_day, self._column_of, self._is_learnt):
            (<Buffer>table).reserve(n_features)
        return 0

    cdef int reindex(self, Py_ssize_t n_features) except -1:
        self._columns, self._first_level, self._n_levels = {}, Indices(), Table()
        for feature in range(n_features):
            self.add(feature)
        return 0

    cdef int add(self, Py_ssize_t feature) except -1:
        """Take note of a feature of any kind. Columns are numbered from 1."""
        cdef Py_ssize_t column
        kind, raw = self._reader.kinds[feature], self._reader.columns[feature]
        self._column_of.data[feature] = self._is_learnt.data[feature] = 0
        if kind is not FeatureKind.LEVEL and kind is not FeatureKind.CALENDAR:
            if not self._reader.is_always_sparse(feature):
                return 0
        part = describe(self._reader, feature).part if kind is FeatureKind.CALENDAR else None
        key = feature if kind is FeatureKind.SENTINEL else (raw, part)
        column = self._columns.setdefault(key, len(self._columns) + 1)
        self._first_level.reserve(column + 1)
        self._n_levels.reserve(column + 1)
        first = min(self._first_level.data[column] or feature, feature)
        self._first_level.data[column], self._column_of.data[feature] = first, column
        self.is_day.data[feature] = part == "day"
        self._is_learnt.data[feature] = part is None or bool(raw.name != self.time_column)
        if part in PRIOR_VISITS:
            rows = self._statistics.rows - self._statistics.of(first).first_row
            visit = max(rows / self._n_levels.data[column], 1.0) if first != feature else 1.0
            self._fixed.data[feature] = self._unit_variance / (PRIOR_VISITS[part] * visit)
        self._n_levels.data[column] += 1.0
        return 0

    cdef inline Py_ssize_t first_of(self, Py_ssize_t feature) noexcept nogil:
        """The first level of its column."""
        return self._first_level.data[self._column_of.data[feature]]

    cdef inline double n_levels(self, Py_ssize_t feature) noexcept nogil:
        return self._n_levels.data[self._column_of.data[feature]]

    cdef inline bint has_levels(self) noexcept nogil:
        return self._first_level.capacity > 1

    cdef inline double start(self, Py_ssize_t feature, double default) noexcept nogil:
        """The variance of a weight that is about to be used for the first time."""
        if not self._is_learnt.data[feature]:
            return self._fixed.data[feature] or default
        self.variances.data[feature] = self.variances.data[self.first_of(feature)] or default
        return self.variances.data[feature]

    cdef inline void count(self, double square, double information) noexcept nogil:
        self.squares, self.information = self.squares + square, self.information + information
        self.rows += 1.0
        self.recent += (square - self.recent) / min(self.rows, LEVEL_NOISE_WINDOW)

    cdef inline double noise(self) noexcept nogil:
        return self.squares / self.information if self.information else 0.0

    # A review: `begin_review`, `add_evidence` of each level, `find_factors`, and `step` for each.

    cdef bint is_due(self) noexcept:
        """About every sixth of the rows so far, and soon enough for a column that comes late."""
        cdef long long rows = <long long>self._statistics.rows, period = 16
        if rows % period or not (self.has_levels() and self.noise() > 0 and self.rows > 0):
            return False
        while 8 * period <= rows and (period < 512 or 8 * period < self._statistics.n_features):
            period *= 2
        return rows % period == 0

    cdef int begin_review(self) except -1:
        self._sums.reserve(len(self._columns) + 1)
        fill(self._sums.data, 0.0, self._sums.capacity * self._sums.width)
        return 0

    cdef inline void add_evidence(
        self, Py_ssize_t feature, double squared_weight, double variance
    ) noexcept nogil:
        sums = <ColumnSums*>self._sums.data + self._column_of.data[feature]
        gamma = clip(1.0 - variance / self.variances.data[feature], 0.0, 1.0)
        sums.squares += squared_weight / self.variances.data[feature]
        sums.gamma, sums.gamma_squared = sums.gamma + gamma, sums.gamma_squared + gamma * gamma

    cdef void find_factors(self, double passes) noexcept:
        """If rows are learnt in several `passes`, a prior must be narrower to hold a weight."""
        cdef Py_ssize_t column
        noise = max(self.noise(), self.recent * self.rows / self.information)
        noise *= REPLAY_NOISE_SHARE if passes > 1 else 1.0
        for column in range(len(self._columns) + 1):
            sums = <ColumnSums*>self._sums.data + column
            confounded = sums.gamma * sums.gamma / self.rows  # with the noise
            information = max(sums.gamma_squared - confounded, 0.0)
            score = sums.squares / noise - sums.gamma - sqrt(2.0 * information)
            score -= CONFOUNDED_PENALTY * confounded
            sums.information, information = information, information + PRIOR_INFORMATION
            least = min(MIN_PRIOR_ERRORS * sqrt(2.0 / passes / (information + confounded)), 1.0)
            factor = max(1.0 + score / information, least)
            factor = clip(factor, 1.0 / MAX_PRIOR_STEP, MAX_PRIOR_STEP)
            sums.factor = factor if max(factor, 1.0 / factor) > MIN_PRIOR_STEP else 1.0

    cdef bint is_doubtful(self, Py_ssize_t feature) noexcept:
        """Just after a review: whether its column's variance is within about one error of zero."""
        sums = <ColumnSums*>self._sums.data + self._column_of.data[feature]
        return self.variances.data[feature] > 0 and sums.information < 1.0

    cdef inline double step(
        self, Py_ssize_t feature, double squared_weight, double variance
    ) noexcept nogil:
        """Move a level's prior by its column's factor, and return the precision that this adds."""
        factor = (<ColumnSums*>self._sums.data)[self._column_of.data[feature]].factor
        before = self.variances.data[feature]
        if factor == 1 or not variance > 0:
            return 0.0
        after = clip(before * factor, MIN_LEVEL_VARIANCE, MAX_LEVEL_VARIANCE)
        added = max(1.0 / after - 1.0 / before, (1.0 / MAX_PRIOR_STEP - 1.0) / variance)
        # The sum of squares includes the weights' penalty, as if the prior had always been this.
        change = added * squared_weight / (1.0 + added * variance) * self.information / self.rows
        self.variances.data[feature] = after
        self.squares = max(self.squares + change, 0.5 * self.squares)
        return added
