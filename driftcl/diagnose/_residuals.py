"""The rows with nothing left that tells their order, and the boosted learner's errors on them."""

from __future__ import annotations

import collections
import dataclasses
import functools
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from river.datasets.base import REG
from scipy import stats

import driftcl
from driftcl.core._durations import DAY
from driftcl.core._progress import with_progress
from driftcl.diagnose._metrics import MIN_PROBABILITY
from driftcl.diagnose._table import InputTable, seconds
from driftcl.streams._base import TaskRow

# A cycle is a feature once the rows span it this long. Any sooner, it would tell their order.
CYCLES = {"hour": ("%H", 3 * DAY), "weekday": ("%w", 13 * DAY), "month": ("%m", 700 * DAY)}
MAX_CLASSES = 12  # whose probabilities are followed, the commonest first
MAX_REDONE = 5000


@dataclasses.dataclass(frozen=True)
class Cycle:
    """The name of a feature that is a part of a time."""

    column: str
    part: str


class OrderFreeRows:
    """A model that knew the date or the row's number could learn the drift, and so hide it."""

    def __init__(self, table: InputTable, rows: Sequence[TaskRow]) -> None:
        self.table, self._rows = table, rows
        self.targets = [y for _, y, _ in rows]
        self.tasks = [task if table.is_panel else None for _, _, task in rows]
        numbers: dict[Hashable, int] = {}
        self.task_numbers = np.array([numbers.setdefault(t, len(numbers)) for t in self.tasks])
        self.counters = [name for name in table.columns["Numbers"] if _counts(self._cells(name))]
        self.blocks = [name for name in table.columns["Categories"] if _runs(self._cells(name))]
        self.times: dict[str, bool] = {}  # whether each is in order
        self._cycles: list[tuple[Cycle, str]] = []
        for name in table.columns["Times"]:
            times = [seconds(moment) for moment in self._cells(name)]
            self.times[name] = _counts(times) and times[0] < times[-1]
            span = float(np.ptp(np.quantile(times, [0.01, 0.99]))) if times else 0.0
            self._cycles += [
                (Cycle(name, part), code) for part, (code, least) in CYCLES.items() if span >= least
            ]
        self._hidden = [*self.counters, *self.times]
        commonest = collections.Counter(self.targets).most_common(MAX_CLASSES)
        self.n_unusual = len(rows) - commonest[0][1]  # rows without the commonest target
        self.classes: list[Any] = [None]
        self.outcomes = np.array(self.targets, object)[:, None]
        if table.kind != REG:
            self.classes = [y for y, _ in commonest] if table.positive is None else [True]
            self.outcomes = self.outcomes == np.array(self.classes, object)
        self.outcomes = self.outcomes.astype(float)

    def _cells(self, name: str) -> list[Any]:
        return [cell for x, _, _ in self._rows if (cell := x.get(name)) is not None]

    def levels(self, name: str) -> Any:
        """A number for each row's level of a category."""
        return np.unique([str(x.get(name)) for x, _, _ in self._rows], return_inverse=True)[1]

    @functools.cached_property
    def groupings(self) -> list[Any]:
        """Ways to number the rows, by run or by task, such that their differences are not drift."""
        return [*map(self.levels, self.blocks), self.task_numbers]

    def strata(self) -> Any:
        """A number for each row's combination of the `groupings`."""
        return np.unique(np.column_stack(self.groupings), axis=0, return_inverse=True)[1].ravel()

    def __len__(self) -> int:
        return len(self._rows)

    def features(self, i: int) -> dict[Hashable, Any]:
        whole = self._rows[i][0]
        x = dict(whole)
        for name in self._hidden:
            x.pop(name, None)
        for cycle, code in self._cycles:
            if moment := whole.get(cycle.column):
                x[cycle] = "#" + moment.strftime(code)
        return x

    def predictions(self, order: Sequence[int], title: str) -> Any:
        """Predict each row and then learn it, in this order. The result is in the rows' own."""
        model, predictions = self._new_model(), np.zeros(self.outcomes.shape)
        for i in with_progress(order, title, len(order)):
            x = self.features(i)
            predictions[i] = self._predict(model, x, self.tasks[i])
            model.learn_one(x, self.targets[i], task=self.tasks[i])
        return predictions

    def without_warm_up(self, predictions: Any, order: Sequence[int]) -> Any:
        """Predict the first rows again with a model of later rows, since they met a cold start."""
        model, predictions = self._new_model(), predictions.copy()
        count = min(len(order) // 3, MAX_REDONE)
        for i in order[count : 3 * count]:
            model.learn_one(self.features(i), self.targets[i], task=self.tasks[i])
        for i in order[:count]:
            predictions[i] = self._predict(model, self.features(i), self.tasks[i])
        return predictions

    def losses(self, predictions: Any) -> Any:
        """Squared errors, or log-losses in which the classes that are not followed are one."""
        if self.table.kind == REG:
            return (self.outcomes - predictions)[:, 0] ** 2
        own, rest = (self.outcomes * predictions).sum(axis=1), 1 - predictions.sum(axis=1)
        return -np.log(np.maximum(np.where(self.outcomes.any(axis=1), own, rest), MIN_PROBABILITY))

    def _new_model(self) -> Any:
        return (driftcl.BoostedRegressor if self.table.kind == REG else driftcl.BoostedClassifier)()

    def _predict(self, model: Any, x: Any, task: Hashable) -> Any:
        if self.table.kind == REG:
            return model.predict_one(x, task)
        probabilities = model.predict_proba_one(x, task)
        return [probabilities.get(label, 0.0) for label in self.classes]


def _counts(cells: Sequence[float]) -> bool:
    """Whether the values only rise, or only fall, or very nearly so."""
    values = np.array(cells, float)
    if len(values) < 20 or values.min() == values.max():
        return False
    steps, ranks = np.diff(values), stats.rankdata(values)
    is_monotone = (steps >= 0).all() or (steps <= 0).all()
    return bool(is_monotone or abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) > 0.995)


def _runs(cells: Sequence[str]) -> bool:
    """Whether each level comes in one long run."""
    n_runs = 1 + sum(cell != before for before, cell in itertools.pairwise(cells))
    return 1 < n_runs == len(set(cells)) <= len(cells) / 5
