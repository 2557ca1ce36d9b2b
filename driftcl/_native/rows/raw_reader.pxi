cdef Py_ssize_t MAX_LEVEL_LENGTH = _levels.MAX_LENGTH
cdef Py_ssize_t MAX_DEPTH = _features.MAX_DEPTH
cdef const Py_ssize_t MAX_MISSING_LEAVES = 1024  # of a missing mapping; the others count as absent
cdef str MISSING_LEVEL = _levels.MISSING_LEVEL
cdef type DECLARED_LEVEL = _levels.Level
cdef tuple COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
cdef tuple CATEGORIES = (str, *COLLECTIONS, uuid.UUID)
cdef tuple DATES = (datetime.date, datetime.time, np.datetime64)
cdef tuple DATES_AND_MAPPINGS = (*DATES, Mapping)


@cython.final
cdef class RawReader(FeatureIndex):
    """Reads numbers, categories, tags, dates and nested mappings.

    Known numbers at the top of the row are left to `Reader`. A row's `unknown` holds
    `UnknownValue`s. The `time_column`, if there is one, must hold dates or numbers. It
    `averages_new_levels` from the first row that is learnt, so opening a model changes no answer.
    """

    cdef public object time_column
    cdef public bint averages_new_levels
    cdef readonly object zones

    def __init__(self, Py_ssize_t max_features, notices):
        FeatureIndex.__init__(self, max_features, notices)
        self.zones = _zones.TimeZones()

    cdef int _read_other(self, key, value, Row row) except -1:
        cdef RawColumn column = self._top_columns.get(key)
        if column is None:
            is_first = not self._index_of and not self._top_columns  # as for a whole first batch
            known = key if is_first else respelt((), key, self._spellings, row.keys, row)
            if known is key:
                return self._read_new((key,), value, row)
            if known in self._index_of:
                return row.append(self._index_of[known], self._number(key, value))
            column = self._top_columns[known]
        row.has_known_column = True
        return self._read_known(column, value, row)

    cdef int impute_unknown(self, Row row) except -1:
        """A level that was never learnt is the average of the known ones.

        Its column's first feature is marked by infinity, unless the value is missing. Among very
        many levels, the average is the prior mean of zero.
        """
        cdef UnknownValue new
        cdef RawColumn column
        for new in row.unknown:
            is_gap = new.level == (MISSING_LEVEL if new.type is str else MISSING_DATE)
            is_new = new.type is str and not isinstance(new.value, COLLECTIONS)
            is_new = is_new and self.averages_new_levels
            column = self.find_column(new.path) if new.type is not float else None
            if column is None or not column.first_features:
                continue
            if is_gap or (is_new and len(column.members) <= MAX_IMPUTED_LEVELS):
                for index in column.first_features:
                    row.append(index, NAN)
                if not is_gap:
                    row.values.data[row.size - len(column.first_features)] = INFINITY
        return 0

    cdef int _read_new(self, tuple path, value, Row row) except -1:
        cdef double number
        key = path[len(path) - 1]
        if type(value) not in (float, int, str, bool):
            value = plain(value)
        if value is None:
            return 0
        if is_category(value) or (row.categorical and path in row.categorical):
            if not isinstance(value, str):
                if is_missing(value):
                    return 0
                row.unknown.append(UnknownValue(path, str, None, value))  # a list may be empty
            if self.time_column is not None and dotted(path) == self.time_column:
                raise _features.not_a_time_error(self.time_column, value)
            self._read_category(None, path, value, row)
        elif type(value) in (float, int) or not isinstance(value, DATES_AND_MAPPINGS):
            try:
                number = self._number(key if len(path) == 1 else dotted(path), value)
            except TypeError:
                raise TypeError(
                    f"feature {shown(dotted(path))} must be a number, a string, a date, a list of "
                    f"strings or a mapping, not {type(value).__name__}: {shown(value)}"
                ) from None
            if number != number:
                return 0
            row.unknown.append(UnknownValue(path, float, number, value))
        elif isinstance(value, Mapping):
            row.unknown.append(UnknownValue(path, dict, None, value))
            self._read_mapping(None, path, value, row)
        elif not self._read_date(None, path, value, row):
            return 0
        if type(key) is not str and type(key) is not int:
            _checks.check_key(key, "a feature's name")
        return 0

    cdef int _read_known(self, RawColumn column, value, Row row) except -1:
        held = column.type
        if held is float:
            row.append(column.index, self._number(column.name, value))
        elif held is str and isinstance(value, CATEGORIES):
            self._read_category(column, column.path, value, row)
        elif held is DATETIME and (type(value) is DATETIME or isinstance(value, DATES)):
            if not self._read_date(column, column.path, value, row):
                self._read_missing(column, row)
        elif held is dict and (type(value) is dict or isinstance(value, Mapping)):
            self._read_mapping(column, column.path, value, row)
        elif value is None or (type(value) is not int and is_missing(value)):
            self._read_missing(column, row)
        elif held is str and (column.is_declared or column.path in row.categorical):
            if not column.is_declared:
                row.unknown.append(UnknownValue(column.path, str, None, value, True))
            self._read_category(column, column.path, value, row)
        elif plain(value) is not value:
            self._read_known(column, plain(value), row)
        elif held is str and (is_category(value) or spells_a_level(column, value)):
            self._read_category(column, column.path, value, row)
        else:
            raise TypeError(
                f"feature {shown(column.name)} is {shown(value)}, but it has held "
                f"{_features.TYPE_NAMES[held]} so far"
            )
        return 0

    cdef int _read_missing(self, RawColumn column, Row row) except -1:
        """That a category or a date is missing is one more level of it."""
        if column.type is float:
            row.append(column.index, NAN)
        elif column.type is str:
            read_level(column, column.path, MISSING_LEVEL, None, False, row)
        elif column.type is DATETIME:
            read_calendar_level(column, column.path, MISSING_DATE, None, row)
        else:
            # Sorted, since a loaded model may have them in another order.
            for key in sorted(column.members, key=str)[:MAX_MISSING_LEAVES]:
                self._read_missing(column.members[key], row)
        return 0

    cdef int _read_category(self, RawColumn column, tuple path, value, Row row) except -1:
        if type(value) is str and len(<str>value) <= MAX_LEVEL_LENGTH:
            read_level(column, path, value, value, False, row)
        elif isinstance(value, str):
            is_declared = type(value) is DECLARED_LEVEL
            read_level(column, path, _levels.shortened(value), value, is_declared, row)
        elif type(value) is int and value.bit_length() < 64:
            read_level(column, path, str(value), value, True, row)
        elif isinstance(value, COLLECTIONS):
            for tag in sorted_tags(column, path, value):
                read_level(column, path, tag, value, False, row)
        else:
            read_level(column, path, _levels.level_of(dotted(path), value), value, True, row)
        return 0

    cdef bint _read_date(self, RawColumn column, tuple path, value, Row row) except -1:
        """False if the date is NaT."""
        cdef Py_ssize_t[5] levels
        cdef double seconds
        name = dotted(path) if column is None else column.name
        if isinstance(value, DATETIME) and value.tzinfo is not None:
            zone = _zones.zone_of(value)
            if zone is not None:
                value, row.zones[name] = self.zones.converted(name, value, zone), zone
        if not read_calendar(value, levels, &seconds):
            return False
        if seconds == seconds:
            row.times[name] = seconds
        for level in levels:
            if level >= 0:
                read_calendar_level(column, path, level, value, row)
        return True

    cdef int _read_mapping(self, RawColumn column, tuple path, value, Row row) except -1:
        cdef RawColumn member
        if len(path) >= MAX_DEPTH:
            raise ValueError(
                f"feature {shown(path[0])} is nested more than {MAX_DEPTH} deep, or holds itself: "
                f"{shown(dotted(path))} is {shown(value)}"
            )
        cdef dict leaves = value if type(value) is dict else dict(value.items())
        for key, leaf in leaves.items():
            member = None if column is None else column.members.get(key)
            if member is None and column is not None:
                member = column.members.get(respelt(path, key, column.spellings, leaves, row))
            if member is None:
                self._read_new((*path, key), leaf, row)
            else:
                self._read_known(member, leaf, row)
        return 0

    def check_types(self, Row row, dict first_values):
        cdef UnknownValue first, new
        for new in row.unknown:
            first = first_values.setdefault(new.path, new)
            if first.type is not new.type:
                raise _features.mixed_types_error(first, new)


cdef int read_level(
    RawColumn column, tuple path, str level, value, bint is_declared, Row row
) except -1:
    index = None if column is None else column.members.get(level)
    if index is None and column is not None:
        index = column.members.get(column.spellings.find(level))
    if index is not None:
        return row.append(index, 1.0)
    if level.isspace():
        level = MISSING_LEVEL
    if column is not None and len(column.members) >= TRUSTED_LEVELS:
        row.unindexed.append((column.first_features[0], key_of(level)))
    # Polars has only strings for levels, so there the level 2 is "2".
    if not is_declared and row.categorical and path in row.categorical:
        is_declared = _levels.reads_as_number(level)
    row.unknown.append(UnknownValue(path, str, level, value, is_declared))
    return 0


cdef inline int read_calendar_level(
    RawColumn column, tuple path, Py_ssize_t level, value, Row row
) except -1:
    if column is not None and column.calendar.data[level]:
        return row.append(column.calendar.data[level], 1.0)
    row.unknown.append(UnknownValue(path, DATETIME, level, value))
    return 0


cdef inline bint is_category(value) except -1:
    if type(value) is float or type(value) is int:
        return False
    return isinstance(value, CATEGORIES) or is_pandas(value, "Interval")


cdef bint spells_a_level(RawColumn column, value) except -1:
    """As the number 7 does where "7" has been learnt."""
    if not isinstance(value, (int, float, np.number, np.bool_)):
        return False
    return column.spellings.find(value) in column.members


cdef object respelt(tuple parent, key, spellings, others, Row row):
    """The known spelling of a key, or else the key. Two keys of one mapping are never one."""
    known = spellings.find(key)
    if known is key:
        return key
    cdef set taken = row._taken_keys.get(parent)
    if taken is None:
        taken = row._taken_keys[parent] = set(others)
    if known in taken:
        return key
    taken.add(known)
    return known


cdef list sorted_tags(RawColumn column, tuple path, values):
    """The distinct strings in a collection, sorted so that its order cannot matter."""
    items, tags = values, set()
    if type(values) is not list and isinstance(values, np.ndarray):
        items = values.tolist() if values.ndim == 1 else [None]
    for item in items:
        if not isinstance(item, str):
            raise TypeError(
                f"feature {shown(dotted(path))} is {shown(values)}, but a list must hold only "
                "strings; give numbers a feature each, or put them in a dict"
            )
        is_plain = type(item) is str and len(<str>item) <= MAX_LEVEL_LENGTH
        tag = item if is_plain else _levels.shortened(item)
        tags.add(tag if column is None or tag in column.members else column.spellings.find(tag))
    return sorted(tags)
