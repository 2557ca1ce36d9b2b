"""Grow a tree leaf by leaf, always taking the split that gains most."""

from __future__ import annotations

import math

import cython
from cython import Py_ssize_t

from driftcl.boosted.trees._buffers import Floats, Masks, Slots
from driftcl.boosted.trees._sample import Sample
from driftcl.boosted.trees._splitter import Split, Splitter
from driftcl.boosted.trees._store import Store
from driftcl.boosted.trees._tree import Tree
from driftcl.core._vectors import Indices, Table

if not cython.compiled:
    from driftcl.boosted.trees._bins import MISSING, N_BINS
    from driftcl.boosted.trees._histogram import build, subtract

INFINITY = cython.declare(cython.double, math.inf)
ONE = cython.declare(cython.ulonglong, 1)


class Grower:
    """A leaf needs the curvature of `least_rows` average rows. A split must gain `least_gain` times
    what noise would. After `grow`, split k has sent the bins in `sides[k]` right, for `gains[k]`.
    """

    def __init__(self, max_leaves: Py_ssize_t, least_rows: float, least_gain: float) -> None:
        self.max_leaves, self.least_rows, self.least_gain = max_leaves, least_rows, least_gain
        self.columns, self.n_columns = Indices(1), 0
        self.sides, self.gains = Masks(max_leaves), Table(max_leaves)
        self._splitter, self._leaves = Splitter(), [Split() for _ in range(max_leaves)]
        self._histograms, self._rows, self._spare = Floats(max_leaves), Slots(1), Slots(1)

    def grow(
        self, store: Store, sample: Sample, columns: Indices, n_columns: Py_ssize_t, ridge: float
    ) -> Tree:
        """A tree on the first `n_columns` of `columns`, whose leaves have no values yet."""
        self.columns, self.n_columns = columns, n_columns
        self._histograms.fit(self.max_leaves, 2 * N_BINS * n_columns)
        self._rows.fit(store.room, 1)
        self._spare.fit(store.room, 1)
        for i in range(sample.size):
            self._rows.data[i] = sample.rows.data[i]
        splitter = self._splitter
        splitter.ridge = ridge
        rows = self.least_rows - 0.01  # so that rounding does not decide at exactly that many
        splitter.least_curvature = rows * sample.curvature / max(sample.size, 1) + 1e-9

        tree, leaves = Tree(self.max_leaves, store.n_outputs), self._leaves
        leaf: Split = leaves[0]
        leaf.residual, leaf.curvature = sample.residual, sample.curvature
        leaf.histogram, leaf.start, leaf.stop = 0, 0, sample.size
        self._sum(store, sample, leaf)
        self._search(store, leaf)
        for new in range(1, self.max_leaves):
            best: Py_ssize_t = 0
            for k in range(1, new):
                if cython.cast(Split, leaves[k]).gain > cython.cast(Split, leaves[best]).gain:
                    best = k
            leaf = leaves[best]
            if leaf.column < 0:
                break
            self.sides.data[new - 1], self.gains.data[new - 1] = leaf.right, leaf.gain
            if leaf.last_left < 0:
                tree.split(best, leaf.column, INFINITY, leaf.right)
            else:
                threshold = store.bins.edges.row(leaf.column)[leaf.last_left]
                tree.split(best, leaf.column, threshold, leaf.right & (ONE << MISSING))
            if new + 1 < self.max_leaves:
                self._divide(store, sample, leaf, leaves[new], new)
        return tree

    def _sum(self, store: Store, sample: Sample, leaf: Split) -> cython.void:
        cells, rows = self._histograms.row(leaf.histogram), self._rows.row(leaf.start)
        build(
            cells,
            store.binned,
            self.columns,
            self.n_columns,
            sample.pairs,
            rows,
            leaf.stop - leaf.start,
        )

    def _search(self, store: Store, leaf: Split) -> cython.void:
        leaf.gain, leaf.column = self.least_gain, -1
        if leaf.curvature < 2.0 * self._splitter.least_curvature:
            return
        for position in range(self.n_columns):
            column = self.columns.data[position]
            if store.is_category.data[column]:
                self._splitter.try_levels(self._histograms, position, column, leaf)
            else:
                n_bins = store.bins.counts.data[column]
                self._splitter.try_numbers(self._histograms, position, column, n_bins, leaf)

    def _divide(
        self, store: Store, sample: Sample, left: Split, right: Split, histogram: Py_ssize_t
    ) -> cython.void:
        """Carry out the split of `left`. Only the smaller half's rows are summed."""
        middle = self._partition(store.binned.row(left.column), left)
        right.start, right.stop, left.stop = middle, left.stop, middle
        right.residual, left.residual = left.residual - left.left_residual, left.left_residual
        right.curvature, left.curvature = left.curvature - left.left_curvature, left.left_curvature
        whole = right.histogram = left.histogram
        smaller = left if left.stop - left.start < right.stop - right.start else right
        smaller.histogram = histogram
        self._sum(store, sample, smaller)
        subtract(self._histograms.row(whole), self._histograms.row(histogram), self.n_columns)
        self._search(store, left)
        self._search(store, right)

    def _partition(self, bins: cython.p_uchar, leaf: Split) -> Py_ssize_t:
        """Put the rows that go left first, and return where the others start."""
        rows, spare, right, middle = self._rows.data, self._spare.data, leaf.right, leaf.start
        n_right: Py_ssize_t = 0
        for i in range(leaf.start, leaf.stop):
            # Written to both sides and counted on one, since a branch would be a coin's toss.
            row = rows[i]
            goes_right: Py_ssize_t = right >> bins[row] & 1
            rows[middle] = spare[n_right] = row
            middle += 1 - goes_right
            n_right += goes_right
        for i in range(n_right):
            rows[middle + i] = spare[i]
        return middle
