"""Small stores and trees, and a naive way to ask a tree."""

import numpy as np

from driftcl.boosted.trees._ring import Votes
from driftcl.boosted.trees._store import Store
from driftcl.boosted.trees._tree import Point
from driftcl.core._vectors import Random, Table


def table(cells):
    cells = np.asarray(cells, float).reshape(len(cells), -1)
    made = Table(*cells.shape)
    made.array[:] = cells
    return made


def point(row, categories=()):
    made = Point(len(row))
    for column, value in enumerate(row):
        made.put(column, value, column in categories)
    return made


def fill(store, X, y, categories=(), weights=None, bases=None):
    """Put these rows in an empty store, whose trees have not yet been grown, and cut its bins."""
    for column in range(X.shape[1]):
        store.open(column, column in categories, 0.0)
    votes = Votes(store.n_trees, store.n_outputs)
    for i, row in enumerate(X):
        store.extend(i + 1, len(X))
        base = table(np.zeros(store.n_outputs) if bases is None else np.atleast_1d(bases[i]))
        store.put(
            i, point(row, categories), votes, base, y[i], 1 if weights is None else weights[i]
        )
    for _ in range(X.shape[1]):
        store.renew_bins(Random(0))
    return store


def stored(X, y, n_classes=0, **options):
    store = Store(1)
    if n_classes:
        store.widen(n_classes - 1, len(X))
    return fill(store, X, y, **options)


def awkward(rng, n):
    """A number, a number with gaps, a count, and a category with gaps."""
    X = np.c_[rng.normal(size=(n, 2)), rng.poisson(2, n), rng.integers(6, size=n)]
    X[rng.random(n) < 0.2, 1] = X[rng.random(n) < 0.1, 3] = np.nan
    return X


def naive_leaves(tree, X, categories=()):
    """Carry out the splits one after another, as the saved state lists them."""
    splits, thresholds, masks, *_ = tree.get_state()
    leaves = np.zeros(len(X), int)
    for k, (column, leaf) in enumerate(splits):
        listed = [b for b in range(64) if int(masks[k, 0]) >> b & 1]
        values = X[:, column]
        right = (
            np.isin(np.minimum(values, 62), listed)
            if column in categories
            else values > thresholds[k]
        )
        leaves[(leaves == leaf) & np.where(np.isnan(values), 63 in listed, right)] = k + 1
    return leaves


def naive_total(trees, X, categories=(), n_outputs=1):
    total = np.zeros((len(X), n_outputs))
    for tree in trees:
        total[:, : tree.n_outputs] += tree.values.array[naive_leaves(tree, X, categories)]
    return total
