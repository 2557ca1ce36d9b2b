# A column is binned afresh once this share of the rows is new, or this many if that is more, but
# at the latest after a half. It is done a few columns at a time.
cdef const double STALE_SHARE = 0.125
cdef const double STALE_ROWS = 256.0
cdef const Py_ssize_t CELLS_BINNED_AT_ONCE = 2048
cdef const Py_ssize_t MIN_COLUMNS_BINNED = 2
# Rows of a table that are a power of two apart would compete for the same lines of the cache.
cdef const Py_ssize_t PADDING = 64
cdef const Py_ssize_t SPARE_COLUMNS = 2
# Moving more rows than this would make a call pause, so a store then takes all its room.
cdef const Py_ssize_t MAX_MOVED_ROWS = 16_384


cdef inline uint8_t* byte_row(Buffer buffer, Py_ssize_t index) noexcept nogil:
    return <uint8_t*>buffer.cells + index * buffer.width


@cython.final
cdef class RowStore:
    """The rows that a forest is grown from. Which it holds, and where, is up to its owner.

    `values`, `binned` and `leaves` have a line for each column or tree, so that a pass over one is
    a pass over adjacent cells. A row's raw prediction is its `bases` plus its `sums` over the
    trees. A row whose weight is negative is held out. A column `varies` once it has held two
    values.
    """

    cdef readonly Py_ssize_t size, room, n_columns, n_outputs
    cdef readonly Bins bins
    cdef readonly Indices is_category, varies
    cdef readonly Table values, targets, weights, bases, sums, binned_at
    cdef readonly Buffer binned, leaves, new_leaves
    cdef public double rows
    cdef object _next_values

    def __init__(self, Py_ssize_t n_trees):
        self.room = self.n_outputs = 1
        self.bins, self.is_category, self.varies = Bins(), Indices(), Indices()
        self.values, self.targets, self.weights = Table(), Table(), Table()
        self.bases, self.sums, self.binned_at = Table(), Table(), Table()
        self.binned, self.new_leaves = Buffer(1, 1, np.uint8), Buffer(1, 1, np.uint8)
        self.leaves = Buffer(n_trees, 1, np.uint8)

    cpdef int extend(self, Py_ssize_t size, Py_ssize_t most) except -1:
        """Hold this many rows, of at `most` so many. The new ones must be written at once."""
        if size > self.room:
            self._set_room((most if size > MAX_MOVED_ROWS else min(5 * size // 4, most)) + PADDING)
        elif MAX_MOVED_ROWS <= self.room < most and size + self.values.capacity >= self.room:
            self._prepare_line(self.room - size, most + PADDING)
        self.size = size
        return 0

    cdef int _prepare_line(self, Py_ssize_t line, Py_ssize_t room) except -1:
        """Memory is cleared when it is first written, which is slow for all lines at once."""
        if self._next_values is None:
            self._next_values = np.zeros((self._lines(self.values), room))
        self._next_values[line : line + 1] = 0.0
        return 0

    cdef Py_ssize_t _lines(self, Buffer buffer) noexcept:
        if buffer is self.values or buffer is self.binned:
            return min(buffer.capacity, self.n_columns + SPARE_COLUMNS)
        return buffer.capacity

    cdef int _set_room(self, Py_ssize_t room) except -1:
        cdef Buffer buffer
        self.room = room
        for buffer in [self.values, self.binned, self.leaves, self.new_leaves]:
            moved, self._next_values = self._next_values, None
            if moved is None or moved.shape != (self._lines(buffer), room):
                moved = np.zeros((self._lines(buffer), room), buffer.array.dtype)
            moved[:, : self.size] = buffer.array[: len(moved), : self.size]
            buffer._adopt(moved)
        for buffer in [self.targets, self.weights, self.bases, self.sums]:
            moved = np.zeros((room, buffer.width))
            moved[: self.size] = buffer.array[: self.size]
            buffer._adopt(moved)
        return 0

    cpdef int add_outputs(self, Py_ssize_t n_outputs, Py_ssize_t most) except -1:
        """Make room for more classes, and drop the rows past the first `most`."""
        self.size, self.n_outputs = min(self.size, most), n_outputs
        if self.room > most + PADDING:
            self._set_room(most + PADDING)
        self.bases.widen(n_outputs)
        return self.sums.widen(n_outputs)

    cpdef int open_column(self, Py_ssize_t column, bint is_category, double past) except -1:
        cdef Buffer buffer
        self.n_columns = max(self.n_columns, column + 1)
        for buffer in [self.values, self.binned, self.is_category, self.varies, self.binned_at]:
            buffer.reserve(self.n_columns)
        self.is_category.data[column], self.varies.data[column] = is_category, False
        self.binned_at.data[column] = -INFINITY
        self.bins.open_column(column, is_category)
        fill(self.values.row(column), past, self.size)
        memset(byte_row(self.binned, column), self.bins.find(column, past), self.size)
        return 0

    cpdef void forget(self, Py_ssize_t column, double level) noexcept:
        """Make a level missing in the stored rows, so that another can have its bin."""
        for row in range(self.size):
            if self.values.row(column)[row] == level:
                self.values.row(column)[row], byte_row(self.binned, column)[row] = NAN, MISSING_BIN

    cpdef void put(
        self,
        Py_ssize_t place,
        TreeRow row,
        LeafOutputs latest,
        Table base,
        double target,
        double weight,
    ) noexcept nogil:
        room, values, binned = self.room, self.values.data, byte_row(self.binned, 0)
        cdef Py_ssize_t other = 0 if place or self.size == 1 else 1
        for column in range(self.n_columns):
            value = values[column * room + place] = row.cells[column].value
            binned[column * room + place] = self.bins.find(column, value)
            if not self.varies.data[column]:
                held = values[column * room + other]
                self.varies.data[column] = value != held and (value == value or held == held)
        stored, found = byte_row(self.leaves, 0) + place, latest.leaves.data
        for tree in range(self.leaves.capacity):
            stored[tree * room] = found[tree]
        copy(self.bases.row(place), base.data, self.n_outputs)
        copy(self.sums.row(place), latest.total.data, self.n_outputs)
        self.targets.data[place], self.weights.data[place] = target, weight
        self.rows += 1.0

    cdef void copy_row(self, Py_ssize_t source, Py_ssize_t place) noexcept nogil:
        room, values = self.room, self.values.data
        binned, leaves = byte_row(self.binned, 0), byte_row(self.leaves, 0)
        for column in range(self.n_columns):
            values[column * room + place] = values[column * room + source]
            binned[column * room + place] = binned[column * room + source]
        for tree in range(self.leaves.capacity):
            leaves[tree * room + place] = leaves[tree * room + source]
        copy(self.bases.row(place), self.bases.row(source), self.n_outputs)
        copy(self.sums.row(place), self.sums.row(source), self.n_outputs)
        self.targets.data[place] = self.targets.data[source]
        self.weights.data[place] = self.weights.data[source]

    def row(self, Py_ssize_t place):
        cdef TreeRow row = TreeRow(self.n_columns)
        for column in range(self.n_columns):
            row.put(column, self.values.row(column)[place], self.is_category.data[column])
        return row

    cpdef int refit_bins(self, Random random) except -1:
        """Bin the stalest columns of numbers afresh."""
        cdef bint is_number
        cdef Py_ssize_t stalest
        binned_at = self.binned_at.data
        patience = min(max(STALE_SHARE * self.size, STALE_ROWS), 0.5 * self.size)
        for _ in range(max(MIN_COLUMNS_BINNED, CELLS_BINNED_AT_ONCE // self.size)):
            stalest, oldest = -1, self.rows - patience
            for column in range(self.n_columns):
                is_number = self.varies.data[column] and not self.is_category.data[column]
                if is_number and binned_at[column] < oldest:
                    stalest, oldest = column, binned_at[column]
            if stalest < 0:
                break
            binned_at[stalest] = self.rows
            self.bins.fit(stalest, self.values.row(stalest), self.size, random)
            self.bin_column(stalest)
        return 0

    cpdef void bin_column(self, Py_ssize_t column) noexcept nogil:
        edges, values = self.bins.edges.row(column), self.values.row(column)
        binned, n = byte_row(self.binned, column), self.size
        for i in range(n):
            binned[i] = find_bin(edges, values[i])

    cdef void find_leaves(self, Tree tree, const uint64_t* right_bins) noexcept nogil:
        """Fill `new_leaves` for a new tree, whose node k sends `right_bins[k]` right."""
        cdef Py_ssize_t first
        leaves = byte_row(self.new_leaves, 0)
        memset(leaves, 0, self.size)
        for k in range(tree.n_nodes):
            node, first = tree.nodes + k, 0
            binned = byte_row(self.binned, node.column)
            for b in range(N_BINS + 1):
                if b == N_BINS or not right_bins[k] >> b & 1:
                    if first < b:
                        move_run(leaves, binned, self.size, node.leaf, k + 1, first, b - 1 - first)
                    first = b + 1

    cdef void replace_tree(self, Py_ssize_t place, Tree old, Tree new) noexcept nogil:
        """Put the tree of `new_leaves` in the old one's place."""
        was, now, sums = byte_row(self.leaves, place), byte_row(self.new_leaves, 0), self.sums.data
        n, n_old, gone, come = self.n_outputs, old.values.width, old.values.data, new.values.data
        if n == 1:
            for row in range(self.size):
                sums[row] += come[now[row]] - gone[was[row]]
        else:
            for row in range(self.size):
                first, first_old = now[row] * n, was[row] * n_old
                for o in range(n_old):
                    sums[row * n + o] += come[first + o] - gone[first_old + o]
                for o in range(n_old, n):
                    sums[row * n + o] += come[first + o]
        memcpy(was, now, self.size)


cdef simd_void move_run(
    uint8_t* leaves,
    const uint8_t* binned,
    Py_ssize_t n,
    uint8_t old,
    uint8_t new,
    uint8_t first,
    uint8_t span,
) noexcept nogil:
    """Move a leaf's rows whose bins lie in a run. Bytes throughout, for many rows a cycle."""
    cdef uint8_t leaf, offset
    for i in range(n):
        leaf, offset = leaves[i], binned[i] - first
        leaves[i] = new if (leaf == old) & (offset <= span) else leaf
