"""The running loss of the forecasts as they were issued, beside that of a naive forecast."""

from __future__ import annotations

from collections.abc import Callable
from math import log, nan
from typing import Any

from driftcl._native.serving import RunningMean

WINDOW = 1000.0  # in labels, of the recent means
MAX_POINTS = 256
MAX_TASKS = 10_000
MIN_PROBABILITY = 1e-15


class Scorecard:
    """A regression is scored by absolute error, beside the task's last label. A class is scored by
    log loss, beside the shares of the classes so far.

    `points` has (rows learnt, labels scored, total loss, total naive loss) at even steps.
    """

    def __init__(self, rows_learnt: Callable[[], int] = int) -> None:
        self._rows_learnt = rows_learnt
        self.loss, self.naive_loss, self.coverage = (RunningMean(WINDOW) for _ in range(3))
        self.last_labels: dict[Any, float] = {}
        self.class_counts: list[int] = []
        self.points: list[list[float]] = []
        self.step = 8.0

    def last_label(self, task: Any) -> float:
        """The naive forecast: for a new task the last of any, and NaN before the first."""
        label = self.last_labels.get(task)
        return self.last_labels.get(None, nan) if label is None else label

    def add_regression(self, y: float, task: Any, forecast: tuple[float, ...]) -> None:
        """`forecast` is the prediction, the naive one, and an interval's ends if there are any."""
        naive = forecast[1]
        if naive == naive:
            self._add(abs(y - forecast[0]), abs(y - naive))
            if len(forecast) == 4:
                self.coverage.add(forecast[2] <= y <= forecast[3])
        labels = self.last_labels
        if task is not None and task not in labels and len(labels) > MAX_TASKS:
            del labels[next(filter(_is_task, labels))]
        labels[None] = labels[task] = y

    def add_class(self, index: int, probabilities: tuple[float, ...]) -> None:
        """A row is not scored if the model had yet to meet its class, or any other."""
        counts, n_classes = self.class_counts, len(probabilities)
        while len(counts) <= index:
            counts.append(0)
        if index < n_classes and n_classes > 1:
            share = (counts[index] + 1) / (sum(counts) + max(len(counts), n_classes))
            self._add(-log(max(probabilities[index], MIN_PROBABILITY)), -log(share))
        counts[index] += 1

    def _add(self, loss: float, naive_loss: float) -> None:
        self.loss.add(loss)
        self.naive_loss.add(naive_loss)
        if self.loss.count >= self.step * (len(self.points) + 1):
            totals = [self.loss.count, self.loss.total, self.naive_loss.total]
            self.points.append([self._rows_learnt(), *totals])
            if len(self.points) >= MAX_POINTS:
                self.points, self.step = self.points[1::2], 2.0 * self.step

    def summary(self) -> dict[str, Any] | None:
        """None until a label has been scored."""
        if not self.loss.count:
            return None
        is_regression = not self.class_counts
        return {
            "metric": "MAE" if is_regression else "log loss",
            "naive_forecast": "last label" if is_regression else "class shares",
            "labels": int(self.loss.count),
            "model": _means(self.loss),
            "naive": _means(self.naive_loss),
            "coverage": _means(self.coverage),
        }

    def history(self) -> list[dict[str, float]]:
        """The mean losses in each stretch of the stream, with the rows learnt by its end."""
        found, before = [], [0.0, 0.0, 0.0, 0.0]
        for point in self.points:
            n = point[1] - before[1]
            losses = {"model": (point[2] - before[2]) / n, "naive": (point[3] - before[3]) / n}
            found.append({"row": int(point[0]), **losses})
            before = point
        return found


def _means(mean: RunningMean) -> dict[str, float] | None:
    if not mean.count:
        return None
    return {"overall": mean.total / mean.count, "recent": mean.recent_total / mean.recent_count}


def _is_task(task: Any) -> bool:
    return task is not None
