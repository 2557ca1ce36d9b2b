cpdef enum:
    MAX_OVERFLOW_COLUMNS = 16  # for all categories together; each takes 0.2 MB


@cython.final
cdef class OverflowBins:
    """Bins for the levels that a category's own column has no room for.

    A column has 63 bins. A later level gets one in an overflow column once it has come often
    enough, so that one-off levels and ids take none. When no column can be added, it takes the bin
    of a level that has stopped coming.

    Overflow column k is `columns[k]` of the trees, and serves the category in `owners[k]`. Its bin
    b has the number 63k + b, and holds the feature in `levels` at that number, or 0.
    """

    cdef public Py_ssize_t size
    cdef readonly Indices columns, owners, levels
    cdef readonly Table last_seen
    cdef readonly Indices bin_of  # by feature, plus one

    def __init__(self):
        self.columns, self.owners = Indices(MAX_OVERFLOW_COLUMNS), Indices(MAX_OVERFLOW_COLUMNS)
        self.levels, self.bin_of = Indices(MAX_OVERFLOW_COLUMNS * MISSING_BIN), Indices()
        self.last_seen = Table(MAX_OVERFLOW_COLUMNS * MISSING_BIN)

    cdef inline void read(self, Py_ssize_t feature, TreeRow row) noexcept nogil:
        number = self.bin_of.data[feature] - 1
        if number >= 0:
            row.put(self.columns.data[number // MISSING_BIN], number % MISSING_BIN, True)

    cdef inline bint note(self, Py_ssize_t feature, double now) noexcept:
        """Record that a level has come, and return whether it has a bin."""
        number = self.bin_of.data[feature] - 1
        if number >= 0:
            self.last_seen.data[number] = now
        return number >= 0

    cdef Py_ssize_t find_bin(self, Py_ssize_t owner, double before) noexcept:
        """A free bin of this owner, else the one unused for longest if since `before`, or −1."""
        cdef Py_ssize_t found = -1
        for number in range(self.size * MISSING_BIN):
            if self.owners.data[number // MISSING_BIN] == owner:
                if not self.levels.data[number]:
                    return number
                if self.last_seen.data[number] < before:
                    found, before = number, self.last_seen.data[number]
        return found

    cdef Py_ssize_t add_column(self, Py_ssize_t owner, Py_ssize_t column) noexcept:
        """Return the number of its first bin."""
        self.columns.data[self.size], self.owners.data[self.size] = column, owner
        self.size += 1
        return (self.size - 1) * MISSING_BIN

    cdef bint assign(self, Py_ssize_t number, Py_ssize_t feature, double now) noexcept:
        """Give a bin to a level. Return whether another level had it."""
        former = self.levels.data[number]
        self.bin_of.data[former], self.bin_of.data[feature] = 0, number + 1
        self.levels.data[number], self.last_seen.data[number] = feature, now
        return former != 0
