"""`AdaptiveRegressor` and `AdaptiveClassifier`: what users can read from their linear weights."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np

from driftcl._native.models import LeastSquares
from driftcl.adaptive._base import (
    HELD_AT_ZERO,
    Columns,
    Delay,
    ModelClassifier,
    ModelLearner,
    ModelRegressor,
    Names,
)
from driftcl.adaptive._weights import id_effects, terms, weights
from driftcl.core._checks import check_count, shown
from driftcl.core._learner import Row
from driftcl.core._tasks import SHARED, check_task
from driftcl.core._text import explanation
from driftcl.inputs._features import display_names


@dataclasses.dataclass(frozen=True)
class Drift:
    """How a model's answer differs from its shared one, in the unit of y (or of the log-odds).

    Attributes
    ----------
    distance
        The root mean square of the difference, over the rows learnt so far.
    level
        The difference at the average row.
    features
        For each feature, the change in its coefficient times its standard deviation. The largest
        comes first.
    """

    distance: float
    level: float
    features: dict[Hashable, float]


class AdaptiveLearner(ModelLearner):
    """Reads the linear weights of a prediction."""

    def _weights(self, task: Hashable, label: Any) -> Any:
        check_task(task, learning=False)
        return weights(self._engine, task) @ self._output_factors(label)

    def _by_name(self, values: Any) -> dict[Hashable, float]:
        values = values.tolist()
        return {name: values[index] for index, name in display_names(self._engine.reader).items()}

    def _coefficients(self, task: Hashable, label: Any = None) -> dict[Hashable, float]:
        with self._lock:
            return self._by_name(self._weights(task, label))

    def _intercept(self, task: Hashable, label: Any = None) -> float:
        with self._lock:
            return float(self._weights(task, label)[0])

    def _drift(self, task: Hashable, label: Any = None) -> Drift:
        with self._lock:
            linear = self._engine.linear
            change = self._weights(task, label) - self._weights(SHARED, label)
            means, variances = linear.preprocessor.statistics.means_and_variances()
            effects = change * np.sqrt(variances)
            # The dense features' covariance allows for their correlations. The others have none.
            dense = linear.preprocessor.dense.flat[: linear.n_dense]
            sparse = np.setdiff1d(np.arange(len(change)), dense)
            in_dense = change[dense]
            in_dense[0] += change[sparse] @ means[sparse]
            square = (
                _mean_square(linear.least_squares, in_dense) + effects[sparse] @ effects[sparse]
            )
            features = sorted(self._by_name(effects).items(), key=lambda item: -abs(item[1]))
        return Drift(float(np.sqrt(square)), float(change[0] + change @ means), dict(features))

    def _contributions(self, x: Row, task: Hashable, label: Any = None) -> dict[Hashable, float]:
        """By column, what its values add to the answer for an average row. The largest is first."""
        with self._lock:
            engine, (x, task) = self._engine, self._split(x, task)
            parts: dict[Hashable, float] = collections.defaultdict(float)
            offsets = -engine.linear.preprocessor.statistics.means_and_variances()[0]
            for index, value in terms(engine.inspect(x, task)).items():
                offsets[index] += value
            effects = offsets * self._weights(task, label)
            for index in (np.flatnonzero(effects[1:]) + 1).tolist():
                parts[engine.reader.names[index]] += float(effects[index])
        return dict(sorted(parts.items(), key=lambda item: -abs(item[1])))

    def _explain(self, x: Row, task: Hashable, label: Any = None) -> str:
        with self._lock:
            x, task = self._split(x, task)
            names = {0: "Intercept", **display_names(self._engine.reader)}
            shared, own = self._weights(SHARED, label), self._weights(task, label)
            engine, workspace = self._engine, self._engine.inspect(x, task)
            values, final = terms(workspace), engine.final_prediction(workspace, task)
            factors, ids = self._output_factors(label), id_effects(engine, workspace, task)
            rest = (final - engine.raw_prediction(workspace, task) - sum(ids.values())) @ factors
        rows = [(names[i], value, shared[i], own[i]) for i, value in values.items()]
        rows += [(f"This {name}", 1.0, 0.0, effect @ factors) for name, effect in ids.items()]
        name = "History of labels" if self.offset_column is None else "Offset and history"
        return explanation([*rows, (name, 1.0, 0.0, rest)] if rest else rows)


def _mean_square(fit: LeastSquares, dense_weights: Any) -> float:
    """Of the predictions that these weights make, over the rows so far: wᵀP⁻¹w / information."""
    from scipy.linalg import solve_triangular  # slow to import

    n = len(dense_weights)
    solved = solve_triangular(
        fit.covariance.columns.array[:n, :n].T, dense_weights, unit_diagonal=True
    )
    return np.sum(solved**2 / fit.covariance.diagonal.flat[:n]) / (fit.total_information or 1.0)


class AdaptiveRegressor(AdaptiveLearner, ModelRegressor):
    """A linear model for drifting streams that takes raw rows and has nothing to tune.

    Numbers may have any scale, strings are categories, and `None` and NaN are missing values.
    Dates are read as their calendar, lists of strings as flags, and nested mappings by path.
    It keeps shared weights, corrections with memories from one row to thousands, corrections for
    each task, and a pool of past concepts, and it learns how far to trust each. A row that has a
    time gets a forecast for its own distance from the last label, from its task's history.

    The parameters that start with `max_` only bound its memory and time.

    Parameters
    ----------
    time_column
        The key of the date or number that says when a row happens. By default it is the first date
        that is seen to move forward.
    task_column
        The key of the row's task, in place of `task=`, which wins if it is given. It is no feature.
    offset_column
        The key of another model's prediction, or of its probability of the second class. Answers
        start from it, and move away as far as that has proved better.
    categorical
        The keys of numbers that are codes, such as a postcode.
    text
        The keys of strings that are to be read as words.
    max_features
        Past this many features and category levels, the rarest make room, with one warning.
    max_tasks
        Past this many tasks, or 256 MB of their weights, the one learnt longest ago is dropped.
        Its level is kept, for up to 128 times as many tasks. A limit under 10,000 warns once.
    max_dense
        The most features whose correlations are tracked, at a cost that is quadratic in their
        number: frequent ones, and the first 64 to arrive unless the rows are wide.
    max_concepts
        The past concepts kept for streams without ids. The one used longest ago gives way.
    delay
        How many rows are learnt between a row's prediction and its label. `"auto"` measures it from
        the calls, and until predictions have come back with labels, gives the answer that is safe
        far ahead. A number is believed. At 0, a model that sees labels come late warns once.

    Examples
    --------
    >>> import driftcl
    >>> model = driftcl.AdaptiveRegressor()
    >>> for shop, slope in [("north", 3.0), ("south", -1.0)]:
    ...     for i in range(500):
    ...         x = {"price": 100 + i % 11, "day": ("work", "rest")[i % 2]}
    ...         model.learn_one(x, 50 + slope * (x["price"] - 105), task=shop)
    >>> x = {"price": 110, "day": "work"}
    >>> [round(model.predict_one(x, task=task)) for task in (None, "north", driftcl.SHARED)]
    [45, 65, 55]
    >>> round(model.coefficients("north")["price"], 1)
    3.0

    References
    ----------
    Bierman (1977), Factorization Methods for Discrete Sequential Estimation. Herbster and Warmuth
    (1998), Tracking the Best Expert. Bousquet and Warmuth (2002), Tracking a Small Set of Experts
    by Mixing Past Posteriors.
    """

    def __init__(
        self,
        *,
        time_column: Hashable = None,
        task_column: Hashable = None,
        offset_column: Hashable = None,
        categorical: Names = (),
        text: Names = (),
        max_features: int = 2**18,
        max_tasks: int = 10_000,
        max_dense: int = 256,
        max_concepts: int = 8,
        delay: Delay = "auto",
    ) -> None:
        columns = Columns(time_column, task_column, offset_column, categorical, text)
        self._set_up(None, delay, columns, max_features, max_tasks, max_dense, max_concepts)

    def coefficients(self, task: Hashable = None) -> dict[Hashable, float]:
        """The weights that `predict_one(x, task)` uses, in the features' own units.

        A category has one for each level, named `"feature=level"`. For a row with a time, the
        history of labels adds to what these give, as `debug_one` shows.
        """
        return self._coefficients(task)

    def intercept(self, task: Hashable = None) -> float:
        """The intercept that goes with `coefficients(task)`."""
        return self._intercept(task)

    def drift(self, task: Hashable = None) -> Drift:
        """How far, and in which features, the present or a task lies from the shared model."""
        return self._drift(task)

    def debug_one(self, x: Row, task: Hashable = None) -> str:
        """A table of what each feature adds to the prediction, with the value that was used."""
        with self._lock:
            table, engine = self._explain(x, task), self._engine
            x, task = self._split(x, task)
            is_negative = engine.final_prediction(engine.inspect(x, task), task)[0] < 0
            return table + HELD_AT_ZERO if is_negative and engine.has_floor() else table


class AdaptiveClassifier(AdaptiveLearner, ModelClassifier):
    """The logistic form of `AdaptiveRegressor`, for two classes or many. New ones may arrive.

    With two classes, coefficients are on the log-odds of a `label`: by default `True` or 1, or
    else the one that sorts last. With more, they are on the softmax score of the `label` named.

    Parameters
    ----------
    max_classes
        A row that would bring one class more than this is refused.
    time_column, task_column, offset_column, categorical, text, delay
        As for `AdaptiveRegressor`. With an offset there are two classes.
    max_features, max_tasks, max_dense, max_concepts
        As for `AdaptiveRegressor`.

    Examples
    --------
    >>> import driftcl
    >>> model = driftcl.AdaptiveClassifier()
    >>> for i in range(300):
    ...     kelvin = 250 + i * 37 % 150
    ...     state = "ice" if kelvin < 273 else "water" if kelvin < 373 else "steam"
    ...     model.learn_one({"kelvin": kelvin}, state)
    >>> [model.predict_one({"kelvin": kelvin}) for kelvin in (255, 320, 395)]
    ['ice', 'water', 'steam']

    References
    ----------
    See `AdaptiveRegressor`.
    """

    def __init__(
        self,
        *,
        time_column: Hashable = None,
        task_column: Hashable = None,
        offset_column: Hashable = None,
        categorical: Names = (),
        text: Names = (),
        max_features: int = 2**18,
        max_tasks: int = 10_000,
        max_dense: int = 256,
        max_concepts: int = 8,
        max_classes: int = 256,
        delay: Delay = "auto",
    ) -> None:
        self.max_classes = check_count("max_classes", max_classes, least=2)
        columns = Columns(time_column, task_column, offset_column, categorical, text)
        limits = max_features, max_tasks, max_dense, max_concepts
        self._set_up(self.max_classes, delay, columns, *limits)

    def coefficients(self, task: Hashable = None, label: Any = None) -> dict[Hashable, float]:
        """The weights that `predict_proba_one(x, task)` uses, in the features' own units."""
        return self._coefficients(task, label)

    def intercept(self, task: Hashable = None, label: Any = None) -> float:
        """The intercept that goes with `coefficients(task, label)`."""
        return self._intercept(task, label)

    def drift(self, task: Hashable = None, label: Any = None) -> Drift:
        """How far, and in which features, the present or a task lies from the shared model."""
        return self._drift(task, label)

    def debug_one(self, x: Row, task: Hashable = None, label: Any = None) -> str:
        """A table of what each feature adds to a label's score: by default, the likeliest's."""
        with self._lock:
            label = self.predict_one(x, task) if label is None else label
            return f"Label: {shown(label)}\n{self._explain(x, task, label)}"
