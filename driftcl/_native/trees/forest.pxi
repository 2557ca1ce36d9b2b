cdef Py_ssize_t MIN_ROWS = WARM_UP_ROWS + 1  # those are learnt twice, in one call
cdef const double MIN_PERIOD = 4.0
# The rows times the classes that leaf values are found from, which bounds the time for a tree.
cdef const Py_ssize_t MAX_GRADIENTS = 131_072
# A stored row has two numbers for each class. So the rows halve each time this many classes double.
cdef const Py_ssize_t MANY_CLASSES = 32
cdef const Py_ssize_t MIN_STORED_ROWS = 384


cdef class Forest:
    """Trees that correct a base prediction, as the boosted model sees them.

    Its owner may set a `slowdown`, by which the rows between two trees are multiplied. If it
    passes on only a sample of the rows, it says how many `rows_each` one stands for.
    """

    cdef void predict(
        self, TreeRow row, FeatureVector x, bint delayed, LeafOutputs out
    ) noexcept nogil:
        """Fill `out`. `x` is the same row as the linear model reads it, where that matters."""

    cdef int snapshot(self, double epoch) except -1:
        raise NotImplementedError

    cdef int update(
        self, TreeRow row, FeatureVector x, LeafOutputs found, Table base, WeightedTarget y
    ) except -1:
        """Learn to correct `base`, given a prediction of the row, which may be overwritten."""
        raise NotImplementedError


cdef class RollingForest(Forest):
    """Every few rows, its oldest tree is grown again in the light of all the others.

    So the forest is always whole, and no call waits for more than one of its trees. Subclasses
    choose the rows in the `store`, up to its `capacity`.
    """

    cdef readonly object params
    cdef readonly TreeEnsemble ensemble
    cdef readonly RowStore store
    cdef readonly Gradients gradients
    cdef readonly ColumnSampler sampler
    cdef readonly Py_ssize_t capacity
    cdef public Py_ssize_t rows_waited
    cdef Py_ssize_t _max_rows
    cdef double _period, _ramp
    cdef Random _random
    cdef RowSampler _sample
    cdef TreeGrower _grower

    def __init__(self, params, Py_ssize_t max_rows, bint is_regression, Random random):
        self.params, self._random, self.rows_each = params, random, 1
        self._period, self._ramp, self.slowdown = params.period, params.ramp, 1.0
        self.capacity = self._max_rows = min(params.max_rows, max_rows)
        self.ensemble = TreeEnsemble(params.n_trees)
        self.store = RowStore(params.n_trees, params.max_exact_rows)
        self.gradients = Gradients(1 if is_regression else 2, params.l2_regularization)
        self.sampler, self._sample = ColumnSampler(), RowSampler()
        self._grower = TreeGrower(params, self.store, self._sample, self.sampler)

    def new_output(self):
        return LeafOutputs(self.params.n_trees, self.store.n_outputs)

    cpdef int open_column(
        self, Py_ssize_t column, bint is_category, double past, Py_ssize_t feature
    ) except -1:
        """Start a column, or start it afresh, with the value `past` in the rows that are stored.

        A column of plain numbers comes with its `feature` in the linear model, and the others with
        0.
        """
        self.sampler.open_column(column)
        return self.store.open_column(column, is_category, past)

    cpdef int add_classes(self, Py_ssize_t n_classes) except -1:
        cdef Py_ssize_t rows = self._max_rows, limit = MANY_CLASSES
        while limit < n_classes:
            rows, limit = rows // 2, 2 * limit
        self.capacity = max(rows, min(self._max_rows, MIN_STORED_ROWS))
        self.gradients = Gradients(n_classes, self.params.l2_regularization)
        return self.store.add_outputs(n_classes - 1, self.capacity)

    cdef void predict(
        self, TreeRow row, FeatureVector x, bint delayed, LeafOutputs out
    ) noexcept nogil:
        self.ensemble.predict(row, delayed, out)
        copy(out.correction.data, out.total.data, self.store.n_outputs)

    cdef int snapshot(self, double epoch) except -1:
        return self.ensemble.snapshot(epoch)

    cdef inline void _put(
        self, Py_ssize_t place, TreeRow row, LeafOutputs found, Table base, WeightedTarget y
    ) noexcept nogil:
        """A stored row needs its leaves in the trees as they are now."""
        found.is_same_row = True
        self.ensemble.latest.predict(row, found)
        self.store.put(place, row, found, base, y.value, y.absolute_weight)

    cdef inline bint _is_due(self) noexcept:
        """Count a row, and say whether it is time for a tree."""
        self.rows_waited += 1
        period = clip(self.store.size / self._ramp, MIN_PERIOD, self._period) * self.slowdown
        return self.rows_waited >= period and self.store.size >= MIN_ROWS

    cpdef int replace_oldest(self) except -1:
        cdef RowStore store = self.store
        cdef Random random = self._random
        cdef Py_ssize_t place = self.ensemble.oldest
        cdef Tree old = self.ensemble.latest.trees[place]
        cdef double learning_rate = self.params.learning_rate, inherited = self.params.inherited
        self.rows_waited = 0
        store.refit_bins(random)
        size = min(store.size, MAX_GRADIENTS // self.gradients.n_scores)
        self.gradients.select(store, random.below(store.size) if size < store.size else 0, size)
        self.gradients.compute(store, place, old, inherited / learning_rate, random)
        self._sample.draw(self.gradients, self.params.split_rows, store.room, random)
        self.sampler.draw(store, self.params.feature_fraction, random)
        cdef Tree tree = self._grower.grow(self.gradients.l2)
        store.find_leaves(tree, self._grower.right_bins)
        self.gradients.fill_leaves(store, tree, learning_rate)
        store.replace_tree(place, old, tree)
        self.sampler.update(tree, self._grower.gains)
        return self.ensemble.replace_oldest(tree)


@cython.final
cdef class WindowForest(RollingForest):
    """A forest of the latest rows. Once the store is full, `oldest_row` is the next to go."""

    cdef public Py_ssize_t oldest_row

    cpdef int add_classes(self, Py_ssize_t n_classes) except -1:
        RollingForest.add_classes(self, n_classes)
        self.oldest_row %= self.capacity
        return 0

    cdef int update(
        self, TreeRow row, FeatureVector x, LeafOutputs found, Table base, WeightedTarget y
    ) except -1:
        place = self.store.size
        if place < self.capacity:
            self.store.extend(place + 1, self.capacity)
        else:
            place, self.oldest_row = self.oldest_row, (self.oldest_row + 1) % self.capacity
        self._put(place, row, found, base, y)
        return self.replace_oldest() if self._is_due() else 0
