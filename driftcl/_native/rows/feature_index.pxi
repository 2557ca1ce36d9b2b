cdef const Py_ssize_t TRUSTED_LEVELS = 256  # a column's later levels must be seen twice
# A missing category, or mapping, marks this many of its features as missing: the earliest ones.
cdef const Py_ssize_t MAX_MISSING_LEVELS = 64
cdef const Py_ssize_t MAX_MISSING_LEAVES = 1024

cdef object NUMBER = _features.FeatureKind.NUMBER
cdef object LEVEL = _features.FeatureKind.LEVEL
cdef object SENTINEL = _features.FeatureKind.SENTINEL
cdef object CALENDAR = _features.FeatureKind.CALENDAR
cdef object dotted = _features.dotted


@cython.final
cdef class RawColumn:
    """A key of the row, or of a mapping in it, that holds more than a top-level number.

    Its `path` is the keys that lead to it. Its `type` is `float`, `str` (a category, or tags),
    `datetime` or `dict`. `members` has a category's indices by level, or a mapping's columns by
    key. `is_declared` says that a frame has declared its numbers to be levels.
    """

    cdef readonly tuple path
    cdef readonly object type, name
    cdef readonly dict members
    cdef public bint is_declared
    cdef Py_ssize_t index  # of a number
    cdef Indices calendar  # of a date: the index of each calendar level, or 0
    cdef list when_missing

    def __init__(self, tuple path, column_type):
        self.path, self.type, self.name = path, column_type, dotted(path)
        self.members, self.when_missing = {}, []
        if column_type is DATETIME:
            self.calendar = Indices(len(_calendar.LEVELS))


@cython.final
cdef class UnknownValue:
    """A value that has no index yet.

    `level` is a category's text, a date's calendar level, or a number. It is None if the value
    asks for no index, and only shows its column's type.
    """

    cdef readonly tuple path
    cdef readonly object type, level, value
    cdef bint is_declared

    def __init__(self, tuple path, column_type, level, value, bint is_declared=False):
        self.path, self.type, self.level, self.value = path, column_type, level, value
        self.is_declared = is_declared


cdef class FeatureIndex(Reader):
    """Gives an index to each number, level of a category, calendar level and sentinel value.

    The first value that gets an index fixes its column's type. For each index, `kinds` has its
    `FeatureKind`, `columns` its `RawColumn` or None, and `levels` its level or None.
    """

    cdef readonly list kinds, columns, levels
    cdef public LevelFilter level_filter
    cdef readonly Py_ssize_t n_fine_calendar
    cdef dict _top_columns, _sentinel_flags

    def __init__(self, Py_ssize_t max_features, notices):
        Reader.__init__(self, max_features, notices, True)
        self.takes_strings = True
        self.kinds, self.columns, self.levels = [NUMBER], [None], [None]
        self._top_columns, self._sentinel_flags = {}, {}

    cpdef int add_unknown(self, Row row) except -1:
        cdef UnknownValue new
        # Sorted, so that the order of a row's keys cannot change the model.
        if len(row.unknown) > 1:
            row.unknown.sort(key=_features.unknown_order)
        for new in row.unknown:
            if new.level is None:
                if new.is_declared:
                    self.find_column(new.path).is_declared = True
            elif self.n_features > self.max_features:
                self._warn_of_limit(dotted(new.path))
            elif new.type is str:
                self._add_level(new, row)
            elif new.type is float:
                row.append(self.add(NUMBER, new.path, None), new.level)
            else:
                row.append(self.add(CALENDAR, new.path, new.level), 1.0)
        row.unknown.clear()
        return 0

    cdef int _add_level(self, UnknownValue new, Row row) except -1:
        cdef RawColumn column = self.find_column(new.path)
        name = dotted(new.path) if column is None else column.name
        # Ids never come again, and would take the room of features that do.
        if (
            (column is not None and len(column.members) >= TRUSTED_LEVELS)
            or 2 * (self.n_features - 1) >= self.max_features
        ):
            if self.level_filter is None:
                self.level_filter = LevelFilter()
            if not self.level_filter.toggle(_levels.shortened(str(name)), new.level):
                return 0
        cdef Py_ssize_t index = self.add(LEVEL, new.path, new.level)
        row.append(index, 1.0)
        column = self.columns[index]
        column.is_declared = column.is_declared or new.is_declared
        if not column.is_declared and isinstance(new.value, str):
            _levels.warn_if_numeric(name, new.level, self.notices)
        return 0

    cpdef RawColumn find_column(self, tuple path):
        cdef dict members = self._top_columns
        cdef RawColumn column = None
        for key in path:
            column = members.get(key)
            if column is None:
                break
            members = column.members
        return column

    cpdef Py_ssize_t add(self, kind, tuple path, level) except -1:
        """Give an index to a number, to a category's level, or to a calendar level."""
        cdef Py_ssize_t index = self.n_features
        if kind is NUMBER and len(path) == 1:
            self._describe(kind, None, None)
            return self.add_number(path[0])
        branch = self._branch(path, float if kind is NUMBER else str if kind is LEVEL else DATETIME)
        cdef RawColumn column = branch[len(branch) - 1]
        if kind is NUMBER:
            column.index = index
        elif kind is LEVEL:
            column.members[_levels.shortened(level)] = index  # format 1 kept long levels whole
        else:
            column.calendar.data[<Py_ssize_t>level] = index
        self._describe(kind, column, level)
        self._new_index(column.name)
        if self.is_fine_calendar(index):
            self.n_fine_calendar += 1
        elif len(column.when_missing) < MAX_MISSING_LEVELS:
            for column in branch:
                if len(column.when_missing) < MAX_MISSING_LEAVES:
                    column.when_missing.append(index)
        return index

    cdef list _branch(self, tuple path, column_type):
        """The columns from the top of the row down to this path, made where they are new."""
        cdef RawColumn column
        branch, members = [], self._top_columns
        for depth, key in enumerate(path, 1):
            wanted = column_type if depth == len(path) else dict
            if key not in members:
                members[key] = RawColumn(path[:depth], wanted)
            column = members[key]
            if column.type is not wanted:
                raise ValueError(f"the stored feature {shown(column.name)} has two types")
            branch.append(column)
            members = column.members
        return branch

    cdef int _describe(self, kind, RawColumn column, level) except -1:
        self.kinds.append(kind)
        self.columns.append(column)
        self.levels.append(level)
        return 0

    def add_sentinel(self, Py_ssize_t index, double value):
        """The index of the flag "the number at `index` had this value", or 0 if there is no room.

        `read` never gives that index: the preprocessor puts it in the row.
        """
        if (index, value) not in self._sentinel_flags:
            if self.n_features > self.max_features:
                self._warn_of_limit(self.names[index])
                return 0
            self._describe(SENTINEL, self.columns[index], value)
            self._sentinel_flags[index, value] = self._new_index(self.names[index])
        return self._sentinel_flags[index, value]

    cpdef bint is_fine_calendar(self, Py_ssize_t index) except -1:
        """Whether it is an hour of the week or a day of the month, which are never dense."""
        return self.kinds[index] is CALENDAR and self.levels[index] >= FIRST_WEEK_HOUR

    cpdef bint bind(self, list columns, Row row) except -1:
        return self._top_columns.keys().isdisjoint(columns) and Reader.bind(self, columns, row)

    def type_of(self, key):
        """`float`, `str` (tags too), `datetime` or `dict` for a known key, and else None."""
        if key in self._top_columns:
            return self._top_columns[key].type
        return Reader.type_of(self, key)
