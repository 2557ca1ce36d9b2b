cpdef enum:
    MAX_ID_COLUMNS = 128
    TASK_COLUMN = 0

cdef const double MIN_ID_VALUES = 10.0
cdef const double MAX_FEW_VALUES = 24.0

cdef enum IdColumnKind:
    WHOLE_NUMBERS
    LEVELS
    CALENDAR_LEVELS


@cython.final
cdef class IdColumns:
    """The first columns of a row, and which of them hold ids. Column 0 is the task.

    A column's `ranges` are its least and its greatest whole number, or NaN once it has held a
    fraction. A row's value is that number, a level's feature, or for a task or a level that has no
    feature, minus the hash of its text.
    """

    cdef readonly Py_ssize_t size
    cdef readonly Table ranges
    cdef Indices _column_of, _kinds, _n_levels
    cdef Py_ssize_t _n_features
    cdef Reader _reader
    cdef dict _by_name

    def __init__(self, Reader reader):
        self._reader, self._by_name, self.size, self._n_features = reader, {}, 1, 1
        self._column_of, self.ranges = Indices(), Table(MAX_ID_COLUMNS, 2)
        self._kinds, self._n_levels = Indices(MAX_ID_COLUMNS), Indices(MAX_ID_COLUMNS)
        self._kinds.data[<int>TASK_COLUMN] = LEVELS
        self.ranges.array[:] = [INFINITY, -INFINITY]

    cdef int resize(self) except -1:
        self._column_of.reserve(self._reader.n_features)
        for feature in range(self._n_features, self._reader.n_features):
            kind = self._reader.kinds[feature]
            if kind is FeatureKind.NUMBER:
                self._assign(feature, feature, WHOLE_NUMBERS)
            elif kind is FeatureKind.LEVEL:
                self._assign(feature, self._reader.columns[feature], LEVELS)
            elif kind is FeatureKind.CALENDAR:
                about = describe(self._reader, feature)
                if about.part in ("hour", "weekday"):
                    self._assign(feature, (about.path, about.part), CALENDAR_LEVELS)
        self._n_features = self._reader.n_features
        return 0

    cdef int _assign(self, Py_ssize_t feature, name, IdColumnKind kind) except -1:
        if name not in self._by_name and self.size < MAX_ID_COLUMNS:
            self._by_name[name], self._kinds.data[self.size] = self.size, kind
            self.size += 1
        cdef Py_ssize_t column = self._by_name.get(name, 0)
        self._column_of.data[feature] = column
        self._n_levels.data[column] += 1
        return 0

    cdef inline double _n_values(self, Py_ssize_t column) noexcept nogil:
        if self._kinds.data[column] != WHOLE_NUMBERS:
            return self._n_levels.data[column]
        return self.ranges.data[2 * column + 1] - self.ranges.data[2 * column] + 1.0

    cdef inline bint is_number(self, Py_ssize_t column) noexcept nogil:
        return self._kinds.data[column] == WHOLE_NUMBERS

    cdef inline bint is_id(self, Py_ssize_t column) noexcept nogil:
        kind = self._kinds.data[column]
        return kind != CALENDAR_LEVELS and self._n_values(column) >= MIN_ID_VALUES

    cdef inline bint has_few_values(self, Py_ssize_t column) noexcept nogil:
        return 2 <= self._n_values(column) <= MAX_FEW_VALUES

    cdef inline bint has_many_values(self, Py_ssize_t column) noexcept nogil:
        """More than a tree can tell apart."""
        return self._n_values(column) > <int>MISSING_BIN

    cdef int read(self, Row row, task_id, double* values) except -1:
        """Write the row's value in each column, or NaN. Of two tags, the later level counts."""
        fill(values, NAN, self.size)
        for i in range(row.size):
            feature, value = row.indices.data[i], row.values.data[i]
            column = self._column_of.data[feature] if feature < self._n_features else 0
            if column and self.is_number(column):
                values[column] = value + 0.0
            elif column and value == 1 and not feature < values[column]:
                values[column] = feature
        for level in row.unindexed:
            column = self._column_of.data[<Py_ssize_t>level[0]]
            values[column] = -<double>level[1]
        values[<int>TASK_COLUMN] = NAN if task_id is None else -task_hash(task_id)
        return 0

    cdef void update(self, const double* values) noexcept:
        for column in range(1, self.size):
            value, bounds = values[column], self.ranges.data + 2 * column
            if value == value and bounds[0] == bounds[0] and self.is_number(column):
                bounds[0], bounds[1] = min(bounds[0], value), max(bounds[1], value)
                if value != floor(value):
                    bounds[0] = bounds[1] = NAN


cdef double task_hash(task_id) except -1.0:
    """The same in every process, and for equal numbers of any type."""
    if isinstance(task_id, str):
        return <double>(hash_text(1, str.__str__(task_id)) >> 12)
    if isinstance(task_id, tuple):
        return id_key(len(task_id), sum([task_hash(part) for part in task_id]))
    if type(task_id) is int or isinstance(task_id, NUMBERS):
        return <double>(mix_bits(<uint64_t>hash(task_id)) >> 12)
    return <double>(hash_text(2, str(task_id)) >> 12)


cdef tuple NUMBERS = (numbers.Number, np.bool_)
