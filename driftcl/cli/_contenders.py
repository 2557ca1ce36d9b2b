"""The models that `evaluate` compares, and the rows as they are shown to them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from river import base, dummy, linear_model, optim, preprocessing
from river.datasets.base import BINARY_CLF, REG

import driftcl
from driftcl.streams._base import TaskRow, TaskStream
from driftcl.streams._column import MAX_DISTINCT
from driftcl.streams._file import FileStream

OURS = "driftcl Adaptive"
LARGEST = 1e50


class Prepared(TaskStream):
    """A file's rows with free text split into words, and without columns of unique ids."""

    def __init__(self, source: FileStream) -> None:
        super().__init__(source.task, source.n_features, source.n_samples)
        self.source = source
        self.columns: dict[str, list[str]] = {
            role: []
            for role in ("Numbers", "Categories", "Text", "Left out, as nearly every value differs")
        }
        numbers, categories, self._texts, self._ids = self.columns.values()
        for column in source.features.values():
            mostly_once = len(column.values) >= 0.9 * column.values.total() >= 45
            if column.kind not in ("category", "code"):
                numbers.append(column.name)
            elif column.is_declared_category or not (
                mostly_once or len(column.values) >= MAX_DISTINCT
            ):
                categories.append(column.name)
            elif sum(str(v).count(" ") for v in column.values) >= 2 * len(column.values):
                self._texts.append(column.name)
            else:
                (self._ids if mostly_once else categories).append(column.name)

    def _rows(self) -> Iterator[TaskRow]:
        # River's binary models need False and True.
        positive = max(self.source.labels) if self.task == BINARY_CLF else None
        for x, y, task in self.source._rows():
            for name in self._ids:
                x.pop(name, None)
            for name in self._texts:
                words = re.findall(r"\w\w+", (x.pop(name, None) or "").lower())
                x.update(((name, word), True) for word in words)
            yield x, y if positive is None else y == positive, task


class Encoder(base.Transformer):
    """What a River user would write: drop gaps, scale the numbers, and one-hot the categories."""

    def __init__(self) -> None:
        self._scaler = preprocessing.StandardScaler()

    def learn_one(self, x: dict[Any, Any]) -> None:
        self._scaler.learn_one(_numbers(x))

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        flags = {
            (name, value): 1.0 for name, value in x.items() if value is True or type(value) is str
        }
        return self._scaler.transform_one(_numbers(x)) | flags


def _numbers(x: dict[Any, Any]) -> dict[Any, float]:
    return {
        name: max(-LARGEST, min(LARGEST, value))
        for name, value in x.items()
        if type(value) is float
    }


class LastValue(base.Regressor):
    """Repeats the last target."""

    def __init__(self) -> None:
        self._last = 0.0

    def learn_one(self, x: Any, y: Any) -> None:
        self._last = y

    def predict_one(self, x: Any) -> float:
        return self._last


def contenders(kind: str) -> dict[str, Any]:
    """The naive one comes last."""
    models: dict[str, Any] = {
        OURS: (driftcl.AdaptiveRegressor if kind == REG else driftcl.AdaptiveClassifier)()
    }
    river: Any = linear_model.SoftmaxRegression
    if kind in (REG, BINARY_CLF):
        river = linear_model.LinearRegression if kind == REG else linear_model.LogisticRegression
        models["driftcl Prox"] = (
            Encoder() | (driftcl.ProxRegressor if kind == REG else driftcl.ProxClassifier)()
        )
    # River's default, and a second step size: one suits wide rows, the other many classes.
    for rate in (0.01, 0.001 if kind == REG else 0.1):
        models[f"River {river.__name__}, lr {rate}"] = Encoder() | river(optim.SGD(rate))
    if kind == REG:
        return models | {"Last value": LastValue()}
    return models | {"Last label": dummy.NoChangeClassifier()}
