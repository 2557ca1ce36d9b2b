"""Share out a forest's answer among the columns.

Each step down a tree changes the mean value of the rows below, and that change is credited to the
column that was asked about (Saabas 2014). The shares add up to the answer exactly.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

if cython.compiled:
    from cython.cimports.driftcl.boosted.trees._tree import Point, Tree
    from cython.cimports.driftcl.core._vectors import Table
else:
    from driftcl.boosted.trees._tree import Point, Tree
    from driftcl.core._vectors import Table


def attributed(trees: list, points: list, n_columns: Py_ssize_t, n_outputs: Py_ssize_t) -> Any:
    """An array of [point, share, output]. Share 0 is the mean answer, and then come the columns."""
    shares: Table = Table(len(points) * (1 + n_columns), n_outputs)
    tree: Tree
    point: Point
    for tree in trees:
        means: Table = _means(tree)
        first: Py_ssize_t = 0
        for point in points:
            node: Py_ssize_t = tree.root()
            above = means.row(_line(tree, node))
            for o in range(tree.n_outputs):
                shares.row(first)[o] += above[o]
            while node >= 0:
                share = shares.row(first + 1 + tree.column(node))
                node = tree.step(node, point)
                below = means.row(_line(tree, node))
                for o in range(tree.n_outputs):
                    share[o] += below[o] - above[o]
                above = below
            first += 1 + n_columns
    return shares.array.reshape(-1, 1 + n_columns, n_outputs)


@cython.cfunc
def _line(tree: Tree, node: Py_ssize_t) -> Py_ssize_t:
    return node if node >= 0 else tree.n_splits + ~node


@cython.cfunc
def _means(tree: Tree) -> Table:
    """The weighted mean of the values under each split, and then the leaves' own."""
    n = tree.n_splits
    means: Table = Table(2 * n + 1, tree.n_outputs)
    weights: Table = Table(2 * n + 1)
    means.array[n:] = tree.values.array[: n + 1]
    weights.array[n:] = tree.weights.array[: n + 1] + 1e-12
    for split in range(n - 1, -1, -1):  # a split's children come after it
        left, right = _line(tree, tree.child(split, 0)), _line(tree, tree.child(split, 1))
        weights.data[split] = weights.data[left] + weights.data[right]
        share = weights.data[right] / weights.data[split]
        for o in range(tree.n_outputs):
            means.row(split)[o] = (1.0 - share) * means.row(left)[o] + share * means.row(right)[o]
    return means
