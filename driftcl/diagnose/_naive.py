"""The naive forecasts. Each works within the row's task."""

from __future__ import annotations

import collections
from collections.abc import Callable, Hashable
from typing import Any

from river import base, stats

from driftcl import SHARED


class Mean(base.Regressor):
    """The mean target of the row's task so far, or else of all."""

    def __init__(self) -> None:
        self._means: dict[Hashable, Any] = collections.defaultdict(stats.Mean)

    def learn_all(self, keys: list[Any], y: float) -> None:
        for key in {SHARED, *keys}:
            self._means[key].update(y)

    def learn_one(self, x: Any, y: Any, task: Hashable = SHARED) -> None:
        self.learn_all([task], y)

    def predict_one(self, x: Any, task: Hashable = SHARED) -> float:
        return self._means[task if task in self._means else SHARED].get()


class LastValue(base.Regressor):
    """The last target of the row's task, or else of any."""

    def __init__(self) -> None:
        self._last: dict[Hashable, float] = {SHARED: 0.0}

    def learn_one(self, x: Any, y: Any, task: Hashable = SHARED) -> None:
        self._last[task] = self._last[SHARED] = y

    def predict_one(self, x: Any, task: Hashable = SHARED) -> float:
        return self._last.get(task, self._last[SHARED])


class Majority(base.Classifier):
    """The classes' shares in the row's task so far, starting from those in all tasks."""

    def __init__(self) -> None:
        self._counts: dict[Hashable, Any] = collections.defaultdict(collections.Counter)

    def learn_one(self, x: Any, y: Any, task: Hashable = SHARED) -> None:
        for key in {task, SHARED}:
            self._counts[key][y] += 1

    def predict_proba_one(self, x: Any, task: Hashable = SHARED, **_: Any) -> Any:
        everywhere = self._counts[SHARED]
        own, total = self._counts.get(task, everywhere), everywhere.total()
        rows = own.total() + 10
        return {y: (own[y] + 10 * count / total) / rows for y, count in everywhere.items()}


class LastLabel(Majority):
    """The last label of the row's task, with the rate at which labels have repeated."""

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[Hashable, Any] = {}
        self._repeats: dict[Any, Any] = collections.defaultdict(collections.Counter)

    def learn_one(self, x: Any, y: Any, task: Hashable = SHARED) -> None:
        super().learn_one(x, y)
        if task in self._last:
            self._repeats[self._last[task]][y == self._last[task]] += 1
        self._last[task] = self._last[SHARED] = y

    def predict_proba_one(self, x: Any, task: Hashable = SHARED, **_: Any) -> Any:
        if not self._last:
            return {}
        last = self._last.get(task, self._last[SHARED])
        repeats, others = self._repeats[last], super().predict_proba_one(x)
        # The last label stays the likeliest.
        repeat_rate = max(0.501, (repeats[True] + 1) / (repeats.total() + 2))
        rest = 1 - others.pop(last)
        return {last: repeat_rate} | {
            y: (1 - repeat_rate) * share / rest for y, share in others.items()
        }


class Seasonal:
    """`place` gives the place in the season of the time in the column `clock`."""

    def __init__(self, clock: str, place: Callable[[Any], Hashable], by_task: bool) -> None:
        super().__init__()
        self.clock, self.place, self.by_task = clock, place, by_task

    def _key(self, x: Any, task: Hashable) -> Hashable:
        return task if self.by_task else SHARED, self.place(x[self.clock])


class SeasonalValue(Seasonal, LastValue):
    """The last target at the same place in the season."""

    def learn_one(self, x: Any, y: Any, task: Hashable = SHARED) -> None:
        super().learn_one(x, y, task)
        self._last[self._key(x, task)] = self._last[self._key(x, SHARED)] = y

    def predict_one(self, x: Any, task: Hashable = SHARED) -> float:
        return self._last.get(self._key(x, task), super().predict_one(x, task))


class SeasonalShares(Seasonal, Majority):
    """The classes' shares at the same place in the season."""

    def learn_one(self, x: Any, y: Any, task: Hashable = SHARED) -> None:
        super().learn_one(x, y, self._key(x, task))

    def predict_proba_one(self, x: Any, task: Hashable = SHARED, **_: Any) -> Any:
        return super().predict_proba_one(x, self._key(x, task))


class OffsetValue(Mean):
    """The prediction in a column, where the row has one."""

    def __init__(self, column: str) -> None:
        super().__init__()
        self.column = column

    def predict_one(self, x: Any, task: Hashable = SHARED) -> float:
        return super().predict_one(x, task) if x.get(self.column) is None else x[self.column]


class OffsetProbability(Majority):
    def __init__(self, column: str) -> None:
        super().__init__()
        self.column = column

    def predict_proba_one(self, x: Any, task: Hashable = SHARED, **_: Any) -> Any:
        p = x.get(self.column)
        return super().predict_proba_one(x, task) if p is None else {False: 1 - p, True: p}
