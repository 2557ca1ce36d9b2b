"""How much each feature moves the shared prediction."""

from __future__ import annotations

import collections
from collections.abc import Hashable
from typing import Any

import numpy as np

from driftcl._native.trees import attribute
from driftcl.boosted._explanations import column_names
from driftcl.inputs._features import in_use

# So many stored rows, and fewer if their shares would pass so many cells.
MAX_ROWS, MAX_CELLS = 2000, 2**22


def importances(engine: Any, factors: Any) -> dict[Hashable, float]:
    """The standard deviation of each feature's part in the shared prediction, over stored rows.

    `factors` has a column for each score that users see, and the variances are averaged over those.
    """
    linear, names = engine.linear, engine.reader.names
    weights = linear.least_squares.weights.array[: linear.n_features] @ factors
    # As if features were independent, which must do for one that no stored row shows.
    variances: dict[Hashable, float] = collections.defaultdict(float)
    own = (weights**2).mean(axis=1) * linear.preprocessor.statistics.means_and_variances()[1]
    for index in in_use(engine.reader):
        variances[names[index]] += float(own[index])
    if engine.model.reservoir.store.size:
        stored, has_linear_part = _stored_variances(engine, weights, factors)
        for name, variance in stored.items():
            variances[name] = variance if has_linear_part else variance + variances[name]
    return {name: variances[name] ** 0.5 for name in sorted(variances, key=lambda n: -variances[n])}


def _stored_variances(
    engine: Any, weights: Any, factors: Any
) -> tuple[dict[Hashable, float], bool]:
    """The variance of the part of each feature with a column, and whether it has the linear one."""
    forest, columns = engine.model.reservoir, column_names(engine)
    store, n_scores = forest.store, factors.shape[1]
    n = min(store.size, MAX_ROWS, max(MAX_CELLS // ((1 + len(columns)) * n_scores), 2))
    rows = [store.row(place) for place in range(n)]
    shares = attribute(forest.ensemble.latest.trees, rows, len(columns), len(factors)) @ factors
    index = {name: k for k, name in enumerate(dict.fromkeys(columns))}
    parts = np.zeros((n, len(index) + 1, n_scores))  # the last is for all other features
    for column, name in enumerate(columns):
        parts[:, index[name]] += forest.shrinkage.factor * shares[:, 1 + column]

    sizes, row_weights = forest.features.sizes.flat[:n], abs(store.weights.flat[:n])
    if engine.labels is not None:
        row_weights *= forest.gradients.class_weights.flat[store.targets.flat[:n].astype(int)]
    has_linear_part = bool(2 * np.count_nonzero(sizes) > n)
    if has_linear_part:
        stored = np.nonzero(np.arange(forest.features.values.width) < sizes[:, None])
        features, values = (
            forest.features.indices.array[stored],
            forest.features.values.array[stored],
        )
        values -= np.fromiter(map(forest.tails.taken_back, features, values), float)
        places = np.array([-1, *(index.get(name, -1) for name in engine.reader.names[1:])])
        np.add.at(parts, (stored[0], places[features]), values[:, None] * weights[features])
        row_weights *= sizes > 0
    parts -= np.average(parts, axis=0, weights=row_weights)
    variances = np.average(parts**2, axis=0, weights=row_weights).mean(axis=1).tolist()
    return {name: variances[k] for name, k in index.items()}, has_linear_part
