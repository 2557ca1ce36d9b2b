cimport cython

from orjson import JSONDecodeError, loads


@cython.final
cdef class ColumnCache:
    """A `streams` column, which is None if it is dropped, and what is known of its answers."""

    cdef public str name
    cdef readonly object column
    cdef readonly Py_ssize_t role  # the position of the target, task or id, or -1 for a feature
    cdef public bint keeps_numbers  # a number is read as itself
    cdef public bint reads_digits  # text that passes `_is_decimal` is read by `float`
    cdef readonly dict values  # by their text
    cdef public bint has_repeated  # some text has come twice

    def __init__(self, str name, column, Py_ssize_t role):
        self.name, self.column, self.role, self.values = name, column, role, {}


@cython.final
cdef class RowParser:
    """Reads the cells that the columns' caches can answer, and leaves the others to `columns`.

    `row_id` and `label` are those of the record parsed last, even if its features were refused.
    If it was JSON whose features needed no change, `taken` has the names of its other cells.
    """

    cdef readonly object row_id, label
    cdef list taken, _popped
    cdef object _columns, _records
    cdef tuple _roles
    cdef list _previous, _unread
    cdef bint _is_json, _is_first, _has_codes, _label_reads_digits, _is_changed

    def __init__(self, columns):
        self._columns, self._records, self._roles = columns, columns.records, columns.roles
        self._is_json, self._has_codes = columns.is_json, bool(columns.target.codes)
        self._label_reads_digits = columns.label_reads_digits
        self._previous, self._is_first = [], True

    cpdef tuple parse(self, line, raw):
        """Return (x, y, task). A record that is a dict is changed."""
        cdef ColumnCache cache
        self.label, columns = None, self._columns
        self.taken, self._popped, self._is_changed = None, [], False
        x = parse_flat(raw) if self._is_json and type(raw) is str else None
        if type(x) is not dict or not self._read_cached(x):
            x, self._is_changed = self._records.cells(line, raw), True
            self._read_cached(x)
        y, task, row_id = self._pop(x, 0), self._pop(x, 1), self._pop(x, 2)
        self._is_first = False
        if type(y) is str and self._label_reads_digits and _is_decimal(y):
            y = float(y)
        elif type(y) is str or y != y or (self._has_codes and type(y) in (int, float)):
            y = columns.read_label(line, y)
        if type(task) is str:
            task = columns.read_task(task)
        self.row_id = (row_id.strip() or None) if type(row_id) is str else row_id
        self.label = y
        for cache in self._unread:
            if cache.name not in <dict>x:
                continue
            self._is_changed = True
            if cache.column is None:
                del x[cache.name]
            elif x[cache.name] is not None or cache.column.kind == "tags":
                columns.read_into(x, line, cache)
        if columns.nests:
            return columns.nested(x), y, task
        self.taken = None if self._is_changed else self._popped
        return x, y, task

    cdef tuple parse_line(self, line, raw, Join join):
        try:
            return self.parse(line, raw)
        except (TypeError, ValueError):
            if self.label is None or not join.is_waiting(self.row_id):
                raise
            return {}, self.label, None  # a label's other columns are ignored, so cannot spoil it

    def parse_entry(self, line, raw, Join join):
        """(id, x, y, task)."""
        parsed = self.parse_line(line, raw, join)
        return self.row_id, *parsed

    cdef bint _read_cached(self, dict x):
        """Change `x` in place, and list the other cells. Return whether no cell is an object."""
        cdef ColumnCache cache
        cdef Py_ssize_t position = 0
        cdef bint is_flat = True
        previous, self._unread = self._previous, []
        for name, cell in x.items():
            # Rows mostly repeat their names in order, and an identity test beats a look-up.
            if position == len(previous):
                previous.append(self._columns.find_cache(name))
            cache = previous[position]
            if cache.name is not name:
                previous[position] = cache = self._columns.find_cache(name)
            position += 1
            if cache.keeps_numbers and (type(cell) is float or type(cell) is int):
                continue
            if type(cell) is str and cache.reads_digits and _is_decimal(cell):
                x[name], self._is_changed = float(cell), True
            elif type(cell) is str and cell in cache.values:
                x[name], cache.has_repeated = cache.values[cell], True
                self._is_changed |= type(x[name]) is not str or x[name] != cell
            else:
                is_flat = is_flat and type(cell) is not dict
                self._unread.append(cache)
        return is_flat

    cdef _pop(self, dict x, Py_ssize_t role):
        """Take out the target, the task or the id."""
        cdef ColumnCache cache
        name = self._roles[role]
        if name is None:
            return None
        if name in x:
            self._popped.append(name)
            return x.pop(name)
        for cache in self._unread:  # the name may be spelt in another way
            if cache.role == role and cache.name in x:
                self._popped.append(cache.name)
                return x.pop(cache.name)
        if self._is_first:
            self._columns.warn_of_absent(role, x)
        return None


cdef bint _is_decimal(str text):
    """Whether this is a short number with no more than a minus and a point between digits."""
    cdef Py_ssize_t n_digits = 0, position = 0
    cdef bint has_point = False
    for character in text:
        if "0" <= character <= "9":
            n_digits += 1
        elif character == "." and n_digits and not has_point:
            has_point, n_digits = True, 0
        elif character != "-" or position:
            return False
        position += 1
    return n_digits > 0 and position < 30


cpdef parse_flat(str text):
    """A flat object or a list of those, as `parse_json` reads it but sooner. Else None."""
    try:
        value = loads(text)
    except JSONDecodeError:
        return None
    if type(value) is dict:
        return value if _is_flat(text, len(<dict>value), 1) else None
    if type(value) is not list or set(map(type, value)) != {dict}:
        return None
    return value if _is_flat(text, sum(map(len, value)), len(value)) else None


cdef bint _is_flat(str text, Py_ssize_t n_keys, Py_ssize_t n_objects):
    """Whether orjson has read the text rightly: it hides a repeated key, and rounds."""
    cdef Py_UCS4 character, last = " "
    cdef Py_ssize_t n_digits = 0, n_brackets = 1 - n_objects
    for character in text:
        if "0" <= character <= "9":
            n_digits += 1
            if n_digits == 19:
                return False
        else:
            n_digits = -len(text) if character == "." else 0
            n_keys -= character == ":" and last == '"'
            n_brackets += character == "[" or character == "{"
        if character > " ":
            last = character
    return n_keys == 0 and n_brackets < 8
