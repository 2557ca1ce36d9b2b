"""`BoostedRegressor` and `BoostedClassifier`."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, cast

import numpy as np

from driftcl._native.models import BoostedModel
from driftcl.adaptive._base import (
    HELD_AT_ZERO,
    Delay,
    ModelClassifier,
    ModelLearner,
    ModelRegressor,
)
from driftcl.adaptive._effects import Effects
from driftcl.boosted._explanations import Explanation, explain
from driftcl.boosted._importances import importances
from driftcl.boosted._params import TreeParams
from driftcl.core._checks import check_count, check_seed, shown
from driftcl.core._labels import Labels
from driftcl.core._learner import Limit, Row
from driftcl.core._tasks import check_task
from driftcl.core._text import text_table
from driftcl.state.schema.boosted import BOOSTED_MODEL


class BoostedLearner(ModelLearner):
    _schema = BOOSTED_MODEL

    def _tree_params(self, seed: int | None, max_rows: int, max_columns: int) -> TreeParams:
        check_seed(seed)
        self.seed = seed
        self.max_rows = check_count("max_rows", max_rows, 64, 2**20)
        self.max_columns = check_count("max_columns", max_columns, 1, 4096)
        return TreeParams(seed, self.max_rows, self.max_columns)

    def limits(self) -> list[Limit]:
        """How near the model is to each of the limits on its memory."""
        with self._lock:
            model = cast(BoostedModel, self._engine.model)
            columns, rows = model.columns.size, model.reservoir.store.size
            return [
                *super().limits(),
                Limit("columns of the trees", columns, self.max_columns, "the best are kept"),
                Limit("rows in the sample", rows, self.max_rows, "it stays a fair sample"),
            ]

    def effects(self) -> Effects:
        """As for the adaptive learners, but the importances include the trees, and so no slopes."""
        with self._lock:
            linear, overall = super().effects(), self._importances(None)
        return linear._replace(importances=linear.importances | overall, slopes={})

    def _importances(self, label: Any) -> dict[Hashable, float]:
        with self._lock:
            labels = getattr(self, "classes", []) if label is None else [label]
            factors = np.column_stack([*map(self._output_factors, labels or [None])])
            return importances(self._engine, factors)

    def _explain(self, x: Row, task: Hashable, label: Any = None) -> Explanation:
        check_task(task, learning=False)
        with self._lock:
            return explain(self._engine, x, task, self._output_factors(label))


def _table(x: Row, explanation: Explanation) -> str:
    rows: list[tuple[Hashable, str, float]] = [("Baseline", "", explanation.baseline)]
    rows += [(name, _value(x, name), part) for name, part in explanation.features.items()]
    if explanation.context:
        rows.append(("Task and latest labels", "", explanation.context))
    rows.append(("Total", "", explanation.total))
    cells = [(name, value, f"{part + 0.0:.6g}") for name, value, part in rows]
    return text_table(["Name", "Value", "Contribution"], cells)


def _value(x: Any, name: Any) -> str:
    """A feature's value as it was given. The name of a nested one is its path, with dots."""
    if name not in x and isinstance(name, str):
        for key, inner in x.items():
            if hasattr(inner, "items") and name.startswith(f"{key}."):
                return _value(inner, name.removeprefix(f"{key}."))
    value = x.get(name, "")
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if len(text) <= 32 else f"{text[:31]}…"


class BoostedRegressor(BoostedLearner, ModelRegressor):
    """Gradient-boosted trees for drifting streams, on raw rows and with nothing to tune.

    It takes all that `AdaptiveRegressor` takes, and has that model inside it. One forest learns
    curves and interactions from a sample of all rows, and two more follow the latest rows. Each
    regrows one tree every few rows, so no call pauses, and each must earn its weight in the answer.
    Others start after a break, for rows that have a time, and once the stream is long.

    Parameters
    ----------
    delay
        How many rows are learnt between a row's prediction and its label, or `"auto"` to measure
        it. See `AdaptiveRegressor`.
    seed
        For the choice of rows and columns. `None` gives another choice each time.
    time_column
        The key of the date or number that says when a row happens. By default it is the first date
        that is seen to move forward.
    max_rows
        The rows that are kept as a sample of the whole stream. Twice as many forecasts are kept,
        and of a long stream six times as many answers.
    max_columns
        The most features that the trees see. Of more, they keep the first categories, and the
        numbers that they use or that have the largest linear effects. The linear part sees all.
    max_features, max_tasks, max_dense, max_concepts
        As for `AdaptiveRegressor`.

    Examples
    --------
    >>> import driftcl
    >>> model = driftcl.BoostedRegressor()
    >>> for i in range(1000):
    ...     x = {"degrees": i * 7 % 31, "sky": ("sun", "rain", "sun")[i % 3]}
    ...     model.learn_one(x, 90 if x["degrees"] > 20 and x["sky"] == "sun" else 10)
    >>> [round(model.predict_one({"degrees": 25, "sky": sky}), -1) for sky in ("sun", "rain")]
    [90.0, 10.0]

    References
    ----------
    Friedman (2001), Greedy Function Approximation: A Gradient Boosting Machine. Ke et al. (2017),
    LightGBM: A Highly Efficient Gradient Boosting Decision Tree.
    """

    def __init__(
        self,
        delay: Delay = "auto",
        seed: int | None = 0,
        *,
        time_column: Hashable = None,
        max_rows: int = 16_384,
        max_columns: int = 256,
        max_features: int = 2**18,
        max_tasks: int = 10_000,
        max_dense: int = 256,
        max_concepts: int = 8,
    ) -> None:
        trees = self._tree_params(seed, max_rows, max_columns)
        self._set_up(
            None, delay, time_column, max_features, max_tasks, max_dense, max_concepts, trees
        )

    def explain_one(self, x: Row, task: Hashable = None) -> Explanation:
        """What each feature adds to `predict_one(x, task)`."""
        return self._explain(x, task)

    def debug_one(self, x: Row, task: Hashable = None) -> str:
        """`explain_one` as a table."""
        with self._lock:
            explanation = self._explain(x, task)
            table = _table(x, explanation)
            if self._engine.has_floor() and explanation.total < 0:
                table += HELD_AT_ZERO
            return table

    def importances(self) -> dict[Hashable, float]:
        """How much each feature moves the shared answer, the most first.

        It is the standard deviation of the feature's contribution, in the unit of y.
        """
        return self._importances(None)


class BoostedClassifier(BoostedLearner, ModelClassifier):
    """The form of `BoostedRegressor` for two classes or many. New ones may arrive.

    With two classes, explanations are in the log-odds of a `label`. With more, they are in its
    softmax score. A rare class keeps all its rows in the sample, and is weighted to stay rare.

    Parameters
    ----------
    max_classes
        A row that would bring one class more than this is refused.
    delay, seed, time_column, max_features, max_tasks, max_dense, max_concepts
        As for `BoostedRegressor`.
    max_rows, max_columns
        As for `BoostedRegressor`. Past 32 classes, fewer rows are kept: half for up to 64 classes,
        a quarter for up to 128, and so on.

    Examples
    --------
    >>> import driftcl
    >>> model = driftcl.BoostedClassifier()
    >>> for i in range(1000):
    ...     pulse = 30 + i * 37 % 121
    ...     model.learn_one({"pulse": pulse}, "fine" if 55 <= pulse <= 100 else "alarm")
    >>> [model.predict_one({"pulse": pulse}) for pulse in (40, 75, 130)]
    ['alarm', 'fine', 'alarm']

    References
    ----------
    See `BoostedRegressor`.
    """

    def __init__(
        self,
        delay: Delay = "auto",
        seed: int | None = 0,
        *,
        time_column: Hashable = None,
        max_rows: int = 16_384,
        max_columns: int = 256,
        max_features: int = 2**18,
        max_tasks: int = 10_000,
        max_dense: int = 256,
        max_concepts: int = 8,
        max_classes: int = 256,
    ) -> None:
        self.max_classes = check_count("max_classes", max_classes, least=2)
        trees = self._tree_params(seed, max_rows, max_columns)
        self._set_up(
            Labels(self.max_classes),
            delay,
            time_column,
            max_features,
            max_tasks,
            max_dense,
            max_concepts,
            trees,
        )

    def explain_one(self, x: Row, task: Hashable = None, label: Any = None) -> Explanation:
        """What each feature adds to a label's score: by default, the likeliest's."""
        with self._lock:
            return self._explain(x, task, self.predict_one(x, task) if label is None else label)

    def debug_one(self, x: Row, task: Hashable = None, label: Any = None) -> str:
        """`explain_one` as a table."""
        with self._lock:
            label = self.predict_one(x, task) if label is None else label
            return f"Label: {shown(label)}\n{_table(x, self._explain(x, task, label))}"

    def importances(self, label: Any = None) -> dict[Hashable, float]:
        """How much each feature moves the shared answer, the most first.

        It is the standard deviation of the feature's contribution to a label's score. With no label
        it is the root mean square over all of them.
        """
        return self._importances(label)
