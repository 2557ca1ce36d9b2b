"""A tree, and the row that it is asked about."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t

from driftcl.boosted.trees._buffers import Masks
from driftcl.core._checks import check_count, checked_array
from driftcl.core._vectors import Indices, Table

if not cython.compiled:
    from driftcl.boosted.trees._bins import MISSING

    # A split's links: its children, its column, and the leaf that it divided. A child is another
    # split, or the complement (~) of a leaf's number.
    LEFT, RIGHT, COLUMN, DIVIDED = range(4)

MAX_LEAVES = 128  # a leaf's number fits a byte
ONE = cython.declare(cython.ulonglong, 1)


class Point:
    """A row's value in each column, and for a category or a gap, the bit of its bin."""

    def __init__(self, size: Py_ssize_t) -> None:
        self.size, self.values, self.bits = size, Table(size), Masks(size)

    def put(self, column: Py_ssize_t, value: float, is_category: cython.bint) -> cython.void:
        self.values.data[column] = value
        if value != value:
            self.bits.data[column] = ONE << MISSING
        elif is_category:
            self.bits.data[column] = ONE << cython.cast(Py_ssize_t, min(abs(value), MISSING - 1))
        else:
            self.bits.data[column] = 0


class Tree:
    """Split k divides a leaf in two: itself on the left, and leaf k + 1 on the right.

    A row goes right if its value is above the threshold, or its bit is in the mask. Thresholds are
    values and not bins, so a tree outlives the bins that it was grown on. Each leaf has a row of
    `values`, one for each output, and the weight of its rows in `weights`.
    """

    def __init__(self, n_leaves: Py_ssize_t, n_outputs: Py_ssize_t) -> None:
        self.n_splits, self.n_outputs = 0, n_outputs
        self.links, self.masks = Indices(4 * n_leaves), Masks(n_leaves)
        self.thresholds, self.weights = Table(n_leaves), Table(n_leaves)
        self.values = Table(n_leaves, n_outputs)
        self._links, self._masks = self.links.data, self.masks.data
        self._thresholds = self.thresholds.data

    def split(
        self, leaf: Py_ssize_t, column: Py_ssize_t, threshold: float, mask: cython.ulonglong
    ) -> cython.void:
        links, new = self._links, self.n_splits
        for k in range(new):
            for side in range(2):
                if links[4 * k + side] == ~leaf:
                    links[4 * k + side] = new
        links[4 * new + LEFT], links[4 * new + RIGHT] = ~leaf, ~(new + 1)
        links[4 * new + COLUMN], links[4 * new + DIVIDED] = column, leaf
        self._thresholds[new], self._masks[new] = threshold, mask
        self.n_splits += 1

    def root(self) -> Py_ssize_t:
        return 0 if self.n_splits else ~0

    def column(self, split: Py_ssize_t) -> Py_ssize_t:
        return self._links[4 * split + COLUMN]

    def divided(self, split: Py_ssize_t) -> Py_ssize_t:
        return self._links[4 * split + DIVIDED]

    def child(self, split: Py_ssize_t, goes_right: Py_ssize_t) -> Py_ssize_t:
        return self._links[4 * split + goes_right]

    def step(self, split: Py_ssize_t, point: Point) -> Py_ssize_t:
        """The child that a row goes to."""
        column = self.column(split)
        is_above: Py_ssize_t = point.values.data[column] > self._thresholds[split]
        is_listed: Py_ssize_t = (point.bits.data[column] & self._masks[split]) != 0
        return self.child(split, cython.cast(Py_ssize_t, is_above | is_listed))

    def get_state(self) -> list:
        n = self.n_splits
        splits = self.links.dump(4 * n).reshape(-1, 4)[:, COLUMN:].copy()
        questions = [self.thresholds.dump(n), self.masks.array[:n].copy()]
        return [splits, *questions, self.values.dump(n + 1), self.weights.dump(n + 1)]


def restored(state: Any, n_columns: Py_ssize_t, most_outputs: Py_ssize_t) -> Tree:
    """The tree with this state. Its links are made afresh, so they cannot lead astray."""
    splits, thresholds, masks, values, weights = state
    n = check_count(
        "a tree's size", len(checked_array(splits, (None, 2), np.int64)), 0, MAX_LEAVES - 1
    )
    n_outputs = checked_array(values, (n + 1, None)).shape[1]
    tree = Tree(n + 1, check_count("a tree's outputs", n_outputs, 1, most_outputs))
    checked_array(thresholds, (n, 1))
    checked_array(masks, (n, 1), np.uint64)
    if n and not (splits.min() >= 0 and splits[:, 0].max() < n_columns):
        raise ValueError("a stored tree asks about a column that does not exist")
    if (splits[:, 1] > np.arange(n)).any():
        raise ValueError("a stored tree divides a leaf that does not exist")
    for k, (column, leaf) in enumerate(splits.tolist()):
        tree.split(leaf, column, thresholds[k, 0], int(masks[k, 0]))
    tree.values.load(values, n + 1)
    tree.weights.load(weights, n + 1)
    return tree
