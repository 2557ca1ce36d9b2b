cpdef enum:
    MAX_ID_COLUMNS = 256
    TASK_COLUMN = 0

cdef const double MIN_ID_VALUES = 10.0
cdef const double MAX_FEW_VALUES = 24.0
cdef const double FRACTION_COST = 32.0  # whole numbers that make up for a fraction

cdef enum IdColumnKind:
    WHOLE_NUMBERS
    LEVELS
    CALENDAR_LEVELS


cdef struct WholeRange:
    double least, greatest
    double fractions  # their cost, less the whole numbers since


@cython.final
cdef class IdColumns:
    """The first columns of a row, and which of them hold ids. Column 0 is the task.

    A column of numbers has its `ranges`, and holds no ids while it has many fractions. A row's
    value is its number, or the hash of a level or a task. A level with no feature has minus that.
    """

    cdef readonly Py_ssize_t size
    cdef readonly Table ranges
    cdef Table _hashes
    cdef readonly Indices features  # the first of each column
    cdef Indices _column_of, _kinds, _n_levels
    cdef Py_ssize_t _n_features
    cdef Reader _reader
    cdef dict _by_name

    def __init__(self, Reader reader):
        self._reader, self._by_name, self.size, self._n_features = reader, {}, 1, 1
        self._column_of, self.ranges = Indices(), Table(MAX_ID_COLUMNS, 3)
        self._kinds, self._n_levels = Indices(MAX_ID_COLUMNS), Indices(MAX_ID_COLUMNS)
        self._hashes, self.features = Table(), Indices(MAX_ID_COLUMNS)
        self._kinds.data[<int>TASK_COLUMN] = LEVELS
        self.ranges.array[:] = [INFINITY, -INFINITY, 0.0]

    cdef int resize(self) except -1:
        self._column_of.reserve(self._reader.n_features)
        self._hashes.reserve(self._reader.n_features)
        for feature in range(self._n_features, self._reader.n_features):
            self.add(feature)
        self._n_features = self._reader.n_features
        return 0

    def reindex(self, first_features):
        """Start afresh from the reader's features, with a column for each of these in turn."""
        self._by_name, self.size = {}, 1
        for feature in first_features:
            self.add(feature)
        self._n_levels.flat[:], self._n_features = 0, 1
        self.resize()

    cdef int add(self, Py_ssize_t feature) except -1:
        kind, self._column_of.data[feature] = self._reader.kinds[feature], 0
        if kind is FeatureKind.NUMBER:
            self._assign(feature, feature, WHOLE_NUMBERS)
        elif kind is FeatureKind.LEVEL:
            self._assign(feature, self._reader.columns[feature], LEVELS)
            self._hashes.data[feature] = id_hash(key_of(self._reader.levels[feature]))
        elif kind is FeatureKind.CALENDAR:
            about = describe(self._reader, feature)
            if about.part in ("hour", "weekday"):
                self._assign(feature, (about.path, about.part), CALENDAR_LEVELS)
                self._hashes.data[feature] = feature
        return 0

    cdef int _assign(self, Py_ssize_t feature, name, IdColumnKind kind) except -1:
        if name not in self._by_name and self.size < MAX_ID_COLUMNS:
            self._by_name[name], self._kinds.data[self.size] = self.size, kind
            self.features.data[self.size], self.size = feature, self.size + 1
        cdef Py_ssize_t column = self._by_name.get(name, 0)
        self._column_of.data[feature] = column
        self._n_levels.data[column] += 1
        return 0

    cdef inline double _n_values(self, Py_ssize_t column) noexcept nogil:
        if self._kinds.data[column] != WHOLE_NUMBERS:
            return self._n_levels.data[column]
        whole = <WholeRange*>self.ranges.data + column
        return whole.greatest - whole.least + 1.0 if whole.fractions < 2.0 * FRACTION_COST else 0.0

    cdef inline bint is_number(self, Py_ssize_t column) noexcept nogil:
        return self._kinds.data[column] == WHOLE_NUMBERS

    cdef inline double id_in(self, const double* values, Py_ssize_t column) noexcept nogil:
        """It stays the same when a level gets its feature."""
        return values[column] if self.is_number(column) else fabs(values[column])

    cdef inline bint is_id(self, Py_ssize_t column) noexcept nogil:
        kind = self._kinds.data[column]
        return kind != CALENDAR_LEVELS and self._n_values(column) >= MIN_ID_VALUES

    cdef inline bint has_few_values(self, Py_ssize_t column) noexcept nogil:
        return 2 <= self._n_values(column) <= MAX_FEW_VALUES

    cdef inline bint has_many_values(self, Py_ssize_t column) noexcept nogil:
        """More than a tree can tell apart."""
        return self._n_values(column) > <int>MISSING_BIN

    cdef int read(self, Row row, TaskState task, task_id, double* values) except -1:
        """Write the row's value in each column, or NaN. Of two tags, one always counts."""
        fill(values, NAN, self.size)
        for i in range(row.size):
            feature, value = row.indices.data[i], row.values.data[i]
            column = self._column_of.data[feature] if feature < self._n_features else 0
            if column and self.is_number(column):
                values[column] = value + 0.0
            elif column and value == 1 and not self._hashes.data[feature] < values[column]:
                values[column] = self._hashes.data[feature]
        for first_feature, key in row.unindexed:
            values[self._column_of.data[<Py_ssize_t>first_feature]] = -id_hash(key)
        values[<int>TASK_COLUMN] = NAN
        if task is not None:
            values[<int>TASK_COLUMN] = task.id_hash or id_hash(key_of(task_id))
        return 0

    cdef void update(self, const double* values) noexcept:
        for column in range(1, self.size):
            value, whole = values[column], <WholeRange*>self.ranges.data + column
            if value != value or not self.is_number(column):
                continue
            if value == floor(value):
                whole.least, whole.greatest = min(whole.least, value), max(whole.greatest, value)
                whole.fractions = max(whole.fractions - 1.0, 0.0)
            else:
                whole.fractions = min(whole.fractions + FRACTION_COST, 16.0 * FRACTION_COST)


cdef double id_hash(key) except -1.0:
    """Of an identity. It is above zero, and the same in every process."""
    if type(key) is str:
        return 1.0 + (hash_text(0, key) >> 12)
    if type(key) is tuple:
        code = 0.0
        for part in key:
            code = id_key(code, id_hash(part))
        return code
    if type(key) is int or isinstance(key, numbers.Number):
        return 1.0 + (mix_bits(<uint64_t>hash(key)) >> 12)
    return 1.0 + (hash_text(2, str(key)) >> 12)
