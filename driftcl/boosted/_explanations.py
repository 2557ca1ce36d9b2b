"""Share out a prediction among the features.

Given the forests' totals, a prediction is linear in the row and in those totals. So a feature's
part is its linear term, plus its Shapley value in each forest times that forest's weight.
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from driftcl._native.trees import TreeShapley
from driftcl.adaptive._weights import id_effects, terms
from driftcl.boosted._correlated import correlated_groups
from driftcl.core._tasks import SHARED
from driftcl.inputs._features import FeatureKind

CORRELATION_ROWS = 1024
MIN_TASK_ROWS = 8  # in which a column has kept one value, for that to be the task's own
TASK, CONTEXT, FIRST_FEATURE = 0, 1, 2  # the players in a forest


@dataclasses.dataclass(frozen=True)
class Explanation:
    """What a prediction, or a class's score, is made of.

    `baseline`, the `features` and `context` add up to `total`.

    Attributes
    ----------
    baseline
        The answer for an average row, across all tasks and times.
    features
        What each feature's value adds to that, the largest first.
    context
        The sum of `task`, `history` and `drift`.
    total
        The prediction before any floor at zero. With two classes it is the log-odds of `label`, and
        with more its softmax score.
    label
        The class that is explained, or `None` for a regression.
    task
        The task's own level, with the parts of the columns that never change within it.
    history
        What past labels add, for a row with a time or in a long stream.
    drift
        What the latest rows add: how far the level has moved, and the latest errors.
    """

    baseline: float
    features: dict[Hashable, float]
    context: float
    total: float
    label: Any = None
    task: float = 0.0
    history: float = 0.0
    drift: float = 0.0

    def _context_parts(self) -> dict[str, float]:
        return {"(task)": self.task, "(history)": self.history, "(recent drift)": self.drift}


class UsedForest(NamedTuple):
    forest: Any
    row: Any
    output: Any


class Explainer:
    """Explains the combination `factors` of the outputs, while the model stays as it is."""

    def __init__(self, engine: Any, factors: Any, label: Any = None) -> None:
        self._engine, self._factors, self._label = engine, factors, label
        preprocessor, kinds = engine.linear.preprocessor, engine.reader.kinds
        self._dense = preprocessor.dense.flat[1 : preprocessor.n_dense].tolist()
        self._means, variances = preprocessor.statistics.means_and_variances()
        self._deviations = np.sqrt(variances) + 1e-300
        columns, store = engine.model.columns, engine.model.reservoir.store
        features = columns.features.flat[: columns.size].tolist()
        places = [c for c, it in enumerate(features) if kinds[it] is FeatureKind.NUMBER]
        self._numbers = np.array(features, int)[places]
        self._groups = correlated_groups(
            store.values.array[places, : min(store.size, CORRELATION_ROWS)]
        )
        self._names = list(dict.fromkeys(names := column_names(engine)))
        self._players = [FIRST_FEATURE + self._names.index(name) for name in names]
        self._shapley: dict[Any, TreeShapley] = {}

    def explain(self, x: Any, task: Hashable) -> Explanation:
        engine, factors = self._engine, self._factors
        workspace = engine.inspect(x, task)
        total = float(engine.final_prediction(workspace, task) @ factors)
        corrections = self._constraint_parts(workspace, task)
        to_model, offset = engine.offset_step(workspace, task)
        parts, *others = self._own_parts(workspace, task)
        features = {name: to_model * part for name, part in parts.items()}
        baseline, of_task, drift = (float(to_model * it) for it in others)
        if to_model != 1:
            name, mean = engine.offset_blend.name, engine.offset_blend.mean(self._means)
            part = float((1 - to_model) * (offset - mean) * factors[0])
            features[name] = features.get(name, 0.0) + part
            baseline += float((1 - to_model) * mean * factors[0])
        # The forecasts and the long forest's histories are all that is left.
        history = total - baseline - sum(features.values()) - of_task - drift
        history = 0.0 if abs(history) < 1e-9 * (abs(total) + abs(baseline)) else history
        features |= {name: features.get(name, 0.0) + it for name, it in corrections.items()}
        ranked = dict(sorted(features.items(), key=lambda item: -abs(item[1])))
        context, total = of_task + history + drift, total + sum(corrections.values())
        return Explanation(baseline, ranked, context, total, self._label, of_task, history, drift)

    def _constraint_parts(self, workspace: Any, task: Hashable) -> dict[Hashable, float]:
        """What each constraint adds alone. The rest is shared in proportion to those parts."""
        engine, factor = self._engine, float(self._factors[0])
        if not (together := engine.monotone_step(workspace, task) * factor):
            return {}
        constraints = engine.monotone.constraints
        alone = np.array([engine.monotone_step(workspace, task, it) * factor for it in constraints])
        sizes = abs(alone) if alone.any() else np.ones(len(alone))
        parts = alone + (together - alone.sum()) * sizes / sizes.sum()
        return {it.name: part for it, part in zip(constraints, parts.tolist(), strict=True) if part}

    def _own_parts(
        self, workspace: Any, task: Hashable
    ) -> tuple[dict[Hashable, float], float, float, float]:
        """The features, baseline, task and drift, before any offset. It overwrites the outputs."""
        engine, factors = self._engine, self._factors
        parts: dict[Hashable, float] = collections.defaultdict(float)
        parts |= {
            name: float(it @ factors) for name, it in id_effects(engine, workspace, task).items()
        }
        forests, known = _forests_used(engine.model, workspace.latest), self._task(task)
        values, by_forest = terms(workspace), [self._of(it).values(it.row) for it in forests]
        constants = [] if known is None else list(self._constant_in(known, workspace))
        mixed = Mixture(engine, workspace, task, forests, factors)
        shared = Mixture(engine, workspace, SHARED, forests, factors)

        level = self._add_linear_parts(parts, mixed, values)
        baseline = self._level(shared) + shared.weights[0] * self._of(forests[0]).mean
        level += np.dot(mixed.weights, [self._of(used).mean for used in forests])
        shares = np.dot(mixed.weights, by_forest)
        if task is not SHARED and (weight := engine.ids.forest_weight_in(workspace.ids)):
            long = UsedForest(engine.ids.forest, workspace.ids.row, None)
            of_features = self._of(long).values(long.row)[FIRST_FEATURE:]
            shares[FIRST_FEATURE:] += weight * of_features
        for name, share in zip(self._names, shares[FIRST_FEATURE:].tolist(), strict=True):
            if share:
                parts[name] += share

        if known is None:
            return parts, baseline, 0.0, shares[CONTEXT] + shares[TASK] + level - baseline
        of_task = shares[TASK] + level - baseline + sum(parts[name] for name in constants)
        return parts | dict.fromkeys(constants, 0.0), baseline, of_task, shares[CONTEXT]

    def _task(self, task: Hashable) -> Any:
        return None if task is None or task is SHARED else self._engine.linear.tasks.table.get(task)

    def _of(self, used: UsedForest) -> TreeShapley:
        forest = used.forest
        if forest not in self._shapley:
            n_own = forest.store.n_columns - len(self._players)
            players = [TASK, *[CONTEXT] * n_own][:n_own] + self._players
            trees, n_players = forest.ensemble.latest.trees, FIRST_FEATURE + len(self._names)
            self._shapley[forest] = TreeShapley(trees, players, n_players, self._factors)
        return self._shapley[forest]

    def _level(self, mixed: Mixture) -> float:
        """The linear answer for an average row."""
        return mixed.nothing + mixed.terms(self._dense, self._means[self._dense]).sum()

    def _add_linear_parts(self, parts: Any, mixed: Mixture, values: dict[int, float]) -> float:
        """Return the level that they add to."""
        names, level = self._engine.reader.names, mixed.nothing
        at_means = mixed.terms(self._dense, self._means[self._dense])
        values.pop(0, None)
        own = dict(zip(values, mixed.terms(list(values), list(values.values())), strict=True))
        for index, term in zip(self._dense, at_means.tolist(), strict=True):
            own[index] = own.get(index, 0.0) - term
        for group in self._groups:
            indices = self._numbers[group.places]
            means, deviations = self._means[indices], self._deviations[indices]
            weights = mixed.terms(indices, means + deviations) - mixed.terms(indices, means)
            row = (np.array([values.get(it, 0.0) for it in indices]) - means) / deviations
            steps = group.values(weights, row) - weights * row
            for index, step in zip(indices.tolist(), steps, strict=True):
                own[index] = own.get(index, 0.0) + step
        for index, part in own.items():
            parts[names[index]] += float(part)
        return level + at_means.sum()

    def _constant_in(self, task: Any, workspace: Any) -> Iterator[Hashable]:
        """The columns that have had one value in all the task's rows, and have it in this one."""
        counts, _, means, variances = task.moments.table.array[:, 1 : task.moments.size]
        values = workspace.x.values.flat[1 : task.moments.size]
        is_constant = (counts >= MIN_TASK_ROWS) & (variances == 0) & (means == values)
        reader = self._engine.reader
        names = [reader.names[index] for index in self._dense]
        varying = {name for name, is_so in zip(names, is_constant, strict=False) if not is_so}
        # A category with none of its dense levels may have had many others.
        is_number = [reader.kinds[index] is FeatureKind.NUMBER for index in self._dense]
        present = (
            name for name, *signs in zip(names, values, is_number, strict=False) if any(signs)
        )
        return (name for name in dict.fromkeys(present) if name not in varying)


class Mixture:
    """The model's answer for a task as a linear function. It overwrites the workspace's outputs.

    The last stage mixes that answer with the shared one, with trees and without. `nothing` is the
    result for no features and no trees, and `weights` are those of the forests.
    """

    def __init__(
        self, engine: Any, workspace: Any, task: Hashable, forests: list[UsedForest], factors: Any
    ) -> None:
        self._engine, self._workspace, self._forests = engine, workspace, forests
        self._factors = factors
        self._mix: list[Any] = [(1.0, SHARED, 1)]
        if task is not SHARED:
            to_shared, to_linear, to_zero = engine.ids.steps_in(workspace.ids)
            mix = [(1 - to_shared - to_linear - to_zero, task, 1), (to_shared, SHARED, 1)]
            self._mix = [part for part in [*mix, (to_linear, SHARED, 0)] if part[0]]
        self.nothing = float(self._probe([0], [0.0])[0])
        # A large total, so that a large level costs it no digits.
        unit = 1.0 + abs(self.nothing)
        totals = unit * factors / (factors @ factors)
        self.weights = [
            float(self._probe([0], [0.0], used, totals)[0] - self.nothing) / unit
            for used in forests
        ]

    def _probe(self, indices: Any, values: Any, only: Any = None, totals: Any = 0.0) -> Any:
        found = np.zeros(len(indices))
        for weight, task, has_trees in self._mix:
            for used in self._forests:
                used.output.is_fixed = True
                used.output.total.flat[:] = has_trees * totals if used is only else 0.0
            raw = self._engine.probe(self._workspace, task, indices, values)
            found += weight * (raw @ self._factors)
        return found

    def terms(self, indices: Any, values: Any) -> Any:
        """What each feature adds at this value."""
        return self._probe(indices, values) - self.nothing


def _forests_used(model: Any, out: Any) -> list[UsedForest]:
    """Each forest of a forward pass, the reservoir first."""
    booster, boosted = model.booster, out.booster
    if out.local_unit:
        booster, boosted = model.local_booster, out.local_booster
    recent = [] if model.recent is None else [UsedForest(model.recent, out.row, out.recent)]
    return [
        UsedForest(model.reservoir, out.row, out.reservoir),
        *recent,
        UsedForest(booster.window, boosted.row, boosted.window),
        UsedForest(booster.short_window, boosted.row, boosted.short_window),
    ]


def column_names(engine: Any) -> list[Hashable]:
    columns = engine.model.columns
    return [engine.reader.names[index] for index in columns.features.flat[: columns.size]]
