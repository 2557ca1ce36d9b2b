@cython.final
cdef class RowSampler:
    """Draws the `rows` that one tree's splits are chosen on.

    A row that the forest already gets right says little, so it is seldom drawn, and then stands for
    many (Ibragimov and Gusev 2019, Minimal Variance Sampling in Stochastic Gradient Boosting).

    `pairs` of residual and Hessian are in the order of the store, and `residual` and `hessian` are
    their sums. The residuals are scaled so that a split of pure noise gains about one, and so that
    any unit of the target fits single precision.
    """

    cdef readonly Py_ssize_t size
    cdef readonly double residual, hessian
    cdef readonly Buffer rows, pairs
    cdef Table _probabilities

    def __init__(self):
        self.rows, self.pairs = Buffer(1, 1, np.int32), Buffer(1, 2, np.float32)
        self._probabilities = Table()

    cpdef int draw(
        self, Gradients gradients, Py_ssize_t wanted, Py_ssize_t room, Random random
    ) except -1:
        """Draw at most `wanted` rows from a store with `room` for so many."""
        cdef Py_ssize_t i, size = 0
        self.rows.reserve(room)
        self.pairs.reserve(room)
        self._probabilities.reserve(gradients.size)
        self._set_probabilities(gradients, wanted)
        source, p = gradients.pairs.data, self._probabilities.data
        rows, pairs = <int32_t*>self.rows.cells, <float*>self.pairs.cells
        # Systematic sampling: a row is drawn whenever the probabilities so far pass a whole number.
        reached = random.below(1024) / 1024.0
        for i in range(gradients.size):
            reached += p[i]
            rows[size] = i
            size = <Py_ssize_t>reached
        square = residual = hessian = 0.0
        for k in range(size):
            i, weight = rows[k], 1.0 / p[rows[k]]
            square += weight * source[2 * i] * weight * source[2 * i]
            residual += weight * source[2 * i]
            hessian += weight * source[2 * i + 1]
        scale = sqrt(hessian / square) if square > 1e-280 else 0.0
        for k in range(size):
            i, weight = rows[k], 1.0 / p[rows[k]]
            rows[k] = gradients.rows.data[i]
            pairs[2 * rows[k]] = scale * weight * source[2 * i]
            pairs[2 * rows[k] + 1] = weight * source[2 * i + 1]
        self.size, self.residual, self.hessian = size, scale * residual, hessian
        return 0

    cdef void _set_probabilities(self, Gradients gradients, Py_ssize_t wanted) noexcept nogil:
        """In proportion to each row's residual and its Hessian, up to one."""
        n, source, p = gradients.size, gradients.pairs.data, self._probabilities.data
        if n <= wanted:
            fill(p, 1.0, n)
            return
        sizes = hessian = 1e-280
        for i in range(n):
            sizes += fabs(source[2 * i])
            hessian += source[2 * i + 1]
        by_size, by_hessian = 0.5 * wanted / sizes, 0.5 * wanted / hessian
        for i in range(n):
            share = by_size * fabs(source[2 * i]) + by_hessian * source[2 * i + 1]
            p[i] = share if (share >= 0) & (share < 1) else 1.0  # never NaN: sums become indices


cdef const Py_ssize_t MAX_TREE_COLUMNS = 24  # so that a tree costs no more in wide rows
cdef const double GAIN_WINDOW = 8.0  # trees that saw the column


@cython.final
cdef class ColumnSampler:
    """Draws the `columns` that a tree sees. Among many, those with recent `gains` are likelier.

    A category is `doubtful` while its levels have shown no effect.
    """

    cdef readonly Table gains, doubtful
    cdef readonly Indices columns
    cdef readonly Py_ssize_t size
    cdef Table _keys

    def __init__(self):
        self.gains, self.columns, self._keys = Table(), Indices(), Table()
        self.doubtful = Table()

    cpdef int open_column(self, Py_ssize_t column) except -1:
        self.gains.reserve(column + 1)
        self.doubtful.reserve(column + 1)
        self.gains.data[column] = self.doubtful.data[column] = 0.0
        self.columns.reserve(column + 1)
        return self._keys.reserve(column + 1)

    cpdef void draw(self, RowStore store, double fraction, Random random) noexcept nogil:
        """Draw a fraction of the columns that vary."""
        cdef Py_ssize_t n = 0
        columns, keys, gains, total = self.columns.data, self._keys.data, self.gains.data, 1e-9
        for column in range(store.n_columns):
            if store.varies.data[column]:
                columns[n], total, n = column, total + gains[column], n + 1
        for i in range(n):
            # The smallest of exponential draws, each at its own rate (Efraimidis and Spirakis).
            rate = 1.0 + n * gains[columns[i]] / total if n > MAX_TREE_COLUMNS else 1.0
            keys[i] = -log((random.below(1 << 30) + 0.5) / (1 << 30)) / rate
        self.size = min(<Py_ssize_t>(fraction * n + 0.999), MAX_TREE_COLUMNS)
        for position in range(self.size):
            best = position
            for i in range(position + 1, n):
                best = i if keys[i] < keys[best] else best
            columns[position], columns[best] = columns[best], columns[position]
            keys[best] = keys[position]

    cpdef void update(self, Tree tree, Table node_gains) noexcept nogil:
        """Take in a tree that was grown on the columns drawn last."""
        gains = self.gains.data
        for position in range(self.size):
            gains[self.columns.data[position]] *= 1.0 - 1.0 / GAIN_WINDOW
        for k in range(tree.n_nodes):
            gains[tree.nodes[k].column] += node_gains.data[k] / GAIN_WINDOW
