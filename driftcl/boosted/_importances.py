"""How much each feature moves the shared answer."""

from __future__ import annotations

import collections
from collections.abc import Hashable
from typing import Any

import numpy as np

from driftcl.boosted._explanations import column_names
from driftcl.boosted.trees._attribution import attributed

# So many stored rows, and fewer if their shares would pass so many cells.
MOST_ROWS, MOST_CELLS = 2000, 2**22


def importances(engine: Any, factors: Any) -> dict[Hashable, float]:
    """The standard deviation of each feature's part in the shared answer, over stored rows.

    `factors` has a column for each score that users see, and the variances are averaged over those.
    """
    model = engine.model
    names = [engine.reader.describe(slot).name for slot in range(1, model.n_slots)]
    weights = model.centre.weights.array[: model.n_slots] @ factors
    # As if slots were independent, which must do for a feature that no stored row shows.
    variances: dict[Hashable, float] = collections.defaultdict(float)
    linear = (weights**2).mean(axis=1) * model.designer.features.moments()[1]
    for name, variance in zip(names, linear[1:].tolist(), strict=True):
        variances[name] += variance
    if model.lasting.forest.store.size:
        for name, (variance, is_whole) in _stored_variances(
            engine, names, weights, factors
        ).items():
            variances[name] = variance if is_whole else variance + variances[name]
    return {name: variances[name] ** 0.5 for name in sorted(variances, key=lambda n: -variances[n])}


def _stored_variances(engine: Any, names: list, weights: Any, factors: Any) -> dict:
    """For features with a column: the variance of their part, and whether it has the linear one."""
    lasting, columns = engine.model.lasting, column_names(engine)
    store, n_scores = lasting.forest.store, factors.shape[1]
    n = min(store.size, MOST_ROWS, max(MOST_CELLS // ((1 + len(columns)) * n_scores), 2))
    points = [store.point(row) for row in range(n)]
    shares = attributed(lasting.forest.ring.trees, points, len(columns), len(factors)) @ factors
    index = {name: k for k, name in enumerate(dict.fromkeys(columns))}
    parts = np.zeros((n, len(index) + 1, n_scores))  # the last is for all other features
    for column, name in enumerate(columns):
        parts[:, index[name]] += lasting.trust.factor * shares[:, 1 + column]
    sizes, row_weights = lasting.designs.sizes.dump(n), abs(store.weights.dump(n)[:, 0])
    if engine.labels is not None:
        labels = store.targets.dump(n)[:, 0].astype(int)
        row_weights *= lasting.forest.residuals.class_weights.array[labels, 0]
    is_whole = 2 * np.count_nonzero(sizes) > n
    if is_whole:
        slots, values = lasting.designs.entries(n)
        values = values - np.fromiter(map(lasting.tails.taken_back, slots, values), float)
        places = np.array([-1, *(index.get(name, -1) for name in names)])
        rows = np.repeat(np.arange(n), sizes)
        np.add.at(parts, (rows, places[slots]), values[:, None] * weights[slots])
        row_weights *= sizes > 0
    parts -= np.average(parts, axis=0, weights=row_weights)
    spread = np.average(parts**2, axis=0, weights=row_weights).mean(axis=1).tolist()
    return {name: (spread[k], is_whole) for name, k in index.items()}
