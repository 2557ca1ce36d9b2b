"""The models that `evaluate` compares. Each is given the row, its calendar and its task."""

from __future__ import annotations

import datetime
from collections.abc import Hashable
from typing import Any

from river import base, forest, linear_model, optim, preprocessing
from river.datasets.base import BINARY_CLF, REG

import driftcl
from driftcl.core._checks import LARGEST
from driftcl.core._protocol import flush, takes_task
from driftcl.diagnose._naive import (
    LastLabel,
    LastValue,
    Majority,
    Mean,
    OffsetProbability,
    OffsetValue,
    SeasonalShares,
    SeasonalValue,
)
from driftcl.diagnose._schedule import Schedule
from driftcl.diagnose._table import InputTable
from driftcl.serving._options import learner_class

ADAPTIVE, BOOSTED, PROX = "driftcl Adaptive", "driftcl Boosted", "driftcl Prox"
LEARNERS = {ADAPTIVE: "adaptive", BOOSTED: "boosted"}  # their names for --model
MEAN, MAJORITY, LAST_VALUE, LAST_LABEL = "Mean", "Majority class", "Last value", "Last label"
INCUMBENT, SEASONAL = "Your model", "Seasonal naive"
SHORT_SAMPLE = 1500  # rows, past which River's forest and the proximal learner would take too long
TASK = ("task",)  # no column has this name
SMOOTHING = 0.02  # the weight of the classes' shares in a forest's probabilities, which can be zero


def own_settings(table: InputTable, delay: int | None, family: str) -> dict[str, Any]:
    """What the user's options tell the adaptive or the boosted learner."""
    given = {
        "delay": delay,
        "time_column": table.time if table.options.time else None,
        "offset_column": table.offset,
        "monotone": table.monotone if family == "boosted" else None,
    }
    return {name: value for name, value in given.items() if value}


def candidate_models(table: InputTable, schedule: Schedule, delay: int) -> dict[str, Any]:
    """The naive ones come last."""
    kind, models = table.kind, {}
    for name, family in LEARNERS.items():
        settings = own_settings(table, delay, family)
        if "monotone" in settings and not table.is_second_positive:
            settings["monotone"] = {key: -sign for key, sign in table.monotone.items()}
        models[name] = learner_class(family, kind != REG)(**settings)
    if table.offset:
        models[INCUMBENT] = (OffsetValue if kind == REG else OffsetProbability)(table.offset)
    models |= _rivers(table, is_short=len(schedule.known) <= SHORT_SAMPLE)
    if table.clock and (season := schedule.season()):
        seasonal = SeasonalValue if kind == REG else SeasonalShares
        models[SEASONAL] = seasonal(table.clock, season[1], bool(table.options.task))
    if kind == REG:
        return models | {MEAN: Mean(), LAST_VALUE: LastValue()}
    return models | {MAJORITY: Majority(), LAST_LABEL: LastLabel()}


def _rivers(table: InputTable, is_short: bool) -> dict[str, Any]:
    kind, models = table.kind, {}
    encoded: Any = EncodedRegressor if kind == REG else EncodedClassifier
    linear: Any = linear_model.SoftmaxRegression
    if kind in (REG, BINARY_CLF):
        linear = linear_model.LinearRegression if kind == REG else linear_model.LogisticRegression
        if is_short:
            prox = driftcl.ProxRegressor if kind == REG else driftcl.ProxClassifier
            models[PROX] = encoded(prox())
    # River's default, and a second step size: one suits wide rows, the other many classes.
    for rate in (0.01, 0.001 if kind == REG else 0.1):
        models[f"River {linear.__name__}, lr {rate}"] = encoded(linear(optim.SGD(rate)))
    if is_short and kind == REG:
        models["River ARFRegressor"] = encoded(forest.ARFRegressor(seed=0), is_forest=True)
    elif is_short:
        nominal = [*map(repr, [*table.columns["Categories"], TASK])]
        trees = forest.ARFClassifier(nominal_attributes=nominal, seed=0)
        models["River ARFClassifier"] = encoded(trees, is_forest=True)
    return models


class Encoded:
    """What a careful River user would write around a model that takes only tidy numbers.

    Missing values are dropped and numbers scaled. A linear model gets a flag for each category,
    each part of the calendar and the task. A forest gets the calendar as numbers, and categories as
    they are or, in regression, as their mean targets so far. Any regressor gets the task's mean
    target so far.
    """

    def __init__(self, model: Any, is_forest: bool = False) -> None:
        self.model, self.is_forest = model, is_forest
        self._takes_task = takes_task(model)
        self._scaler = preprocessing.StandardScaler()
        self._means = Mean() if isinstance(model, base.Regressor) else None

    def _split(self, x: dict[Any, Any], task: Hashable) -> tuple[dict[Any, float], dict[Any, Any]]:
        """The numbers and the categories."""
        numbers: dict[Any, float] = {}
        levels: dict[Any, Any] = {} if task is None or self._takes_task else {TASK: str(task)}
        for name, value in x.items():
            if type(value) is float:
                numbers[name] = max(-LARGEST, min(LARGEST, value))
            elif isinstance(value, datetime.datetime):
                parts = {"hour": value.hour, "weekday": value.weekday(), "month": value.month}
                if not self.is_forest:
                    parts["week_hour"] = 24 * value.weekday() + value.hour
                (numbers if self.is_forest else levels).update({(name, p): parts[p] for p in parts})
            elif type(value) is bool and self.is_forest:
                numbers[name] = float(value)
            elif value:
                levels[name] = value
        if self._means:
            numbers |= {key[0]: self._means.predict_one({}, key) for key in self._averaged(levels)}
        return numbers, levels

    def _averaged(self, levels: dict[Any, Any]) -> list[tuple[Any, Any]]:
        return [item for item in levels.items() if self.is_forest or item[0] is TASK]

    def _encoded(self, numbers: dict[Any, float], levels: dict[Any, Any]) -> dict[Any, Any]:
        scaled = self._scaler.transform_one(numbers)
        if self.is_forest:  # it sorts the names, so they must be of one type
            return {repr(k): v for k, v in (scaled if self._means else scaled | levels).items()}
        return scaled | dict.fromkeys(levels.items(), 1.0)

    def _ask(self, method: Any, x: dict[Any, Any], task: Hashable) -> Any:
        features = self._encoded(*self._split(x, task))
        return method(features, task=task) if self._takes_task else method(features)

    def learn_one(self, x: dict[Any, Any], y: Any, task: Hashable = None) -> None:
        numbers, levels = self._split(x, task)
        self._scaler.learn_one(numbers)
        keywords = {"task": task} if self._takes_task else {}
        self.model.learn_one(self._encoded(numbers, levels), y, **keywords)
        if self._means:
            self._means.learn_all(self._averaged(levels), y)

    def predict_one(self, x: dict[Any, Any], task: Hashable = None, **_: Any) -> Any:
        return self._ask(self.model.predict_one, x, task)

    def flush(self) -> None:
        flush(self.model)


class EncodedRegressor(Encoded, base.Regressor):
    pass


class EncodedClassifier(Encoded, base.Classifier):
    def __init__(self, model: Any, is_forest: bool = False) -> None:
        super().__init__(model, is_forest)
        self._shares = Majority()

    def learn_one(self, x: dict[Any, Any], y: Any, task: Hashable = None) -> None:
        super().learn_one(x, y, task)
        self._shares.learn_one(x, y)

    def predict_proba_one(self, x: dict[Any, Any], task: Hashable = None, **_: Any) -> Any:
        probabilities = self._ask(self.model.predict_proba_one, x, task)
        if not self.is_forest:
            return probabilities
        smoothing = SMOOTHING if any(probabilities.values()) else 1.0
        shares = self._shares.predict_proba_one(x).items()
        return {
            y: (1 - smoothing) * probabilities.get(y, 0.0) + smoothing * share
            for y, share in shares
        }
