@cython.final
cdef class TreeGrower:
    """Grows a tree leaf by leaf, always taking the split that gains most.

    After `grow`, node k has sent `right_bins[k]` right, for `gains[k]`.
    """

    cdef readonly Table gains
    cdef uint64_t[MAX_LEAVES] right_bins
    cdef Py_ssize_t _max_leaves
    cdef double _min_samples_leaf, _min_gain
    cdef SplitParams _params
    cdef RowStore _store
    cdef RowSampler _sample
    cdef ColumnSampler _columns
    cdef Buffer _histograms, _rows

    def __init__(self, params, RowStore store, RowSampler sample, ColumnSampler columns):
        self._store, self._sample, self._columns = store, sample, columns
        self._max_leaves = min(params.max_leaves, MAX_LEAVES)
        self._min_gain = params.min_gain_to_split
        self._min_samples_leaf, self.gains = params.min_samples_leaf, Table(self._max_leaves)
        self._histograms = Buffer(self._max_leaves, 1, np.float32)
        self._rows = Buffer(2, 1, np.int32)  # the second line is scratch space

    cpdef Tree grow(self, double l2):
        """A tree on the rows and the columns drawn last. Its leaves have no values yet."""
        cdef Leaf[MAX_LEAVES] leaves
        cdef Leaf* best
        cdef RowSampler sample = self._sample
        cdef Tree tree = Tree(self._max_leaves, self._store.n_outputs)
        self._histograms.widen(2 * N_BINS * self._columns.size)
        self._rows.widen(self._store.room)
        memcpy(self._rows.cells, sample.rows.cells, sample.size * sizeof(int32_t))
        min_rows = self._min_samples_leaf - 0.01  # so that rounding does not decide at a tie
        self._params = SplitParams(l2, min_rows * sample.hessian / max(sample.size, 1) + 1e-9)
        leaves[0].start, leaves[0].stop = 0, sample.size
        leaves[0].residual, leaves[0].hessian = sample.residual, sample.hessian
        self._sum_rows(leaves, 0)
        self._find_split(leaves)
        for new in range(1, self._max_leaves):
            best = leaves
            for k in range(1, new):
                best = &leaves[k] if leaves[k].gain > best.gain else best
            if best.column < 0:
                break
            self.right_bins[new - 1], self.gains.data[new - 1] = best.right_bins, best.gain
            threshold, mask = INFINITY, best.right_bins
            if best.last_left_bin >= 0:
                threshold = self._store.bins.edges.row(best.column)[best.last_left_bin]
                mask &= MISSING_BIT
            tree.split(best - leaves, best.column, threshold, mask)
            if new + 1 < self._max_leaves:
                self._divide(best, &leaves[new], new)
        return tree

    cdef void _sum_rows(self, Leaf* leaf, Py_ssize_t line) noexcept nogil:
        """Build a leaf's histogram in this line of the table."""
        leaf.histogram = <float*>self._histograms.cells + line * self._histograms.width
        rows, pairs = <int32_t*>self._rows.cells + leaf.start, <float*>self._sample.pairs.cells
        n = leaf.stop - leaf.start
        build_histogram(leaf.histogram, self._store.binned, self._columns, pairs, rows, n)

    cdef void _find_split(self, Leaf* leaf) noexcept nogil:
        leaf.gain, leaf.column = self._min_gain, -1
        if leaf.hessian < 2.0 * self._params.min_hessian:
            return
        for position in range(self._columns.size):
            column = self._columns.columns.data[position]
            cells = leaf.histogram + 2 * N_BINS * position
            if self._store.is_category.data[column]:
                cost = DOUBTFUL_LEVEL_COST if self._columns.doubtful.data[column] else LEVEL_COST
                try_levels(leaf, cells, column, cost, self._params)
            else:
                try_thresholds(
                    leaf, cells, column, self._store.bins.counts.data[column], self._params
                )

    cdef void _divide(self, Leaf* left, Leaf* right, Py_ssize_t line) noexcept nogil:
        """Carry out the split of `left`. Only the smaller half's rows are summed."""
        middle = self._partition(left)
        right.start, right.stop, left.stop = middle, left.stop, middle
        right.residual, left.residual = left.residual - left.left_residual, left.left_residual
        right.hessian, left.hessian = left.hessian - left.left_hessian, left.left_hessian
        whole = right.histogram = left.histogram
        smaller = left if left.stop - left.start < right.stop - right.start else right
        self._sum_rows(smaller, line)
        subtract_histogram(whole, smaller.histogram, self._columns.size)
        self._find_split(left)
        self._find_split(right)

    cdef Py_ssize_t _partition(self, Leaf* leaf) noexcept nogil:
        """Put the rows that go left first, and return where the others start."""
        cdef Py_ssize_t goes_right, n_right = 0, middle = leaf.start
        bins, right_bins = byte_row(self._store.binned, leaf.column), leaf.right_bins
        rows = <int32_t*>self._rows.cells
        others = rows + self._rows.width
        for i in range(leaf.start, leaf.stop):
            # Written to both sides and counted on one, since a branch could not be predicted.
            row = rows[i]
            goes_right = right_bins >> bins[row] & 1
            rows[middle] = others[n_right] = row
            middle += 1 - goes_right
            n_right += goes_right
        memcpy(rows + middle, others, n_right * sizeof(int32_t))
        return middle
