"""The rows with nothing left that tells their order, and the boosted learner's errors on them."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from river.datasets.base import REG
from scipy import stats

import driftcl
from driftcl.cli._metrics import LEAST_CHANCE
from driftcl.cli._table import Table, seconds
from driftcl.core._text import with_progress
from driftcl.streams._base import TaskRow

DAY = 86_400
# A cycle is a feature once the rows span it this long. Any sooner, it would tell their order.
CYCLES = {"hour": ("%H", 3 * DAY), "weekday": ("%w", 21 * DAY), "month": ("%m", 700 * DAY)}
MOST_CLASSES = 12  # whose chances are followed, the commonest first


@dataclasses.dataclass(frozen=True)
class Cycle:
    """The name of a feature that is a part of a time."""

    column: str
    part: str


@dataclasses.dataclass
class Pass:
    """Test-then-train results, at each row's own place. `residuals` has a column for each class."""

    residuals: Any
    information: Any  # the loss's curvature
    losses: Any
    is_warm: Any


class BlindRows:
    """A model that knew the date or the row's number could learn the drift, and so hide it."""

    def __init__(self, table: Table, rows: Sequence[TaskRow]) -> None:
        self.table, self._rows = table, rows
        self.targets = [y for _, y, _ in rows]
        self.tasks = [task if table.is_panel else None for _, _, task in rows]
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
        commonest = collections.Counter(self.targets).most_common(MOST_CLASSES)
        self.classes = [True] if table.positive is not None else [y for y, _ in commonest]

    def _cells(self, name: str) -> list[Any]:
        return [cell for x, _, _ in self._rows if (cell := x.get(name)) is not None]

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

    def learn(self, order: Iterable[int], title: str) -> Pass:
        """Predict each row and then learn it, in this order."""
        is_regression, n = self.table.kind == REG, len(self)
        model: Any = (driftcl.BoostedRegressor if is_regression else driftcl.BoostedClassifier)()
        expected = np.zeros((n, 1 if is_regression else len(self.classes)))
        losses, is_warm = np.zeros(n), np.zeros(n, bool)
        for count, i in enumerate(with_progress(order, title, n)):
            x, y, task = self.features(i), self.targets[i], self.tasks[i]
            if is_regression:
                expected[i] = model.predict_one(x, task)
            else:
                chances = model.predict_proba_one(x, task)
                expected[i] = [chances.get(label, 0.0) for label in self.classes]
                losses[i] = -math.log(max(chances.get(y, 0.0), LEAST_CHANCE))
            is_warm[i] = count >= min(500, n // 10)
            model.learn_one(x, y, task=task)
        if is_regression:
            residuals = np.array(self.targets, float)[:, None] - expected
            return Pass(residuals, np.ones((n, 1)), residuals[:, 0] ** 2, is_warm)
        hits = np.array([[y == label for label in self.classes] for y in self.targets])
        return Pass(hits - expected, expected * (1 - expected), losses, is_warm)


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
