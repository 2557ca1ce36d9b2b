cdef const Py_ssize_t TRUSTED_LEVELS = 256  # a column's later levels must be seen twice
cdef const Py_ssize_t MAX_IMPUTED_LEVELS = 64
cdef const Py_ssize_t SENTENCES = 40  # levels, from which one of several words is taken for text

cdef object NUMBER = _features.FeatureKind.NUMBER
cdef object LEVEL = _features.FeatureKind.LEVEL
cdef object SENTINEL = _features.FeatureKind.SENTINEL
cdef object CALENDAR = _features.FeatureKind.CALENDAR
cdef object VACANT = _features.FeatureKind.VACANT
cdef object MISSING_SENTINEL = _features.MISSING_SENTINEL
cdef object dotted = _features.dotted


cdef class FeatureIndex(Reader):
    """Gives an index to each number, level of a category, calendar level and sentinel value.

    The first value that gets an index fixes its column's type. For each index, `kinds` has its
    `FeatureKind`, `columns` its `RawColumn` or None, and `levels` its level or None.

    Once a new feature has found no room, it `wants_room`. The model may then `evict` features, and
    must take note of those that are `reused` in their place.
    """

    cdef readonly list kinds, columns, levels, reused
    cdef public LevelFilter level_filter
    cdef public bint wants_room
    cdef readonly Py_ssize_t n_always_sparse
    cdef dict _top_columns, _sentinel_flags
    cdef object _spellings
    cdef list _vacant  # the lowest last

    def __init__(self, Py_ssize_t max_features, notices):
        Reader.__init__(self, max_features, notices, True)
        self.takes_strings = True
        self.kinds, self.columns, self.levels = [NUMBER], [None], [None]
        self._top_columns, self._sentinel_flags, self._vacant, self.reused = {}, {}, [], []
        self._spellings = Spellings(TopKeys(self._index_of, self._top_columns), name_key)

    def n_used(self):
        return self.n_features - 1 - len(self._vacant)

    cpdef int add_unknown(self, Row row) except -1:
        cdef UnknownValue new
        # Sorted, so that the order of a row's keys cannot change the model.
        if len(row.unknown) > 1:
            row.unknown.sort(key=_features.unknown_order)
        for new in row.unknown:
            if new.level is None:
                if new.is_declared:
                    self.find_column(new.path).is_declared = True
            elif new.type is str:
                self._add_level(new, row)
            elif not self._has_room(dotted(new.path)):
                continue
            elif new.type is float:
                row.append(self.add(NUMBER, new.path, None), new.level)
            else:
                row.append(self.add(CALENDAR, new.path, new.level), 1.0)
        row.unknown.clear()
        return 0

    cdef bint _has_room(self, name) except -1:
        if self.n_features <= self.max_features or self._vacant:
            return True
        self.wants_room = True
        if "features" not in self.notices.given:
            self.notices.add(
                "features",
                f"max_features={self.max_features:,} is reached at {shown(name)}: from now on new "
                "features and levels take the place of rare ones, or are ignored if there are none",
                "raise it for a new model, or hash the names with River's FeatureHasher",
                name,
            )
        return False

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
        if column is not None and column.spellings.find(new.level) in column.members:
            return 0  # a list of tags had it in two spellings
        if not self._has_room(name):
            return 0
        cdef Py_ssize_t index = self.add(LEVEL, new.path, new.level)
        row.append(index, 1.0)
        column = self.columns[index]
        column.is_declared = column.is_declared or new.is_declared
        if not column.is_declared and isinstance(new.value, str):
            _levels.warn_if_numeric(name, new.level, self.notices)
        if len(column.members) >= SENTENCES and type(new.value) is str and new.level.count(" ") > 3:
            self.notices.add(
                "sentences",
                f"feature {shown(name)} seems to hold sentences, and each is learnt as a category",
                f"to read them as words, pass text=[{shown(name)}]",
                name,
            )
        if "similar codes" not in self.notices.given:
            what = f"levels of {shown(name)},"
            warn_if_similar(new.level, column.members, what, self.notices, name)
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
        cdef Py_ssize_t index
        if kind is NUMBER and len(path) == 1:
            self._spellings.add(path[0])
            return self._describe(self.add_number(path[0]), kind, None, None)
        column_type = float if kind is NUMBER else str if kind is LEVEL else DATETIME
        cdef RawColumn column = self._make_column(path, column_type)
        index = self._describe(self._new_index(column.name), kind, column, level)
        if kind is NUMBER:
            column.index = index
        elif kind is LEVEL:
            level = _levels.shortened(level)  # format 1 kept long levels whole
            column.members[level] = index
            column.spellings.add(level)
        else:
            column.calendar.data[<Py_ssize_t>level] = index
        if self.is_always_sparse(index):
            self.n_always_sparse += 1
        elif kind is not NUMBER:
            bisect.insort(column.first_features, index)
            del column.first_features[MAX_IMPUTED_LEVELS:]
        return index

    cdef RawColumn _make_column(self, tuple path, column_type):
        """The column at this path. It and those above it are made where they are new."""
        cdef RawColumn column = None
        members, spellings = self._top_columns, self._spellings
        for depth, key in enumerate(path, 1):
            wanted = column_type if depth == len(path) else dict
            if key not in members:
                members[key] = RawColumn(path[:depth], wanted)
                spellings.add(key)
            column = members[key]
            if column.type is not wanted:
                raise ValueError(f"the stored feature {shown(column.name)} has two types")
            members, spellings = column.members, column.spellings
        return column

    cdef Py_ssize_t _new_index(self, name) except -1:
        if self.n_features <= self.max_features or not self._vacant:
            return Reader._new_index(self, name)
        index = self._vacant.pop()
        self.names[index] = name
        self.reused.append(index)
        return index

    cdef Py_ssize_t _describe(self, Py_ssize_t index, kind, RawColumn column, level) except -1:
        for described, value in ((self.kinds, kind), (self.columns, column), (self.levels, level)):
            described[index : index + 1] = [value]
        return index

    def add_vacant(self):
        self._vacant.insert(0, self._describe(Reader._new_index(self, None), VACANT, None, None))

    def add_sentinel(self, Py_ssize_t index, double value):
        """The index of the flag "the number at `index` had this value", or 0 if there is no room.

        `read` never gives that index: the preprocessor puts it in the row.
        """
        if (index, value) not in self._sentinel_flags:
            if self.n_features > self.max_features:
                return 0
            flag = self._sentinel_flags[index, value] = self._new_index(self.names[index])
            self._describe(flag, SENTINEL, self.columns[index], value)
            self.n_always_sparse += self.is_always_sparse(flag)
        return self._sentinel_flags[index, value]

    cpdef bint is_always_sparse(self, Py_ssize_t index) except -1:
        """Whether it is an hour of the week, a day of the month, or a missing number's flag."""
        if self.kinds[index] is CALENDAR:
            return FIRST_WEEK_HOUR <= self.levels[index] < MISSING_DATE
        return self.kinds[index] is SENTINEL and self.levels[index] == MISSING_SENTINEL

    def evict(self, list indices):
        """Forget these numbers and levels, and the columns that have no others."""
        cdef RawColumn column
        shortened = set()
        for index in indices:
            column = self.columns[index]
            if column is None:
                del self._index_of[self.names[index]]
                self._spellings.discard(self.names[index])
            elif column.type is str:
                level = _levels.shortened(self.levels[index])
                del column.members[level]
                column.spellings.discard(level)
                shortened.add(column)
            while column is not None and not column.members:
                column = self._remove_column(column.path)
            self.names[index] = None
            self._describe(index, VACANT, None, None)
        for column in shortened:
            column.first_features = sorted(column.members.values())[:MAX_IMPUTED_LEVELS]
        self._vacant = sorted(self._vacant + indices, reverse=True)
        self._name_index = NameIndex(self.names, self._index_of)
        self._name_index.update()
        self._n_evictions += 1

    cdef RawColumn _remove_column(self, tuple path):
        """Return the column above it."""
        cdef RawColumn parent = self.find_column(path[: len(path) - 1])
        key = path[len(path) - 1]
        del (self._top_columns if parent is None else parent.members)[key]
        (self._spellings if parent is None else parent.spellings).discard(key)
        return parent

    cpdef bint bind(self, list columns, Row row) except -1:
        for key in columns:
            if key not in self._index_of and self.type_of(key) is not None:
                return False
        return Reader.bind(self, columns, row)

    def type_of(self, key):
        """`float`, `str` (tags too), `datetime` or `dict` for a known key, and else None."""
        key = self._spellings.find(key)
        if key in self._index_of or key not in self._top_columns:
            return Reader.type_of(self, key)
        return self._top_columns[key].type

    def known_keys(self):
        return [*self._index_of, *self._top_columns]
