"""Share out an answer among the features, and say which features matter.

Given the forests' votes, an answer is linear in the row and in those votes. So a feature's part is
the answer to its own values and its own share of the votes, less the answer to nothing.
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np

from driftcl.adaptive.inputs._description import SlotKind
from driftcl.boosted.trees._attribution import attributed
from driftcl.core._tasks import SHARED

N_FORESTS = 3  # lasting, recent and quick
# For importances: so many stored rows, and fewer if their shares would pass so many cells.
MOST_ROWS, MOST_CELLS = 2000, 2**22


@dataclasses.dataclass(frozen=True)
class Explanation:
    """What a prediction, or a class's score, is made of. The three parts add up to `total`.

    Attributes
    ----------
    baseline
        The answer for a row with average numbers, and nothing else known.
    features
        What each feature's value adds to that, the largest first.
    context
        What the trees add for the task and for the latest labels.
    total
        The prediction before any floor at zero, or the class's score.
    """

    baseline: float
    features: dict[Hashable, float]
    context: float
    total: float


def explained(engine: Any, x: Any, name: Hashable, factors: Any) -> Explanation:
    """Explain the combination `factors` of the outputs, for the task of this name."""
    model, terms = engine.model, engine.terms(x, name)
    task = None if name is None or name is SHARED else model.roster.find(name)
    total = float(model.margins(task, name is SHARED).array[:, 0] @ factors)
    roots, context, by_column = _shares_of_votes(model, name is SHARED)

    def answer(slot: int = 0, value: float = 0.0, votes: Any = 0 * roots) -> float:
        model.probe(slot, value)
        return float(model.margins_given(task, name is SHARED, votes).array[:, 0] @ factors)

    nothing, baseline = answer(), answer(votes=roots)
    features: dict[Hashable, float] = collections.defaultdict(float)
    means, values = model.designer.features.moments()[0], dict(terms)
    # A reading of zero is no term, but it does differ from the average.
    for slot in sorted(
        {*values, *model.designer.block.dump(model.designer.n_block).tolist()} - {0}
    ):
        about = engine.reader.describe(slot)
        mean = means[slot] if about.kind is SlotKind.NUMBER else 0.0
        at_mean = answer(slot, mean) if mean else nothing
        baseline += at_mean - nothing
        if slot in values or mean:
            features[about.name] += answer(slot, values.get(slot, 0.0)) - at_mean
    for feature, votes in zip(_column_names(engine), by_column, strict=True):
        if votes.any():
            features[feature] += answer(votes=votes) - nothing
    ranked = dict(sorted(features.items(), key=lambda item: -abs(item[1])))
    return Explanation(baseline, ranked, answer(votes=context) - nothing, total)


def _shares_of_votes(model: Any, is_shared: bool) -> tuple[Any, Any, Any]:
    """The mean, the context's share and each column's, as arrays of [forest, output]."""
    n_columns, n_outputs = model.columns.size, model.family.n_outputs
    asked = [(model.lasting.forest, model.point)]
    if not is_shared:
        revision, point = model.revision, model.outlook.revised.point
        if model.outlook.unit:
            revision, point = model.own_revision, model.outlook.own.point
        asked += [(revision.recent.forest, point), (revision.quick.forest, point)]
    shares = np.zeros((2 + n_columns, N_FORESTS, n_outputs))
    for k, (forest, point) in enumerate(asked):
        (found,) = attributed(forest.ring.trees, [point], forest.store.n_columns, n_outputs)
        first = len(found) - n_columns
        shares[0, k], shares[1, k], shares[2:, k] = found[0], found[1:first].sum(0), found[first:]
    return shares[0], shares[1], shares[2:]


def _column_names(engine: Any) -> list[Hashable]:
    columns = engine.model.columns
    return [
        engine.reader.describe(slot).name for slot in columns.founders.dump(columns.size).tolist()
    ]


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
    lasting, columns = engine.model.lasting, _column_names(engine)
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
