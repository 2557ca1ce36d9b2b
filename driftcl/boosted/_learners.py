"""`BoostedRegressor` and `BoostedClassifier`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, cast

import numpy as np

from driftcl._native.models import BoostedModel
from driftcl.adaptive._base import (
    HELD_AT_ZERO,
    Columns,
    Delay,
    ModelClassifier,
    ModelLearner,
    ModelRegressor,
    Names,
)
from driftcl.adaptive._effects import Effects
from driftcl.boosted._explanations import Explainer, Explanation
from driftcl.boosted._importances import importances
from driftcl.boosted._params import TreeParams
from driftcl.boosted._tables import contribution_frame, debug_table
from driftcl.core._batch import Batch, as_list
from driftcl.core._checks import check_count, check_seed, shown
from driftcl.core._learner import Limit, Row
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
        with self._lock:
            return self._explain_each([x], [task], label)[0]

    def _explain_each(self, rows: Any, tasks: Any, label: Any) -> list[Explanation]:
        explainers, found = {}, []
        for x, task in zip(rows, tasks, strict=True):
            own = self._explained_class(x, task, label)
            if own not in explainers:
                explainers[own] = Explainer(self._engine, self._output_factors(own), own)
            found.append(explainers[own].explain(*self._split(x, task)))
        return found

    def _explained_class(self, x: Row, task: Hashable, label: Any) -> Any:
        return None

    def _explain_many(self, X: Any, task: Any, label: Any = None) -> Any:
        batch = Batch(X)
        batch.keep_exact()
        each = batch.each_or_one("task", task)
        tasks = [task] * batch.size if each is None else as_list(each)
        with self._lock:
            self._engine._check_names(batch)
            found = self._explain_each(map(batch.row_with_levels, range(batch.size)), tasks, label)
            shows_label = label is None and len(getattr(self, "classes", ())) > 2
        return contribution_frame(found, batch, shows_label)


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
    task_column, offset_column, categorical, text
        The keys of the row's task, of another model's prediction to start from, of numbers that are
        codes, and of strings to be read as words. See `AdaptiveRegressor`.
    monotone
        For example `{"price": -1, "stock": 1}`: with all else equal, no prediction or quantile
        rises with the price, or falls with the stock. Predicting takes 10 to 250 times as long.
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
        task_column: Hashable = None,
        offset_column: Hashable = None,
        categorical: Names = (),
        text: Names = (),
        monotone: Mapping[Hashable, int] | None = None,
        max_rows: int = 16_384,
        max_columns: int = 256,
        max_features: int = 2**18,
        max_tasks: int = 10_000,
        max_dense: int = 256,
        max_concepts: int = 8,
    ) -> None:
        trees = self._tree_params(seed, max_rows, max_columns)
        columns = Columns(time_column, task_column, offset_column, categorical, text)
        limits = max_features, max_tasks, max_dense, max_concepts
        self._set_up(None, delay, columns, *limits, trees, monotone)
        self.monotone = monotone if isinstance(monotone, dict | None) else dict(monotone)

    def explain_one(self, x: Row, task: Hashable = None) -> Explanation:
        """What each feature adds to `predict_one(x, task)`, as Shapley values."""
        return self._explain(x, task)

    def explain_many(self, X: Any, task: Any = None) -> Any:
        """A frame of contributions, whose rows add up to the predictions before any floor at zero.

        Its columns are the features, and `(baseline)`, `(task)`, `(history)` and `(recent drift)`.
        It is of the same kind as `X` if that is a frame, and else it needs pandas.
        """
        return self._explain_many(X, task)

    def debug_one(self, x: Row, task: Hashable = None) -> str:
        """`explain_one` as a table."""
        with self._lock:
            explanation = self._explain(x, task)
            table = debug_table(x, explanation)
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
    delay, seed, time_column, task_column, categorical, text
        As for `BoostedRegressor`.
    offset_column, monotone
        The same, for the probability of the second class. With either, there are two classes.
    max_features, max_tasks, max_dense, max_concepts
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
        task_column: Hashable = None,
        offset_column: Hashable = None,
        categorical: Names = (),
        text: Names = (),
        monotone: Mapping[Hashable, int] | None = None,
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
        columns = Columns(time_column, task_column, offset_column, categorical, text)
        limits = max_features, max_tasks, max_dense, max_concepts
        self._set_up(self.max_classes, delay, columns, *limits, trees, monotone)
        self.monotone = monotone if isinstance(monotone, dict | None) else dict(monotone)

    def explain_one(self, x: Row, task: Hashable = None, label: Any = None) -> Explanation:
        """What each feature adds to a label's score, as Shapley values.

        The default label is `classes[1]` if there are two, and else the likeliest.
        """
        return self._explain(x, task, label)

    def explain_many(self, X: Any, task: Any = None, label: Any = None) -> Any:
        """As for `BoostedRegressor`. If each row has its own label, that is in `(label)`."""
        return self._explain_many(X, task, label)

    def _explained_class(self, x: Row, task: Hashable, label: Any) -> Any:
        if label is not None:
            return self._engine.labels.spellings.find(label)
        return self._second_class() if len(self.classes) <= 2 else self.predict_one(x, task)

    def debug_one(self, x: Row, task: Hashable = None, label: Any = None) -> str:
        """`explain_one` as a table."""
        explanation = self._explain(x, task, label)
        return f"Label: {shown(explanation.label)}\n{debug_table(x, explanation)}"

    def importances(self, label: Any = None) -> dict[Hashable, float]:
        """How much each feature moves the shared answer, the most first.

        It is the standard deviation of the feature's contribution to a label's score. With no label
        it is the root mean square over all of them.
        """
        return self._importances(label)
