"""Share out an answer among the features.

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
    for feature, votes in zip(column_names(engine), by_column, strict=True):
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


def column_names(engine: Any) -> list[Hashable]:
    columns = engine.model.columns
    return [
        engine.reader.describe(slot).name for slot in columns.founders.dump(columns.size).tolist()
    ]
