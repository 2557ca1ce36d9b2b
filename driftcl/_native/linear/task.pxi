cdef const Py_ssize_t UNSEEN_ROW = 1
cdef const Py_ssize_t FIRST_TASK_ROW = 2
cdef const Py_ssize_t TASK_OVERHEAD = 400  # its Python objects, in cells of eight bytes


@cython.final
cdef class TaskFeatures:
    """The features that a task has seen: `indices` has the feature in each row of its tables.

    Row 0 is the intercept's. Row 1 stays zero, and stands for every feature not yet seen. It is a
    hash table of its own because a dict would cost more than all the arithmetic on the rows.
    """

    cdef readonly Indices indices
    cdef public Py_ssize_t size
    cdef Indices _cells

    def __init__(self):
        untrack(self)
        self.size, self.indices, self._cells = FIRST_TASK_ROW, Indices(16), Indices(32)

    cdef inline Py_ssize_t _cell_of(self, Py_ssize_t feature) noexcept nogil:
        cells, mask = self._cells.data, self._cells.capacity - 1
        cdef Py_ssize_t cell = (feature * 2654435761ULL >> 12) & mask  # 2³² over the golden ratio
        while cells[cell] and self.indices.data[cells[cell]] != feature:
            cell = (cell + 1) & mask
        return cell

    cpdef Py_ssize_t find(self, Py_ssize_t feature) noexcept nogil:
        return self._cells.data[self._cell_of(feature)] or UNSEEN_ROW

    cdef inline bint find_all(self, FeatureVector x, Py_ssize_t* rows) noexcept nogil:
        """Write the row of each entry. Return whether it has seen them all."""
        cdef bint has_all
        features, known, last = x.indices.data, self.indices.data, self.size - 1
        rows[0], has_all, n = 0, True, x.size
        for i in range(1, n):
            if i < last and known[i + 1] == features[i]:  # as in its first row
                rows[i] = i + 1
            else:
                rows[i] = self.find(features[i])
                has_all = has_all and rows[i] != UNSEEN_ROW
        return has_all

    cpdef Py_ssize_t add(self, Py_ssize_t feature) except -1:
        row = self.size
        self.size += 1
        self.indices.reserve(self.size)
        self.indices.data[row] = feature
        if 2 * self.size > self._cells.capacity:
            self.rehash()
        self._cells.data[self._cell_of(feature)] = row
        return row

    cpdef int rehash(self) except -1:
        cdef Py_ssize_t n_cells = 32
        while n_cells < 4 * self.size:
            n_cells *= 2
        self._cells = Indices(n_cells)
        for row in range(FIRST_TASK_ROW, self.size):
            self._cells.data[self._cell_of(self.indices.data[row])] = row
        return 0


cdef struct VisitCounts:
    double rows
    double rows_of_visit  # since another task last had a row


# How a task's local model and its pooled prediction have done.
cdef struct LocalScores:
    double rows
    double first_target
    double local_error  # recent mean squares
    double pooled_error
    double compared_rows  # on which both were scored, counted for less if late
    double stream_noise  # the noise variance of the shared weights, at the task's last row


VISIT_FIELDS = list(<dict>VisitCounts(0, 0))
LOCAL_SCORE_FIELDS = list(<dict>LocalScores(0, 0, 0, 0, 0, 0))


@cython.final
cdef class TaskState:
    """All that is kept for one task. Tasks are numbered from 1, in the order of their arrival.

    `anchors` and `visits` belong to `TaskAnchors`, `pooled` to `PartialPooling`, and `boosted` to
    the boosted model's. `local`, `local_scores` and `outlier_filter` belong to `LocalModel`, which
    only regression has. `outlier_rows` counts the task's latest rows with a clipped value. It
    has a `history` once a row has had a time. The two `id_` sums belong to `IdModel`.
    """

    cdef public double number, outlier_rows, id_products, id_squares
    cdef double id_hash  # kept to save time, and zero until its next row is learnt
    cdef readonly TaskFeatures features
    cdef readonly Moments moments
    cdef readonly DelayedTable anchors, visits, local_scores
    cdef readonly TrackerState pooled, boosted, local
    cdef readonly TargetOutlierFilter outlier_filter
    cdef public object monitor
    cdef public LabelHistory history
    cdef readonly Py_ssize_t n_cells

    def __init__(self, TrackerBank pooled, TrackerBank local, bint is_boosted):
        untrack(self)
        self.features, self.moments = TaskFeatures(), Moments()
        self.anchors = DelayedTable(FIRST_TASK_ROW, 2 * pooled.n_outputs)
        self.visits = DelayedTable(1, sizeof(VisitCounts) // sizeof(double))
        self.pooled = TrackerState(pooled)
        if is_boosted:
            self.boosted = TrackerState(pooled)
        if local is not None:
            self.local, self.outlier_filter = TrackerState(local), TargetOutlierFilter()
            self.local_scores = DelayedTable(1, sizeof(LocalScores) // sizeof(double))

    cpdef int resize(self, TrackerBank pooled) except -1:
        """Make room for its features, and for the classes."""
        n_rows = self.features.size
        self.anchors.widen(2 * pooled.n_outputs)
        self.anchors.reserve(n_rows)
        self.pooled.resize(pooled, n_rows)
        if self.boosted is not None:
            self.boosted.resize(pooled, n_rows)
        if self.local is not None:
            self.local.slopes.reserve(n_rows)
        return 0

    cdef Py_ssize_t count_cells(self) noexcept nogil:
        n_rows = self.features.size
        cells = TASK_OVERHEAD + 5 * n_rows + 4 * self.moments.size + self.anchors.n_cells(n_rows)
        cells += self.pooled.n_cells(n_rows)
        cells += 0 if self.boosted is None else self.boosted.n_cells(n_rows)
        return cells if self.local is None else cells + self.local.slopes.n_cells(n_rows)

    cdef void clear(self, Py_ssize_t row) noexcept:
        self.anchors.clear(row)
        self.pooled.slopes.clear(row)
        if self.boosted is not None:
            self.boosted.slopes.clear(row)
        if self.local is not None:
            self.local.slopes.clear(row)

    cdef void shrink(self, Py_ssize_t row, double factor, double pivot, double* shared) noexcept:
        """Shrink a feature's slopes, and draw its anchors towards the `shared` weights."""
        anchors, n_outputs = self.anchors.row(row), self.anchors.width // 2
        for o in range(n_outputs):
            anchors[2 * o] -= shared[o]
        self.anchors.shrink(row, factor, pivot)
        for o in range(n_outputs):
            anchors[2 * o] += shared[o]
        self.pooled.slopes.shrink(row, factor, pivot)
        if self.boosted is not None:
            self.boosted.slopes.shrink(row, factor, pivot)
        if self.local is not None:
            self.local.slopes.shrink(row, factor, pivot)
