cdef const Py_ssize_t REFRESHED_ROWS = 512  # for each tree, so all rows twice for 64 trees
# One row in so many is held out. A small store gives up more, or too few would judge its trees.
cdef const Py_ssize_t MIN_HOLDOUT_PERIOD = 4
cdef const Py_ssize_t MAX_HOLDOUT_PERIOD = 16
cdef const Py_ssize_t HOLDOUT_ROWS = 256
cdef const Py_ssize_t TREES_PER_REVIEW = 4


cdef class SampleForest(RollingForest):
    """A forest on a sample of all rows. They are in a random order, so any run is a fair sample."""

    cdef readonly RowReservoir reservoir

    def __init__(self, params, Py_ssize_t max_rows, bint is_regression, Random random):
        RollingForest.__init__(self, params, max_rows, is_regression, random)
        self.reservoir = RowReservoir(self.store, self.gradients.n_scores, random)

    cpdef int add_classes(self, Py_ssize_t n_classes) except -1:
        RollingForest.add_classes(self, n_classes)
        return self.reservoir.recount(n_classes)

    cdef int update(
        self, TreeRow row, FeatureVector x, LeafOutputs found, Table base, WeightedTarget y
    ) except -1:
        place = self._find_place(y)
        if place >= 0:
            self._put(place, row, found, base, y)
        if not self._is_due():
            return 0
        self.reservoir.weigh(self.gradients.class_weights)
        return self.replace_oldest()

    cdef Py_ssize_t _find_place(self, WeightedTarget y) except -2:
        """Where a new row goes in the store, or −1. A row that was there moves to the end."""
        cdef Py_ssize_t label = <Py_ssize_t>y.value if self.reservoir.n_classes > 1 else 0
        last = self.store.size
        if last >= self.capacity:
            return self.reservoir.offer(label, self.rows_each)
        self.reservoir.add(label)
        self.store.extend(last + 1, self.capacity)
        place = self._random.below(last + 1)
        self.store.copy_row(place, last)
        return place


@cython.final
cdef class ReservoirForest(SampleForest):
    """The forest that does not forget: it corrects the linear weights, which keep moving."""

    cdef readonly StoredFeatures features
    cdef readonly HoldoutShrinkage shrinkage
    cdef readonly LinearTails tails
    cdef public Py_ssize_t last_reviewed  # the column whose tails were
    cdef Table _weights
    cdef Indices _feature_of
    cdef Py_ssize_t _holdout_period

    def __init__(
        self, params, Py_ssize_t max_rows, bint is_regression, Random random, Table linear_weights
    ):
        SampleForest.__init__(self, params, max_rows, is_regression, random)
        self._weights, self._feature_of = linear_weights, Indices()
        self.shrinkage, self.tails = HoldoutShrinkage(), LinearTails()
        self.features = StoredFeatures(linear_weights, self.tails)
        self._holdout_period = max(self.capacity // HOLDOUT_ROWS, MIN_HOLDOUT_PERIOD)
        self._holdout_period = min(self._holdout_period, MAX_HOLDOUT_PERIOD)

    cpdef int open_column(
        self, Py_ssize_t column, bint is_category, double past, Py_ssize_t feature
    ) except -1:
        self._feature_of.reserve(column + 1)
        self._feature_of.data[column] = feature
        return RollingForest.open_column(self, column, is_category, past, feature)

    cpdef int add_classes(self, Py_ssize_t n_classes) except -1:
        SampleForest.add_classes(self, n_classes)
        return self.shrinkage.offsets.scores.reserve(n_classes)

    cdef void predict(
        self, TreeRow row, FeatureVector x, bint delayed, LeafOutputs out
    ) noexcept nogil:
        self.ensemble.predict(row, delayed, out)
        self.shrinkage.apply(out.total.data, self.store.n_outputs, out.correction.data)
        self.tails.correct(x, self._weights, out.correction.data)

    cdef int update(
        self, TreeRow row, FeatureVector x, LeafOutputs found, Table base, WeightedTarget y
    ) except -1:
        """`found` is of the latest trees. Without `x`, the row keeps its `base` for good."""
        last, place = self.store.size, self._find_place(y)
        if self.store.size > last:
            self.features.reserve(self.store.room, 1)
            self.features.copy_row(place, last)
        if place >= 0:
            sign = 1.0 if self._random.below(self._holdout_period) else -1.0
            self.store.put(place, row, found, base, y.value, sign * y.absolute_weight)
            self.features.put(place, x)
            if self.tails.is_active:
                self.features.refresh_row(self.store, place)
        if not self._is_due():
            return 0
        self.features.refresh(self.store, min(REFRESHED_ROWS, self.store.size))
        self.reservoir.weigh(self.gradients.class_weights)
        self.replace_oldest()
        if self.ensemble.oldest % TREES_PER_REVIEW == 0:
            self.shrinkage.review(self.store, self.gradients.class_weights)
        elif self.ensemble.oldest % TREES_PER_REVIEW == 2 and x is not None:
            self._review_tails()
        return 0

    cdef int _review_tails(self) except -1:
        """Review the next column of numbers."""
        for _ in range(self.store.n_columns):
            self.last_reviewed = (self.last_reviewed + 1) % self.store.n_columns
            feature = self._feature_of.data[self.last_reviewed]
            if feature:
                values = self.store.values.row(self.last_reviewed)
                sides = self.tails.place_knots(feature, values, self.store.size)
                for side in range(2):
                    if sides >> side & 1:
                        self._fit_tail(feature, values, side)
                break
        return 0

    cdef int _fit_tail(self, Py_ssize_t feature, const double* values, bint is_high) except -1:
        cdef RowStore store = self.store
        cdef TailSums sums = TailSums(0.0, 0.0, 0.0, 0.0, 0.0)
        cdef Derivatives found
        tail, slope = self.tails.of(feature) + is_high, self._weights.row(feature)
        n = store.n_outputs
        cdef Table raw = Table(n), p = Table(n + 1)
        n_rows = total_weight = squared_error = 0.0
        for row in range(store.size):
            if not is_in_tail(values[row], tail.knot, is_high):
                continue
            self.features.refresh_row(store, row)
            copy(raw.data, store.bases.row(row), n)
            add_scaled(raw.data, store.sums.row(row), 1.0, n)
            target, weight = store.targets.data[row], fabs(store.weights.data[row])
            if self.reservoir.n_classes == 1:
                squared_error += (target - raw.data[0]) ** 2
                found = Derivatives(slope[0] * (target - raw.data[0]), slope[0] * slope[0])
            else:
                weight *= self.gradients.class_weights.data[<Py_ssize_t>target]
                class_probabilities(raw.data, n, p.data)
                found = class_derivatives(slope, p.data, n, <Py_ssize_t>target)
            n_rows, total_weight = n_rows + 1.0, total_weight + weight
            if self.features.sizes.data[row]:
                excess, hessian = values[row] - tail.knot, weight * max(found.hessian, 0.0)
                sums.gradient += weight * found.gradient
                sums.gradient_e += weight * found.gradient * excess
                sums.hessian += hessian
                sums.hessian_e += hessian * excess
                sums.hessian_ee += hessian * excess * excess
        # Weights average one, and for regression the noise variance is the tail's own.
        scale = n_rows / total_weight
        if self.reservoir.n_classes == 1:
            scale *= n_rows / squared_error
        self.tails.step(
            tail,
            TailSums(
                scale * sums.gradient, scale * sums.gradient_e,
                scale * sums.hessian, scale * sums.hessian_e, scale * sums.hessian_ee,
            ),
        )
        return 0
