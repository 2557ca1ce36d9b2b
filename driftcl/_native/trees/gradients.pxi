# In log-odds. Where a forest is sure and wrong, Newton's step would overshoot.
cdef const double MAX_LEAF_STEP = 3.0
# With many classes a tree is shaped by one question but answers all, so it needs a longer step.
cdef const double MULTICLASS_STEP = 1.4


@cython.final
cdef class Gradients:
    """What a forest gets wrong in a run of its stored `rows`, and leaf values to mend it.

    `n_scores` is 1 for regression, and else the number of classes. The rows' `weights` average one,
    and include the `class_weights`. `pairs` are the residual and the Hessian that splits are chosen
    by, with `l2`. For many classes they are those of one question: is the label among the classes
    that are `chosen`? That set is drawn for each tree, so a search costs no more than for two.
    """

    cdef readonly Py_ssize_t size, n_scores
    cdef readonly double l2
    cdef readonly Indices rows
    cdef readonly Table weights, pairs, class_weights, chosen
    cdef double _class_l2
    cdef Table _class_l2s, _probabilities, _raw, _sums

    def __init__(self, Py_ssize_t n_scores, double l2):
        self.n_scores = n_scores
        # The penalty is in rows, which become a Hessian at even odds: for one half, or one class.
        self.l2 = l2 if n_scores == 1 else 0.25 * l2
        self._class_l2 = l2 * (n_scores - 1.0) / (n_scores * n_scores)
        self.rows, self.weights, self.pairs = Indices(), Table(), Table(1, 2)
        self.class_weights, self.chosen = Table(n_scores), Table(n_scores)
        self._class_l2s, self._raw = Table(n_scores), Table(n_scores)
        self._probabilities, self._sums = Table(1, n_scores), Table(1, 2 * n_scores)
        fill(self.class_weights.data, 1.0, n_scores)

    cpdef int select(self, RowStore store, Py_ssize_t start, Py_ssize_t size) except -1:
        """Take a run of rows, which may go round the end of the store."""
        self.size = size
        self.rows.reserve(size)
        self.weights.reserve(size)
        self.pairs.reserve(size)
        rows, weights, stored, total = self.rows.data, self.weights.data, store.weights.data, 1e-300
        n_first = min(size, store.size - start)
        for i in range(n_first):
            rows[i], weights[i] = start + i, max(stored[start + i], 0.0)
            total += weights[i]
        for i in range(n_first, size):
            rows[i], weights[i] = i - n_first, max(stored[i - n_first], 0.0)
            total += weights[i]
        scale = size / (total if self.n_scores == 1 else self._weigh_classes(store, total))
        for i in range(size):
            weights[i] *= scale
        return 0

    cdef double _weigh_classes(self, RowStore store, double plain_total) noexcept:
        """Put the classes' weights into the rows', and return their new total."""
        rows, weights, targets = self.rows.data, self.weights.data, store.targets.data
        factors, l2s, total = self.class_weights.data, self._class_l2s.data, 1e-300
        for i in range(self.size):
            weights[i] *= factors[<Py_ssize_t>targets[rows[i]]]
            total += weights[i]
        # A rare class is stored beyond its share, so its light rows tell more than they weigh.
        for c in range(self.n_scores):
            l2s[c] = self._class_l2 * min(factors[c] * plain_total / total, 1.0)
        if self.n_scores == 2:
            self.l2 = min(l2s[0], l2s[1])
        return total

    cpdef int compute(
        self, RowStore store, Py_ssize_t place, Tree old, double times, Random random
    ) except -1:
        """Fill the pairs, for the forest less so many times the old tree at this place."""
        cdef double raw
        cdef double[2] p
        rows, weights, pairs = self.rows.data, self.weights.data, self.pairs.data
        targets, bases, sums = store.targets.data, store.bases.data, store.sums.data
        leaves, values = byte_row(store.leaves, place), old.values.data
        if self.n_scores > 2:
            self._choose_classes(random)
            self._probabilities.reserve(self.size)
            self._compute_multiclass(store, leaves, old, times)
            return 0
        for i in range(self.size):
            row = rows[i]
            raw, hessian = bases[row] + sums[row] - times * values[leaves[row]], 1.0
            if self.n_scores == 2:
                class_probabilities(&raw, 1, p)
                raw, hessian = p[1], p[0] * p[1]
            pairs[2 * i], pairs[2 * i + 1] = weights[i] * (targets[row] - raw), weights[i] * hessian
        return 0

    cdef void _choose_classes(self, Random random) noexcept:
        n = self.n_scores
        inside = random.below(n)
        outside = (inside + 1 + random.below(n - 1)) % n
        for c in range(n):
            self.chosen.data[c] = random.below(2)
        self.chosen.data[inside], self.chosen.data[outside] = 1.0, 0.0

    cdef void _compute_multiclass(
        self, RowStore store, const uint8_t* leaves, Tree old, double times
    ) noexcept nogil:
        n, raw, chosen, pairs = store.n_outputs, self._raw.data, self.chosen.data, self.pairs.data
        for i in range(self.size):
            row, p, p_chosen = self.rows.data[i], self._probabilities.row(i), 0.0
            bases, sums = store.bases.row(row), store.sums.row(row)
            for o in range(n):
                raw[o] = bases[o] + sums[o]
            add_scaled(raw, old.values.row(leaves[row]), -times, old.values.width)
            class_probabilities(raw, n, p)
            for c in range(n + 1):
                p_chosen += chosen[c] * p[c]
            happened = chosen[<Py_ssize_t>store.targets.data[row]]
            pairs[2 * i] = self.weights.data[i] * (happened - p_chosen)
            pairs[2 * i + 1] = self.weights.data[i] * max(p_chosen * (1.0 - p_chosen), 0.0)

    cpdef int fill_leaves(self, RowStore store, Tree tree, double learning_rate) except -1:
        """Give each leaf of the store's new tree a share of Newton's step for its rows."""
        n, n_leaves = self.n_scores, tree.n_nodes + 1
        self._sums.reserve(n_leaves)
        fill(self._sums.data, 0.0, 2 * n * n_leaves)
        if n > 2:
            self._sum_classes(store, tree)
        else:
            self._sum_pairs(store, tree)
        for leaf in range(n_leaves):
            sums, values, mean = self._sums.row(leaf), tree.values.row(leaf), 0.0
            if n == 1:
                values[0] = learning_rate * sums[0] / (sums[1] + self.l2)
            elif n == 2:  # the output is half the log-odds of class 1
                values[0] = learning_rate * 0.5 * newton_step(sums[0], sums[2] + self.l2)
            else:
                for c in range(n):
                    sums[c] = newton_step(sums[c], sums[n + c] + self._class_l2s.data[c])
                    mean += sums[c] / n
                # Scores sum to zero, and the classes' steps overlap (Friedman 2001, algorithm 6).
                rate = MULTICLASS_STEP * learning_rate * (n - 1.0) / n
                for c in range(1, n):
                    values[c - 1] = rate * (sums[c] - mean)
        return 0

    cdef void _sum_pairs(self, RowStore store, Tree tree) noexcept nogil:
        sums, rows, pairs, n = self._sums.data, self.rows.data, self.pairs.data, self.n_scores
        leaves, weights = byte_row(store.new_leaves, 0), self.weights.data
        totals = tree.weights.data
        for i in range(self.size):
            leaf = <Py_ssize_t>leaves[rows[i]]
            sums[2 * n * leaf] += pairs[2 * i]
            sums[2 * n * leaf + n] += pairs[2 * i + 1]
            totals[leaf] += weights[i]

    cdef void _sum_classes(self, RowStore store, Tree tree) noexcept nogil:
        """Sum each class's residuals, and then each one's Hessians."""
        leaves, n, totals = byte_row(store.new_leaves, 0), self.n_scores, tree.weights.data
        for i in range(self.size):
            row, weight, p = self.rows.data[i], self.weights.data[i], self._probabilities.row(i)
            sums = self._sums.row(leaves[row])
            totals[leaves[row]] += weight
            sums[<Py_ssize_t>store.targets.data[row]] += weight
            for c in range(n):
                sums[c] -= weight * p[c]
                sums[n + c] += weight * p[c] * (1.0 - p[c])


cdef inline double newton_step(double residual, double hessian) noexcept nogil:
    return clip(residual / hessian, -MAX_LEAF_STEP, MAX_LEAF_STEP)
