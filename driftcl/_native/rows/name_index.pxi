cdef const size_t GOLDEN_RATIO_32 = 2654435761U  # 2³² over the golden ratio


@cython.final
cdef class NameIndex:
    """A hash table of the plain strings and integers in `index_of`, for wide sparse rows.

    A large dict waits for memory three times in each look-up, and for one look-up after another.
    Here each step is done for the whole row before the next, so that the waits overlap. A cell is
    a hash and an index, and index 0 marks it empty.
    """

    def __init__(self, list names, dict index_of):
        self._names, self._index_of = names, index_of
        self._cells, self._n_indexed = Indices(2), 1

    cdef inline Py_ssize_t _home(self, Py_ssize_t code) noexcept:
        return (<size_t>code * GOLDEN_RATIO_32 >> 8) & self._mask

    cdef inline Py_ssize_t _cell_of(self, Py_ssize_t code) noexcept:
        cdef const Py_ssize_t* cells = self._cells.data
        cdef Py_ssize_t cell = self._home(code)
        while cells[2 * cell + 1] and cells[2 * cell] != code:
            cell = (cell + 1) & self._mask
        return 2 * cell

    cdef inline void _put(self, Py_ssize_t code, Py_ssize_t index) noexcept:
        cdef Py_ssize_t cell = self._cell_of(code)
        self._cells.data[cell], self._cells.data[cell + 1] = code, index

    cdef int update(self) except -1:
        """Take in the names that have been added since the last call."""
        cdef Py_ssize_t n_names = len(self._names), mask = self._mask
        cdef Indices old = self._cells
        if 2 * n_names > mask:
            while 2 * n_names > mask:
                mask = 2 * mask + 1
            self._cells, self._mask = Indices(2 * mask + 2), mask
            for cell in range(0, old.capacity, 2):
                if old.data[cell + 1]:
                    self._put(old.data[cell], old.data[cell + 1])
        first, self._n_indexed = self._n_indexed, n_names
        for index in range(first, n_names):
            self.add(index)
        return 0

    cdef int add(self, Py_ssize_t index) except -1:
        """Take in one name. Past those already taken in, this is an `update`."""
        if index >= self._n_indexed:
            return self.update()
        name = self._names[index]
        if (type(name) is str or type(name) is int) and self._index_of.get(name) == index:
            self._put(hash(name), index)
        return 0

    cdef int find(self, list keys, Row row) except -1:
        """Put each key that it finds, with its index, where the row expects to read it."""
        cdef Py_ssize_t n = min(len(keys), len(row._last_keys), row._last_indices.capacity)
        row._lookups.reserve(2 * n)
        cdef Py_ssize_t* found = row._lookups.data  # a hash and an index for each key
        cdef const Py_ssize_t* cells = self._cells.data
        cdef Py_ssize_t i
        for i in range(n):
            key = keys[i]
            found[2 * i] = hash(key) if type(key) is str or type(key) is int else -1
        for i in range(n):
            found[2 * i + 1] = cells[2 * self._home(found[2 * i]) + 1]
        for i in range(n):
            if found[2 * i + 1]:
                found[2 * i + 1] = cells[self._cell_of(found[2 * i]) + 1]
        names = [self._names[found[2 * i + 1]] for i in range(n)]
        for i in range(n):
            key = keys[i]
            if found[2 * i + 1] and (key is names[i] or key == names[i]):
                row._last_indices.data[i] = found[2 * i + 1]
                row._last_keys[i] = key
        return 0
