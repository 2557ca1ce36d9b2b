cdef const double MIN_COLUMN_VALUES = 8.0  # of a number or a late level, before trees see it
# A category's first few levels get their bins at once. Later ones must come again, unlike ids.
cdef const double FEW_LEVELS = 8.0
cdef const double MIN_BIN_VALUES = 4.0
# A category with no linear effect is doubtful unless its splits gain this share of the mean.
cdef const double USEFUL_GAIN = 0.3
# Once all columns are taken, one may change hands every so many rows: to a number whose linear
# effect has so many times the variance, or if it has had no value for so many rows.
cdef const long long REPLACEMENT_PERIOD = 16
cdef const double REPLACEMENT_LEAD = 4.0
cdef const double IDLE_ROWS = 8192.0
# Only numbers can lose their columns, so the other kinds may take no more than this share.
cdef const double MAX_PERMANENT_SHARE = 0.75

# Saved states hold the numbers of these two enums.
cdef enum ColumnKind:
    NUMBER_COLUMN  # also a flag, a word or a tag
    CATEGORY_COLUMN
    CALENDAR_COLUMN  # a category whose levels are in order
    EFFECT_COLUMN  # the linear weight of a category's level, if its levels outnumber the bins
    TAGS_COLUMN  # taken for a category until it showed two levels at once
    OVERFLOW_COLUMN

cdef enum:  # a feature's status
    UNSEEN
    WAITING
    LEFT_OUT
    FIRST_COLUMN  # plus the number of its column


@cython.final
cdef class TreeColumns:
    """What the trees see of a row: a column for each number, category and part of the calendar.

    By feature: its `status`, and its `code` in a column of levels. By column: its kind, the
    `features` that it was opened for, when it last had a value, and for a category its `n_levels`
    with bins, and its column of `effects` plus one.

    The owner passes on to its forests the columns that were `opened`, as arguments of
    `open_column`, and the (column, bin) of each level that was `evicted`.
    """

    cdef readonly Py_ssize_t max_size
    cdef public Py_ssize_t size
    cdef public double rows
    cdef readonly Indices status, codes, kinds, features, n_levels, effects
    cdef readonly Table last_seen
    cdef readonly OverflowBins overflow
    cdef readonly list opened, evicted
    cdef Reader _reader
    cdef Preprocessor _preprocessor
    cdef FeatureStatistics _statistics
    cdef LevelPriors _priors
    cdef Table _weights, _gains, _doubtful
    cdef dict _column_of

    def __init__(self, Reader reader, LinearModel linear, sampler, Py_ssize_t max_size):
        self._reader, self._preprocessor = reader, linear.preprocessor
        self._statistics, self.max_size = linear.preprocessor.statistics, max_size
        self._priors = linear.least_squares.priors
        self._weights, self._gains = linear.least_squares.weights, sampler.gains
        self._doubtful = sampler.doubtful
        self.status, self.codes, self.overflow = Indices(), Indices(), OverflowBins()
        self.kinds, self.features = Indices(max_size), Indices(max_size)
        self.n_levels, self.effects = Indices(max_size), Indices(max_size)
        self.last_seen, self.opened, self.evicted, self._column_of = Table(max_size), [], [], {}

    cdef int resize(self, Py_ssize_t n_features) except -1:
        self.status.reserve(n_features)
        self.codes.reserve(n_features)
        return self.overflow.bin_of.reserve(n_features)

    cpdef void read(self, FeatureVector x, TreeRow row) noexcept nogil:
        cdef bint is_observed
        kinds = self.kinds.data
        for column in range(self.size):
            row.put(column, 0.0 if kinds[column] == NUMBER_COLUMN else NAN, False)
        for i in range(1, x.size):
            feature, value = x.indices.data[i], x.values.data[i]
            column = self.status.data[feature] - FIRST_COLUMN
            if column < 0:
                continue
            is_observed, code = i >= x.n_dense or x.observed.data[i] != 0, self.codes.data[feature]
            if kinds[column] == NUMBER_COLUMN:
                row.put(column, value if is_observed else NAN, False)
            # Of two tags the later level counts, in whichever order they come.
            elif is_observed and value == 1 and not code < row.cells[column].value:
                row.put(column, code, kinds[column] == CATEGORY_COLUMN)
                if self.effects.data[column]:
                    row.put(self.effects.data[column] - 1, self._weights.row(feature)[0], False)
                if code == MISSING_BIN:
                    self.overflow.read(feature, row)
        for i in range(x.n_new_levels):  # a bin that no level has had, since it is not missing
            column = self.status.data[x.new_levels.data[i]] - FIRST_COLUMN
            if column >= 0 and kinds[column] == CATEGORY_COLUMN:
                if self.n_levels.data[column] < MISSING_BIN:
                    row.put(column, self.n_levels.data[column], True)

    cdef int read_again(self, FeatureVector x, TreeRow row, Py_ssize_t n_before) except -1:
        """After `update`. The weights have by now learnt this row's label, which must not leak."""
        effects = {}
        for column in range(self.size):
            if self.kinds.data[column] == EFFECT_COLUMN:
                effects[column] = row.cells[column].value if column < n_before else NAN
        self.read(x, row)
        for place, value in effects.items():
            row.put(place, value, False)
        return 0

    cpdef bint update(self, FeatureVector x) except -1:
        """Take in a row that is being learnt. Return whether it now reads differently."""
        cdef bint has_changed
        cdef list arrivals = None
        cdef Py_ssize_t feature, challenger = 0
        self.rows += 1.0
        cdef bint may_replace = <long long>self.rows % REPLACEMENT_PERIOD == 0
        strongest, has_changed = 0.0, False
        for i in range(1, x.size):
            if x.values.data[i] == 0 or (i < x.n_dense and not x.observed.data[i]):
                continue
            feature = x.indices.data[i]
            status = self.status.data[feature]
            if status >= FIRST_COLUMN:
                self._note_value(status - FIRST_COLUMN)
                if self.codes.data[feature] == MISSING_BIN:
                    if not self.overflow.note(feature, self.rows):
                        has_changed |= self._find_bin(feature, status - FIRST_COLUMN)
            elif status == UNSEEN or (self.size < self.max_size and self._is_ready(feature)):
                arrivals = arrivals or []
                arrivals.append(feature)
            elif may_replace and self._is_ready(feature):
                strength = self._effect_variance(feature)
                if strength > strongest or (strength == strongest and feature < challenger):
                    challenger, strongest = feature, strength
        if arrivals is not None:
            for feature in sorted(arrivals):
                self._place(feature)
        if challenger:
            self._open_number(challenger, self._find_room(strongest / REPLACEMENT_LEAD))
        return has_changed or arrivals is not None or challenger != 0

    cdef inline void _note_value(self, Py_ssize_t column) noexcept:
        if self.kinds.data[column] == CATEGORY_COLUMN and self.last_seen.data[column] == self.rows:
            self.kinds.data[column] = TAGS_COLUMN
            for feature in range(self._statistics.n_features):
                if self.status.data[feature] == FIRST_COLUMN + column:
                    self.status.data[feature] = WAITING
        self.last_seen.data[column] = self.rows

    cdef bint _is_ready(self, Py_ssize_t feature) noexcept:
        """Whether a feature is a number that waits for a column, and has come often enough."""
        if self.status.data[feature] != WAITING:
            return False
        if self._preprocessor.is_wide:
            return self._statistics.is_frequent(feature)
        return self._statistics.rows >= MIN_COLUMN_VALUES * self._statistics.period(feature)

    cdef bint _find_bin(self, Py_ssize_t feature, Py_ssize_t owner) except -1:
        """Give a level a bin, if it has come often enough and there is one."""
        cdef bint is_rare, is_common
        count, n_levels = self._statistics.of(feature).count, self._priors.n_levels(feature)
        is_rare = count < MIN_BIN_VALUES and n_levels > FEW_LEVELS
        if is_rare or self.kinds.data[owner] != CATEGORY_COLUMN:
            return False
        cdef bint is_doubtful = owner < self._doubtful.capacity and self._doubtful.data[owner]
        is_common = count >= MIN_COLUMN_VALUES
        if n_levels > MISSING_BIN and is_common and not (is_doubtful or self.effects.data[owner]):
            self.effects.data[owner] = 1 + self._shared_column(EFFECT_COLUMN, feature)
            if self.effects.data[owner]:
                return True
        if self.n_levels.data[owner] < MISSING_BIN:
            if self._reader.levels[feature] == MISSING_LEVEL:
                return False
            self.codes.data[feature] = self.n_levels.data[owner]
            self.n_levels.data[owner] += 1
            return True
        return is_common and not is_doubtful and self._find_overflow_bin(feature, owner)

    cdef double _mean_gain(self) noexcept:
        mean = 0.0
        for column in range(min(self.size, self._gains.capacity)):
            mean += self._gains.data[column] / self.size
        return mean

    cdef bint _find_overflow_bin(self, Py_ssize_t feature, Py_ssize_t owner) except -1:
        cdef bint can_grow = self.overflow.size < MAX_OVERFLOW_COLUMNS and self.size < self.max_size
        can_grow = can_grow and self._has_permanent_room()
        number = self.overflow.find_bin(owner, 0.0 if can_grow else self.rows - IDLE_ROWS)
        if number < 0 and can_grow:
            number = self.overflow.add_column(owner, self.size)
            self._open(self.size, OVERFLOW_COLUMN, feature, NAN)
        if number >= 0 and self.overflow.assign(number, feature, self.rows):
            column = self.overflow.columns.data[number // MISSING_BIN]
            self.evicted.append((column, number % MISSING_BIN))
        return number >= 0

    cdef bint _has_permanent_room(self) noexcept:
        return len(self._column_of) + self.overflow.size < MAX_PERMANENT_SHARE * self.max_size

    cdef double _effect_variance(self, Py_ssize_t feature) noexcept:
        square = dot(self._weights.row(feature), self._weights.row(feature), self._weights.width)
        return square * self._statistics.mean_square(feature) / self._statistics.period(feature)

    cdef Py_ssize_t _find_room(self, double bar) noexcept:
        """A free column, else the weakest number's if under the bar and little used, or −1."""
        cdef bint is_used, is_idle
        cdef Py_ssize_t weakest = -1
        if self.size < self.max_size:
            return self.size
        gains, n_known, mean_gain = self._gains.data, self._gains.capacity, self._mean_gain()
        for column in range(self.size):
            is_used = column < n_known and gains[column] > mean_gain
            if self.kinds.data[column] == NUMBER_COLUMN and not is_used:
                is_idle = self.rows - self.last_seen.data[column] > IDLE_ROWS
                strength = 0.0 if is_idle else self._effect_variance(self.features.data[column])
                if strength < bar:
                    weakest, bar = column, strength
        return weakest

    cdef int _place(self, Py_ssize_t feature) except -1:
        cdef bint is_number
        cdef Py_ssize_t column = -1
        about, is_number = describe(self._reader, feature), False
        if about.kind is FeatureKind.LEVEL:
            column = self._shared_column(CATEGORY_COLUMN, feature)
            is_number = column >= 0 and self.kinds.data[column] == TAGS_COLUMN
            if column >= 0 and not is_number:
                self.codes.data[feature] = MISSING_BIN
                self._find_bin(feature, column)
        elif about.kind is not FeatureKind.CALENDAR:
            is_number = not self._reader.is_always_sparse(feature)  # trees see what is missing
        # Trees can make an hour of the week. With a day of the month they would memorise dates.
        elif about.part in ("hour", "weekday", "month"):
            column = self._shared_column(CALENDAR_COLUMN, feature)
            self.codes.data[feature] = about.number
        if is_number:
            self.status.data[feature] = WAITING
            if self.size < self.max_size and self._is_ready(feature):
                self._open_number(feature, self.size)
        elif column >= 0:
            self.status.data[feature] = FIRST_COLUMN + column
            self._note_value(column)
        else:
            self.status.data[feature] = LEFT_OUT
        return 0

    cdef tuple _key(self, Py_ssize_t kind, Py_ssize_t feature):
        about = describe(self._reader, feature)
        return about.path, about.part, kind == EFFECT_COLUMN

    cdef Py_ssize_t _shared_column(self, ColumnKind kind, Py_ssize_t feature) except -2:
        """The column that a level shares with the others of its category, or −1 for no room."""
        key = self._key(kind, feature)
        if key not in self._column_of:
            column = self._find_room(INFINITY) if self._has_permanent_room() else -1
            if column < 0:
                return -1
            self._open(column, kind, feature, NAN)
            self._column_of[key] = column
        return self._column_of[key]

    cdef int _open_number(self, Py_ssize_t feature, Py_ssize_t column) except -1:
        cdef bint is_sparse
        if column >= 0:
            is_sparse = self._statistics.period(feature) > 2
            is_sparse = is_sparse and not self._statistics.of(feature).is_never_zero
            self._open(column, NUMBER_COLUMN, feature, 0.0 if is_sparse else NAN)
            self.status.data[feature] = FIRST_COLUMN + column
            self.last_seen.data[column] = self.rows
        return 0

    cdef int _open(
        self, Py_ssize_t column, ColumnKind kind, Py_ssize_t feature, double past
    ) except -1:
        if column < self.size:
            self.status.data[self.features.data[column]] = WAITING
        self.size = max(self.size, column + 1)
        self.kinds.data[column], self.features.data[column] = kind, feature
        self.last_seen.data[column] = 0.0
        return self._announce(column, past)

    cdef int _announce(self, Py_ssize_t column, double past) except -1:
        number = self.features.data[column] if self.kinds.data[column] == NUMBER_COLUMN else 0
        self.opened.append((column, self.is_category(column), past, number))
        return 0

    cdef bint is_category(self, Py_ssize_t column) noexcept:
        kind = self.kinds.data[column]
        return kind == CATEGORY_COLUMN or kind == TAGS_COLUMN or kind == OVERFLOW_COLUMN

    cdef list doubtful(self):
        """For each column, just after the levels' priors have been reviewed."""
        least = USEFUL_GAIN * self._mean_gain()
        return [
            self.is_category(column)
            and self._priors.is_doubtful(self.features.data[column])
            and self._gains.data[column] <= least
            for column in range(self.size)
        ]

    cdef int mark_needed(self, is_needed) except -1:
        """The features that have a column or a bin."""
        n = len(is_needed)
        is_needed |= (self.status.flat[:n] >= FIRST_COLUMN) & (self.codes.flat[:n] < MISSING_BIN)
        is_needed[self.features.flat[: self.size]] = is_needed[self.overflow.levels.flat] = True
        return 0

    def reopen(self):
        """After loading, index the columns and list them all as opened."""
        for column in range(self.size):
            kind = self.kinds.data[column]
            if kind != NUMBER_COLUMN and kind != OVERFLOW_COLUMN:
                self._column_of[self._key(kind, self.features.data[column])] = column
            self._announce(column, NAN)
        for number in range(self.overflow.size * MISSING_BIN):
            if self.overflow.levels.data[number]:
                self.overflow.bin_of.data[self.overflow.levels.data[number]] = number + 1
