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
# Rows without values lose detail when edges move. So they move only for this much more entropy.
cdef const double WORTHWHILE_ENTROPY = 1.05


cdef inline uint8_t* byte_row(Buffer buffer, Py_ssize_t index) noexcept nogil:
    return <uint8_t*>buffer.cells + index * buffer.width


cdef int move_lines(Buffer buffer, Py_ssize_t n_lines, Py_ssize_t width, Py_ssize_t kept) except -1:
    """Give a buffer this shape, and keep the first cells of each line."""
    moved, n_kept = np.zeros((n_lines, width), buffer.array.dtype), min(n_lines, buffer.capacity)
    moved[:n_kept, :kept] = buffer.array[:n_kept, :kept]
    return buffer._adopt(moved)


@cython.final
cdef class RowStore:
    """The rows that a forest is grown from. Which it holds, and where, is up to its owner.

    `values`, `binned` and `leaves` have a line for each column or tree, so that a pass over one is
    a pass over adjacent cells. A row's raw prediction is its `bases` plus its `sums` over the
    trees. A row whose weight is negative is held out. A column `varies` once it has held two
    values.

    Values take most of the memory, and serve only to place the bins' edges. So only the first
    `max_exact` rows keep theirs, which must be a fair sample. The others have just their bins.
    """

    cdef readonly Py_ssize_t size, room, max_exact, n_columns, n_outputs
    cdef readonly Bins bins
    cdef readonly Indices is_category, varies
    cdef readonly Table values, targets, weights, bases, sums, binned_at
    cdef readonly Buffer binned, leaves, new_leaves
    cdef public double rows

    def __init__(self, Py_ssize_t n_trees, Py_ssize_t max_exact=PY_SSIZE_T_MAX):
        self.room, self.n_outputs, self.max_exact = 1, 1, max_exact
        self.bins, self.is_category, self.varies = Bins(), Indices(), Indices()
        self.values, self.targets, self.weights = Table(), Table(), Table()
        self.bases, self.sums, self.binned_at = Table(), Table(), Table()
        self.binned, self.new_leaves = Buffer(1, 1, np.uint8), Buffer(1, 1, np.uint8)
        self.leaves = Buffer(n_trees, 1, np.uint8)

    cpdef int extend(self, Py_ssize_t size, Py_ssize_t most) except -1:
        """Hold this many rows, of at `most` so many. The new ones must be written at once."""
        if size > self.room:
            self._set_room((most if size > MAX_MOVED_ROWS else min(5 * size // 4, most)) + PADDING)
        self.size = size
        return 0

    cpdef Py_ssize_t n_exact(self) noexcept nogil:
        return min(self.size, self.max_exact)

    cdef int _set_room(self, Py_ssize_t room) except -1:
        cdef Buffer buffer
        self.room, n_lines = room, min(self.values.capacity, self.n_columns + SPARE_COLUMNS)
        width = min(room - PADDING, self.max_exact) + PADDING
        if width != self.values.width:
            move_lines(self.values, n_lines, width, self.n_exact())
        move_lines(self.binned, n_lines, room, self.size)
        move_lines(self.leaves, self.leaves.capacity, room, self.size)
        move_lines(self.new_leaves, 1, room, 0)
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
        fill(self.values.row(column), past, self.n_exact())
        memset(byte_row(self.binned, column), self.bins.find(column, past), self.size)
        return 0

    cpdef void forget(self, Py_ssize_t column, double level) noexcept:
        """Make a level missing in the stored rows, so that another can have its bin."""
        binned, found = byte_row(self.binned, column), self.bins.find(column, level)
        for row in range(self.size):
            if binned[row] == found:
                binned[row] = MISSING_BIN
                if row < self.max_exact:
                    self.values.row(column)[row] = NAN

    cpdef void put(
        self,
        Py_ssize_t place,
        TreeRow row,
        LeafOutputs found,
        Table base,
        double target,
        double weight,
    ) noexcept nogil:
        room, binned = self.room, byte_row(self.binned, 0)
        cdef Py_ssize_t other = 0 if place or self.size == 1 else 1
        for column in range(self.n_columns):
            value, values = row.cells[column].value, self.values.row(column)
            binned[column * room + place] = self.bins.find(column, value)
            if place < self.max_exact:
                values[place] = value
            if not self.varies.data[column]:
                held = values[other]
                self.varies.data[column] = value != held and (value == value or held == held)
        stored, leaves = byte_row(self.leaves, 0) + place, found.leaves.data
        for tree in range(self.leaves.capacity):
            stored[tree * room] = leaves[tree]
        copy(self.bases.row(place), base.data, self.n_outputs)
        copy(self.sums.row(place), found.total.data, self.n_outputs)
        self.targets.data[place], self.weights.data[place] = target, weight
        self.rows += 1.0

    cdef void copy_row(self, Py_ssize_t source, Py_ssize_t place) noexcept nogil:
        room, binned, leaves = self.room, byte_row(self.binned, 0), byte_row(self.leaves, 0)
        for column in range(self.n_columns if place < self.max_exact else 0):
            self.values.row(column)[place] = self.values.row(column)[source]
        for column in range(self.n_columns):
            binned[column * room + place] = binned[column * room + source]
        for tree in range(self.leaves.capacity):
            leaves[tree * room + place] = leaves[tree * room + source]
        copy(self.bases.row(place), self.bases.row(source), self.n_outputs)
        copy(self.sums.row(place), self.sums.row(source), self.n_outputs)
        self.targets.data[place] = self.targets.data[source]
        self.weights.data[place] = self.weights.data[source]

    def row(self, Py_ssize_t place):
        if not 0 <= place < self.n_exact():
            raise IndexError(f"the store has no values for row {place}")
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
            if self.size > self.max_exact:
                self._refit_from_sample(stalest, random)
            else:
                self.bins.fit(stalest, self.values.row(stalest), self.size, random)
                self.bin_column(stalest)
        return 0

    cpdef void bin_column(self, Py_ssize_t column) noexcept nogil:
        """The rows that have values."""
        edges, values = self.bins.edges.row(column), self.values.row(column)
        binned, n = byte_row(self.binned, column), self.n_exact()
        for i in range(n):
            binned[i] = find_bin(edges, values[i])

    cdef int _refit_from_sample(self, Py_ssize_t column, Random random) except -1:
        """The rows without values go where the mean of their old bin does."""
        cdef double[N_BINS] old_edges, old_counts, new_counts, means
        cdef uint8_t[N_BINS] new_bins
        edges, values = self.bins.edges.row(column), self.values.row(column)
        binned, n_bins = byte_row(self.binned, column), self.bins.counts.data[column]
        copy(old_edges, edges, N_BINS)
        self.bins.fit(column, values, self.max_exact, random)
        for b in range(<Py_ssize_t>N_BINS):
            old_counts[b], new_counts[b], means[b] = 0.0, 0.0, 0.0
        for i in range(self.max_exact):
            old_counts[binned[i]] += 1.0
            new_counts[find_bin(edges, values[i])] += 1.0
            means[binned[i]] += values[i]
        if not entropy(new_counts) > WORTHWHILE_ENTROPY * entropy(old_counts):
            copy(edges, old_edges, N_BINS)
            self.bins.counts.data[column] = n_bins
            return 0
        for b in range(<Py_ssize_t>MISSING_BIN):
            typical = means[b] / old_counts[b] if old_counts[b] else old_edges[b]
            new_bins[b] = find_bin(edges, typical)
        new_bins[<int>MISSING_BIN] = MISSING_BIN
        for i in range(self.max_exact, self.size):
            binned[i] = new_bins[binned[i]]
        self.bin_column(column)
        return 0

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


cdef double entropy(const double* counts) noexcept nogil:
    """Of the bins that are not for missing values."""
    total = weighted = 0.0
    for b in range(<Py_ssize_t>MISSING_BIN):
        total += counts[b]
        weighted += counts[b] * log(counts[b] or 1.0)
    return log(total) - weighted / total if total else 0.0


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
