cpdef enum:
    MAX_STORED_ENTRIES = 160  # non-zero values in a row


@cython.final
cdef class StoredFeatures:
    """The stored rows as the linear model reads them: `sizes[row]` of `indices` and `values`.

    The trees correct the linear model, which moves. So its predictions for the stored rows are made
    again, a few rows at a time. A row that is too wide has size 0, and keeps the one that it had.
    """

    cdef readonly Indices sizes
    cdef readonly Buffer indices
    cdef readonly Table values
    cdef public Py_ssize_t last_refreshed
    cdef Table _weights
    cdef LinearTails _tails

    def __init__(self, Table weights, LinearTails tails):
        self._weights, self._tails = weights, tails
        self.sizes, self.indices, self.values = Indices(), Buffer(1, 1, np.int32), Table()

    cpdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t width) except -1:
        if n_rows > self.values.capacity or width > self.values.width:
            self.values.widen(width)
            self.values.reserve(n_rows)
            self.indices.widen(width)
            self.indices.reserve(self.values.capacity)
            self.sizes.reserve(self.values.capacity)
        return 0

    cdef inline int32_t* _indices_of(self, Py_ssize_t row) noexcept nogil:
        return <int32_t*>self.indices.cells + row * self.indices.width

    cpdef int put(self, Py_ssize_t row, FeatureVector x) except -1:
        cdef Py_ssize_t n = 0
        self.sizes.data[row] = 0
        for i in range(0 if x is None else x.size):
            n += x.values.data[i] != 0
        if not 0 < n <= MAX_STORED_ENTRIES:
            return 0
        self.reserve(1, n)
        indices, values, n = self._indices_of(row), self.values.row(row), 0
        for i in range(x.size):
            feature, value, k = x.indices.data[i], x.values.data[i], n
            if value != 0:
                while k and indices[k - 1] > feature:  # sorted, so the order of keys cannot matter
                    indices[k], values[k], k = indices[k - 1], values[k - 1], k - 1
                indices[k], values[k], n = feature, value, n + 1
        self.sizes.data[row] = n
        return 0

    cdef void copy_row(self, Py_ssize_t source, Py_ssize_t row) noexcept nogil:
        self.sizes.data[row] = self.sizes.data[source]
        for i in range(self.sizes.data[row]):
            self._indices_of(row)[i] = self._indices_of(source)[i]
            self.values.row(row)[i] = self.values.row(source)[i]

    def overwrite(self, feature, value):
        """Give a feature this value in every row that has it."""
        self.values.array[self.indices.array == feature] = value

    cdef void refresh(self, RowStore store, Py_ssize_t n) noexcept nogil:
        """Predict the next n rows again, going round the store."""
        for _ in range(n):
            self.last_refreshed += 1
            if self.last_refreshed >= store.size:
                self.last_refreshed = 0
            self.refresh_row(store, self.last_refreshed)

    cdef void refresh_row(self, RowStore store, Py_ssize_t row) noexcept nogil:
        cdef double[MAX_STORED_ENTRIES] flattened
        indices, values, size = self._indices_of(row), self.values.row(row), self.sizes.data[row]
        weights, n_outputs, raw = self._weights.data, self._weights.width, store.bases.row(row)
        if size == 0:
            return
        if self._tails.is_active:
            for i in range(size):
                flattened[i] = values[i] - self._tails.taken_back(indices[i], values[i])
            values = flattened
        if n_outputs == 1:
            total = 0.0
            for i in range(size):
                total += values[i] * weights[indices[i]]
            raw[0] = total
            return
        fill(raw, 0.0, n_outputs)
        for i in range(size):
            add_scaled(raw, self._weights.row(indices[i]), values[i], n_outputs)
