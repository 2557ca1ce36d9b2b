"""What a forest gets wrong in its stored rows, and the leaf values that would mend it."""

from __future__ import annotations

import cython
from cython import Py_ssize_t

from driftcl.adaptive.families._family import Family
from driftcl.boosted.trees._buffers import Slots
from driftcl.boosted.trees._store import Store
from driftcl.boosted.trees._tree import Tree
from driftcl.core._vectors import Random, Table

if not cython.compiled:
    from driftcl.core._pointers import at
    from driftcl.core._vectors import fill

# In log-odds. Where a forest is sure and wrong, Newton's step would fly off.
LONGEST_STEP = cython.declare(cython.double, 3.0)
# With many classes a tree is shaped by one question but answers all, so it needs a longer stride.
MANY_CLASS_STRIDE = cython.declare(cython.double, 1.4)


class Residuals:
    """`n_scores` is 1 for a quantity, and else the number of classes.

    The tables have a line for each of `rows`. `weights` average one, and include `class_weights`.
    `pairs` are the residual and the curvature that splits are chosen by, with `ridge`. For many
    classes they are those of one question: is the label among the classes whose `signs` are 1? That
    set is drawn for each tree, so a search costs no more than it does for two classes.
    """

    def __init__(self, n_scores: Py_ssize_t, ridge: float) -> None:
        self.size, self.n_scores, self.rows = 0, n_scores, Slots(1)
        # Rows become curvature at even odds: p(1 − p), for one half or for one class.
        self.ridge = ridge if n_scores == 1 else 0.25 * ridge
        self._class_ridge = ridge * (n_scores - 1.0) / (n_scores * n_scores)
        self.weights, self.pairs = Table(1), Table(1, 2)
        self.class_weights, self.signs = Table(n_scores), Table(n_scores)
        self.class_weights.array[:] = 1.0
        self._chances, self._sums = Table(1, n_scores), Table(1, 2 * n_scores)
        self._margins, self._ridges = Table(n_scores), Table(n_scores)

    def take(self, store: Store, start: Py_ssize_t, size: Py_ssize_t) -> cython.void:
        """Take a run of rows, which may go round the end of the store."""
        if size > self.weights.capacity:
            self.weights.reserve(size)
            self.pairs.reserve(self.weights.capacity)
            self.rows.fit(self.weights.capacity, 1)
        self.size, rows, weights, total = size, self.rows.data, self.weights.data, 1e-300
        n_stored, stored = store.size, store.weights.data
        for i in range(size):
            row = start + i if start + i < n_stored else start + i - n_stored
            rows[i], weights[i] = row, max(stored[row], 0.0)
            total += weights[i]
        scale = size / (total if self.n_scores == 1 else self._weigh_classes(store, total))
        for i in range(size):
            weights[i] *= scale

    def _weigh_classes(self, store: Store, plain_total: float) -> float:
        """Put the classes' weights into the rows', and return their new total."""
        rows, weights, targets = self.rows.data, self.weights.data, store.targets.data
        factors, ridges, total = self.class_weights.data, self._ridges.data, 1e-300
        for i in range(self.size):
            weights[i] *= factors[cython.cast(Py_ssize_t, targets[rows[i]])]
            total += weights[i]
        # A rare class is kept beyond its share, so its light rows tell more than they weigh.
        for c in range(self.n_scores):
            ridges[c] = self._class_ridge * min(factors[c] * plain_total / total, 1.0)
        if self.n_scores == 2:
            self.ridge = min(ridges[0], ridges[1])
        return total

    def judge(
        self,
        store: Store,
        place: Py_ssize_t,
        old: Tree,
        times: float,
        family: Family,
        random: Random,
    ) -> cython.void:
        """Fill the pairs, for the forest less so many times the old tree at this place."""
        if self.n_scores > 2:
            self._choose_signs(random)
            self._chances.reserve(self.size)
            self._judge_classes(store, store.leaves.row(place), old, times, family)
            return
        rows, weights, pairs = self.rows.data, self.weights.data, self.pairs.data
        targets, bases, sums = store.targets.data, store.bases.data, store.sums.data
        leaves, values = store.leaves.row(place), old.values.data
        margin, means, is_quantity = self._margins.data, self._chances.data, family.is_quantity
        for i in range(self.size):
            row = rows[i]
            mean = bases[row] + sums[row] - times * values[leaves[row]]
            curvature = 1.0
            if not is_quantity:
                margin[0] = mean
                family.answer(margin, means)
                mean, curvature = means[1], means[0] * means[1]
            pairs[2 * i] = weights[i] * (targets[row] - mean)
            pairs[2 * i + 1] = weights[i] * curvature

    def _choose_signs(self, random: Random) -> cython.void:
        signs, n = self.signs.data, self.n_scores
        chosen = random.below(n)
        other = (chosen + 1 + random.below(n - 1)) % n
        for c in range(n):
            signs[c] = random.below(2)
        signs[chosen], signs[other] = 1.0, 0.0

    def _judge_classes(
        self, store: Store, leaves: cython.p_uchar, old: Tree, times: float, family: Family
    ) -> cython.void:
        n, margins, signs = store.n_outputs, self._margins.data, self.signs.data
        rows, weights, pairs = self.rows.data, self.weights.data, self.pairs.data
        targets, bases, sums = store.targets.data, store.bases.data, store.sums.data
        n_old, values = old.n_outputs, old.values.data
        for i in range(self.size):
            row: Py_ssize_t = rows[i]
            for o in range(n):
                margins[o] = bases[row * n + o] + sums[row * n + o]
            for o in range(n_old):
                margins[o] -= times * values[leaves[row] * n_old + o]
            chances, chance = at(self._chances.data, i * (n + 1)), 0.0
            family.answer(margins, chances)
            for c in range(n + 1):
                chance += signs[c] * chances[c]
            happened = signs[cython.cast(Py_ssize_t, targets[row])]
            pairs[2 * i] = weights[i] * (happened - chance)
            pairs[2 * i + 1] = weights[i] * max(chance * (1.0 - chance), 0.0)

    def fill_leaves(self, store: Store, tree: Tree, rate: float) -> cython.void:
        """Give each leaf of the tree just assigned `rate` times Newton's step for its rows."""
        n, n_leaves = self.n_scores, tree.n_splits + 1
        self._sums.reserve(n_leaves)
        fill(self._sums.data, 0.0, 2 * n * n_leaves)
        if n > 2:
            self._sum_classes(store, tree)
        else:
            self._sum_pairs(store, tree)
        for leaf in range(n_leaves):
            cells, values, mean = self._sums.row(leaf), tree.values.row(leaf), 0.0
            if n == 1:
                values[0] = rate * cells[0] / (cells[1] + self.ridge)
            elif n == 2:  # the margin is half the log-odds of class 1
                values[0] = rate * 0.5 * _step(cells[0], cells[2] + self.ridge)
            else:
                for c in range(n):
                    cells[c] = _step(cells[c], cells[n + c] + self._ridges.data[c])
                    mean += cells[c] / n
                # Scores sum to zero, and the classes' steps overlap (Friedman 2001, algorithm 6).
                stride = MANY_CLASS_STRIDE * rate * (n - 1.0) / n
                for c in range(1, n):
                    values[c - 1] = stride * (cells[c] - mean)

    def _sum_pairs(self, store: Store, tree: Tree) -> cython.void:
        sums, rows, pairs, n = self._sums.data, self.rows.data, self.pairs.data, self.n_scores
        leaves, weights, totals = store.assigned.data, self.weights.data, tree.weights.data
        for i in range(self.size):
            leaf: Py_ssize_t = leaves[rows[i]]
            sums[2 * n * leaf] += pairs[2 * i]
            sums[2 * n * leaf + n] += pairs[2 * i + 1]
            totals[leaf] += weights[i]

    def _sum_classes(self, store: Store, tree: Tree) -> cython.void:
        """Sum each class's residuals, and then each one's curvatures."""
        sums, rows, n = self._sums.data, self.rows.data, self.n_scores
        leaves, targets = store.assigned.data, store.targets.data
        for i in range(self.size):
            leaf: Py_ssize_t = leaves[rows[i]]
            cells, chances = at(sums, 2 * n * leaf), at(self._chances.data, n * i)
            weight = self.weights.data[i]
            tree.weights.data[leaf] += weight
            cells[cython.cast(Py_ssize_t, targets[rows[i]])] += weight
            for c in range(n):
                cells[c] -= weight * chances[c]
                cells[n + c] += weight * chances[c] * (1.0 - chances[c])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _step(residual: float, curvature: float) -> float:
    return min(max(residual / curvature, -LONGEST_STEP), LONGEST_STEP)
