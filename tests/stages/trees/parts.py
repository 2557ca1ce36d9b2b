"""Small stores and forests, and a naive way to walk a tree."""

import numpy as np

from driftcl._native.rows import Random
from driftcl._native.trees import MISSING_BIN, LeafOutputs, RowStore
from driftcl.boosted._params import ForestParams
from tests.stages.parts import table

PARAMS = ForestParams(
    max_rows=10_000,
    n_trees=6,
    max_leaves=8,
    min_samples_leaf=5,
    min_gain_to_split=1,
    l2_regularization=2,
    learning_rate=0.3,
    inherited=0.5,
    feature_fraction=1.0,
    period=8,
    ramp=8,
)


def tree_rows(X, categories=()):
    """Only a store can make a `TreeRow` from Python."""
    X, store = np.asarray(X, float), RowStore(1)
    for column in range(X.shape[1]):
        store.open_column(column, column in categories, 0.0)
    store.extend(len(X), len(X))
    store.values.array[: X.shape[1], : len(X)] = X.T
    return list(map(store.row, range(len(X))))


def fill(store, X, y, categories=(), weights=None, bases=None):
    """Put these rows in an empty store, whose trees have not yet been grown, and fit its bins."""
    for column in range(X.shape[1]):
        store.open_column(column, column in categories, 0.0)
    leaves = LeafOutputs(store.leaves.capacity, store.n_outputs)
    base = table(np.zeros(store.n_outputs))
    for i, row in enumerate(tree_rows(X, categories)):
        store.extend(i + 1, len(X))
        base.flat[:] = 0 if bases is None else bases[i]
        store.put(i, row, leaves, base, y[i], 1 if weights is None else weights[i])
    for _ in range(X.shape[1]):
        store.refit_bins(Random(0))
    return store


def stored(X, y, n_classes=0, **options):
    store = RowStore(1)
    if n_classes:
        store.add_outputs(n_classes - 1, len(X))
    return fill(store, X, y, **options)


def mixed_columns(rng, n):
    """A number, a number with missing values, a count, and a category with missing values."""
    X = np.c_[rng.normal(size=(n, 2)), rng.poisson(2, n), rng.integers(6, size=n)]
    X[rng.random(n) < 0.2, 1] = X[rng.random(n) < 0.1, 3] = np.nan
    return X


def nodes_of(tree):
    return tree.node_buffer.array[: tree.n_nodes, 0]


def naive_leaves(tree, X, categories=()):
    """Carry out the splits one after another."""
    leaves = np.zeros(len(X), int)
    for k, node in enumerate(nodes_of(tree)):
        listed = [b for b in range(64) if int(node["mask"]) >> b & 1]
        values = X[:, node["column"]]
        if node["column"] in categories:
            right = np.isin(np.minimum(values, MISSING_BIN - 1), listed)
        else:
            right = values > node["threshold"]
        right = np.where(np.isnan(values), MISSING_BIN in listed, right)
        leaves[(leaves == node["leaf"]) & right] = k + 1
    return leaves


def naive_total(trees, X, categories=(), n_outputs=1):
    total = np.zeros((len(X), n_outputs))
    for tree in trees:
        total[:, : tree.values.width] += tree.values.array[naive_leaves(tree, X, categories)]
    return total
