"""Share out a prediction among the features.

Given the forests' totals, a prediction is linear in the row and in those totals. So a feature's
part is the prediction for its own values and its own share of the totals, less the one for nothing.
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np

from driftcl._native.trees import attribute
from driftcl.adaptive._weights import id_effects, terms
from driftcl.core._tasks import SHARED
from driftcl.inputs._features import FeatureKind, describe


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
        What the trees add for the task and for the latest labels, and what the history of labels
        adds for a row with a time or in a long stream.
    total
        The prediction before any floor at zero, or the class's score.
    """

    baseline: float
    features: dict[Hashable, float]
    context: float
    total: float


def explain(engine: Any, x: Any, task: Hashable, factors: Any) -> Explanation:
    """Explain the combination `factors` of the outputs."""
    workspace = engine.inspect(x, task)
    values, total = terms(workspace), float(engine.final_prediction(workspace, task) @ factors)
    of_ids = {name: float(it @ factors) for name, it in id_effects(engine, workspace, task).items()}
    to_shared, to_linear, to_zero = engine.ids.steps_in(workspace.ids)
    forests = _forests_used(engine.model, workspace.latest)
    roots, context, by_column = _shares(forests, engine.model.columns.size, len(factors))
    # The last stage mixes the answer with the shared one, with trees and without.
    mix = [(1.0 - to_shared - to_linear - to_zero, task, 1), (to_shared, SHARED, 1)]
    mix = [(to_linear, SHARED, 0), *mix] if to_shared or to_linear else mix[:1]
    mix = [(1.0, task, 1)] if task is SHARED else mix

    def mixed(totals: Any, ask: Any) -> Any:
        found = 0.0
        for weight, asked, has_trees in mix:
            for (_, _, output), fixed in zip(forests, totals, strict=True):
                output.is_fixed, output.total.flat[:] = True, has_trees * fixed
            found += weight * (ask(asked) @ factors)
        return found

    def predict(totals: Any, features: Any = (0,), values: Any = (0.0,)) -> Any:
        return mixed(totals, lambda asked: engine.probe(workspace, asked, features, values))

    whole = [output.total.flat.copy() for _, _, output in forests]
    from_history = total - mixed(whole, lambda asked: engine.raw_prediction(workspace, asked))
    from_history = float(from_history - sum(of_ids.values()))

    # A dense feature that is zero is no term, but it does differ from its mean.
    preprocessor, (nothing,) = engine.linear.preprocessor, predict(0 * roots)
    indices = sorted({*values, *preprocessor.dense.flat[: preprocessor.n_dense].tolist()} - {0})
    features = [describe(engine.reader, index) for index in indices]
    means = preprocessor.statistics.means_and_variances()[0, indices]
    means *= [feature.kind is FeatureKind.NUMBER for feature in features]
    at_means = np.where(means != 0, predict(0 * roots, indices, means), nothing)
    at_values = predict(0 * roots, indices, [values.get(index, 0.0) for index in indices])

    parts: dict[Hashable, float] = collections.defaultdict(float, of_ids)
    for index, feature, mean, part in zip(
        indices, features, means, at_values - at_means, strict=True
    ):
        if index in values or mean:
            parts[feature.name] += float(part)
    for name, totals in zip(column_names(engine), by_column, strict=True):
        if totals.any():
            parts[name] += float(predict(totals)[0] - nothing)
    baseline = float(predict(roots)[0] + np.sum(at_means - nothing))
    ranked = dict(sorted(parts.items(), key=lambda item: -abs(item[1])))
    return Explanation(baseline, ranked, float(predict(context)[0] - nothing) + from_history, total)


def _forests_used(model: Any, out: Any) -> list[tuple[Any, Any, Any]]:
    """Each forest of a forward pass, with the row that it saw and its output."""
    booster, boosted = model.booster, out.booster
    if out.local_unit:
        booster, boosted = model.local_booster, out.local_booster
    recent = [] if model.recent is None else [(model.recent, out.row, out.recent)]
    return [
        (model.reservoir, out.row, out.reservoir),
        *recent,
        (booster.window, boosted.row, boosted.window),
        (booster.short_window, boosted.row, boosted.short_window),
    ]


def _shares(forests: list[Any], n_columns: int, n_outputs: int) -> tuple[Any, Any, Any]:
    """The mean total, the context's share and each column's, as arrays of [forest, output]."""
    shares = np.zeros((2 + n_columns, len(forests), n_outputs))
    for k, (forest, row, _) in enumerate(forests):
        (found,) = attribute(forest.ensemble.latest.trees, [row], forest.store.n_columns, n_outputs)
        first = len(found) - n_columns
        shares[0, k], shares[1, k], shares[2:, k] = found[0], found[1:first].sum(0), found[first:]
    return shares[0], shares[1], shares[2:]


def column_names(engine: Any) -> list[Hashable]:
    columns = engine.model.columns
    return [engine.reader.names[index] for index in columns.features.flat[: columns.size]]
