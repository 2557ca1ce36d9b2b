from cpython.sequence cimport PySequence_Fast_ITEMS

cdef double LARGEST = _checks.LARGEST
cdef const Py_ssize_t MANY_NAMES = 4096  # a dict of fewer stays in the processor's cache
cdef const Py_ssize_t MAX_COMMON_NAMES = 64  # that sparse rows may all begin with
cdef frozenset NO_PATHS = frozenset()
cdef frozenset NUMPY_SCALARS = frozenset(
    [np.dtype(code).type for code in np.typecodes["AllInteger"] + "?efd"]
)


@cython.final
cdef class Row:
    """A row as it was read: the `indices` and `values` of its known features, NaN if missing.

    `unknown` lists the values that have no index yet. `categorical` has the paths of the features
    that the row's frame declares to be categories. `times` has each date in seconds, by its name,
    and `zones` its time zone. `unindexed` has (a feature of its column, its identity) for each new
    level among very many. `keys` are those of the row as it came.
    """

    def __init__(self):
        self.indices, self.values = Indices(16), Table(16)
        self.unknown, self.unindexed, self.categorical, self.times = [], [], NO_PATHS, {}
        self.zones, self._taken_keys = {}, {}
        # Rows mostly repeat their keys in order, and an identity test beats a look-up.
        self._last_keys, self._last_indices = [], Indices(16)
        self._lookups, self._column_indices = Indices(), Indices()

    cpdef int reserve(self, Py_ssize_t size) except -1:
        self.indices.reserve(size)
        return self.values.reserve(size)

    cdef int append(self, Py_ssize_t index, double value) except -1:
        # `Reader.read` writes one entry for each item unchecked, so those must still fit.
        cdef Py_ssize_t needed = self.size + self._n_items + 1
        if needed > self.values.capacity:
            self.reserve(needed)
        self.indices.data[self.size], self.values.data[self.size] = index, value
        self.size += 1
        return 0


cdef inline Py_ssize_t read_floats(
    dict items, Py_ssize_t* cursor, Py_ssize_t position, PyObject** key, PyObject** value, Row row
) noexcept:
    """Read on while items are floats under the expected keys, which needs no reference held.

    Return the position of the first other item, and leave it in `key` (or NULL) and `value`.
    """
    cdef PyObject** last_keys = PySequence_Fast_ITEMS(row._last_keys)
    cdef const Py_ssize_t* last_indices = row._last_indices.data
    cdef Py_ssize_t* indices = row.indices.data
    cdef double* values = row.values.data
    cdef Py_ssize_t size = row.size, n_items = row._n_items
    cdef double number, largest = LARGEST
    while position < n_items and PyDict_Next(items, cursor, key, value):
        if key[0] != last_keys[position] or not PyFloat_CheckExact(<object>value[0]):
            break
        number = PyFloat_AS_DOUBLE(<object>value[0])
        if fabs(number) > largest:
            break
        indices[size], values[size] = last_indices[position], number
        size, position = size + 1, position + 1
    else:
        key[0] = NULL
    row.size = size
    return position


cdef class Reader:
    """Gives each numeric feature an index. Index 0 is the intercept's, and counts in `n_features`.

    `read` checks a row and changes only the `Row` that it is given. `add_unknown` then gives
    indices to the new features. A zero is enough for that if the reader `keeps_zeros`.
    """

    def __init__(self, Py_ssize_t max_features, notices, bint keeps_zeros):
        self.max_features, self.notices, self.keeps_zeros = max_features, notices, keeps_zeros
        self._index_of, self.names, self.n_features = {}, [None], 1
        self._name_index = NameIndex(self.names, self._index_of)

    def n_used(self):
        return self.n_features - 1

    cdef inline int _start_row(self, Row row, keys) except -1:
        if row._n_evictions != self._n_evictions:
            row._n_evictions, row._last_keys = self._n_evictions, []
        cdef list last_keys = row._last_keys
        cdef Py_ssize_t n_items = len(keys)
        row.size, row._n_items, row.keys, row.has_known_column = 0, n_items, keys, False
        if row.unknown:
            row.unknown = []
        if row.unindexed or row._taken_keys:
            row.unindexed, row._taken_keys = [], {}
        if row.times:
            row.times.clear()
            row.zones.clear()
        if n_items > len(last_keys):
            row.reserve(n_items)
            row._last_indices.reserve(n_items)
            last_keys.extend([last_keys] * (n_items - len(last_keys)))  # a list is never a key
        return 0

    cpdef int read(self, x, Row row) except -1:
        cdef dict items = x if type(x) is dict else _checks.as_dict(x)
        cdef Py_ssize_t cursor = 0, position = 0, n_items = len(items)
        cdef PyObject* key
        cdef PyObject* value
        self._start_row(row, items)
        if len(self._index_of) > MANY_NAMES:
            self._find_names(items, row)
        while True:
            position = read_floats(items, &cursor, position, &key, &value, row)
            if key == NULL:
                break
            held_key, held_value = <object>key, <object>value
            self._read_item(position, held_key, held_value, row)
            position += 1
        if len(items) != n_items:
            raise RuntimeError("the row changed size while it was being read")
        return 0

    cdef int read_cells(self, list keys, list columns, Py_ssize_t i, Row row) except -1:
        """Do as `read` for row i of some columns, each a list or a `Buffer` of doubles."""
        self._start_row(row, keys)
        for position in range(len(keys)):
            key, column = keys[position], columns[position]
            if type(column) is list:
                self._read_item(position, key, (<list>column)[i], row)
                continue
            value = (<double*>(<Buffer>column).cells)[i]
            if key is row._last_keys[position] and not fabs(value) > LARGEST:
                row.append(row._last_indices.data[position], value)
            else:
                self._read_item(position, key, value, row)
        return 0

    cdef int _find_names(self, dict x, Row row) except -1:
        """Look up a sparse row's names together, unless they begin as the last row's did."""
        cdef PyObject* key
        cdef Py_ssize_t cursor = 0
        for position in range(min(row._n_items, MAX_COMMON_NAMES)):
            PyDict_Next(x, &cursor, &key, NULL)
            if key != PyList_GET_ITEM(row._last_keys, position):
                return self._name_index.find(list(x), row)
        return 0

    cdef int _read_item(self, Py_ssize_t position, key, value, Row row) except -1:
        if key is not row._last_keys[position]:
            index = self._index_of.get(key)
            if index is None:
                return self._read_other(key, value, row)
            row._last_indices.data[position] = index
            row._last_keys[position] = key
        cdef double number = self._number(key, value)
        row.indices.data[row.size] = row._last_indices.data[position]
        row.values.data[row.size] = number
        row.size += 1
        return 0

    cdef double _number(self, key, value) except? -1.0:
        cdef double number
        # The common types come first, which spares them the wording of an error.
        if isinstance(value, float) or type(value) is bool:
            number = value
        elif type(value) is int and -(2**29) < value < 2**29:
            return <long>value
        elif value is None:
            return NAN
        elif type(value) in NUMPY_SCALARS or (type(value) is int and value.bit_length() < 64):
            number = float(value)
        else:
            return _checks.as_feature(key, value, self.takes_strings)
        if fabs(number) > LARGEST:
            return _checks.as_feature(key, value, self.takes_strings)
        return number

    cdef int _read_other(self, key, value, Row row) except -1:
        """Read a feature that is not known as a number."""
        cdef double number = self._number(key, value)
        if number == number and (number != 0 or self.keeps_zeros):
            if type(key) is not str and type(key) is not int:
                _checks.check_key(key, "a feature's name")
            row.unknown.append((key, number))
        return 0

    def check_types(self, Row row, dict first_values):
        """Refuse a row whose unknown features had another type earlier in the same batch."""
        for key, value in row.unknown:
            _checks.check_same_type(key, first_values.setdefault(key, value), value)

    cpdef int add_unknown(self, Row row) except -1:
        # Sorted, so that the order of a row's keys cannot change the model.
        if len(row.unknown) > 1:
            row.unknown.sort(key=_features.item_order)
        for key, value in row.unknown:
            if self.n_features > self.max_features:
                self._warn_of_limit(key)
                break
            row.append(self.add_number(key), value)
        row.unknown = []
        return 0

    cdef int impute_unknown(self, Row row) except -1:
        """Complete a row that is only to be predicted."""
        return 0

    cpdef Py_ssize_t add_number(self, key) except -1:
        """Give an index to a number at the top of the row."""
        cdef Py_ssize_t index = self._new_index(key)
        self._index_of[key] = index
        if len(self._index_of) > MANY_NAMES:
            self._name_index.add(index)
        return index

    cdef double number_of(self, key, Row row) except? -1.0:
        """The value of a known number at the top of a row that has been read, or NaN."""
        cdef Py_ssize_t index = self._index_of.get(key, 0)
        for i in range(row.size if index else 0):
            if row.indices.data[i] == index:
                return row.values.data[i]
        return NAN

    cdef Py_ssize_t _new_index(self, name) except -1:
        self.names.append(name)
        self.n_features += 1
        return self.n_features - 1

    cdef int _warn_of_limit(self, name) except -1:
        if "features" not in self.notices.given:  # a full model gets here on every row
            self.notices.add(
                "features",
                f"max_features={self.max_features:,} is reached: from now on new features are "
                f"ignored, starting with {shown(name)}",
                "raise it for a new model, or hash the names with River's FeatureHasher",
                name,
            )
        return 0

    cpdef bint bind(self, list columns, Row row) except -1:
        """Prepare `read_bound` for a matrix with these columns. False if it must be read by row."""
        size = row.size
        self._start_row(row, columns)
        row.size, row._n_columns = size, len(columns)
        row._column_indices.reserve(row._n_columns)
        row.reserve(row._n_columns)
        for position in range(row._n_columns):
            row._column_indices.data[position] = self._index_of.get(columns[position], 0)
        return True

    cdef bint read_bound(self, const double* values, Row row) noexcept nogil:
        """Do as `read` for a row of the bound matrix. False if it has an unknown feature."""
        cdef const Py_ssize_t* column_indices = row._column_indices.data
        cdef Py_ssize_t* indices = row.indices.data
        cdef double* numbers = row.values.data
        cdef Py_ssize_t size = 0
        cdef bint is_complete = True
        for position in range(row._n_columns):
            value = values[position]
            if column_indices[position]:
                indices[size], numbers[size] = column_indices[position], value
                size += 1
            elif value == value and (value != 0 or self.keeps_zeros):
                is_complete = False
        row.size = size
        return is_complete

    def dense(self, Row row, double bound, bint single=False):
        """The row as an array with a place for each feature. Missing values are zero."""
        cdef Py_buffer view
        dense = zeros(self.n_features - 1, "f" if single else "d")
        PyObject_GetBuffer(dense, &view, PyBUF_SIMPLE)
        for i in range(row.size):
            place, value = row.indices.data[i] - 1, row.values.data[i]
            if value == value and 0 <= place < self.n_features - 1:
                if single:
                    (<float*>view.buf)[place] = min(max(value, -bound), bound)
                else:
                    (<double*>view.buf)[place] = min(max(value, -bound), bound)
        PyBuffer_Release(&view)
        return dense

    def type_of(self, key):
        """`float` for a known feature, and else None."""
        return float if key in self._index_of else None

    def known_keys(self):
        return list(self._index_of)
