"""The running loss of the forecasts as they were issued, beside that of a naive forecast."""

from __future__ import annotations

import math
from typing import Any

import cython
from cython import Py_ssize_t
from cython.cimports.libc.math import log

MEMORY = cython.declare(cython.double, 1000.0)  # in labels, of the recent means
MOST_POINTS = cython.declare(Py_ssize_t, 256)
MOST_TASKS = cython.declare(Py_ssize_t, 10_000)
LEAST_CHANCE = cython.declare(cython.double, 1e-15)
NAN = cython.declare(object, math.nan)


@cython.final
@cython.cclass
class Mean:
    """The mean of all values, and a recent one that forgets 1/`MEMORY` of the past at each."""

    count = cython.declare(cython.double, visibility="readonly")
    total: cython.double
    recent_count: cython.double
    recent_total: cython.double

    def __init__(self, state: Any = (0.0, 0.0, 0.0, 0.0)) -> None:
        self.count, self.total, self.recent_count, self.recent_total = state

    @cython.cfunc
    def add(self, value: float) -> cython.void:
        self.count, self.total = self.count + 1.0, self.total + value
        self.recent_count += 1.0 - self.recent_count / MEMORY
        self.recent_total += value - self.recent_total / MEMORY

    def means(self) -> Any:
        if not self.count:
            return None
        return {"overall": self.total / self.count, "recent": self.recent_total / self.recent_count}

    def get_state(self) -> list:
        return [self.count, self.total, self.recent_count, self.recent_total]


@cython.final
@cython.cclass
class Scorecard:
    """A quantity is scored by absolute error, beside the task's last label. A class is scored by
    log loss, beside the shares of the classes so far.

    `_marks` has (rows learnt, labels scored, total loss, total naive loss) at even steps. `clock`
    is a function that gives the first of those.
    """

    _clock: Any
    _loss: Mean
    _naive_loss: Mean
    _coverage: Mean
    _last_labels: dict
    _class_counts: list
    _marks: list
    _step: cython.double

    def __init__(self, clock: Any = None) -> None:
        self._clock = clock
        self._loss, self._naive_loss, self._coverage = Mean(), Mean(), Mean()
        self._last_labels, self._class_counts, self._marks, self._step = {}, [], [], 8.0

    def last_label(self, task: Any) -> Any:
        """The naive forecast: for a new task the last of any, and NaN before the first."""
        label = self._last_labels.get(task)
        return self._last_labels.get(None, NAN) if label is None else label

    def add_quantity(self, y: float, task: Any, forecast: tuple) -> None:
        """`forecast` is the prediction, the naive one, and an interval's ends if there are any."""
        prediction: float = forecast[0]
        naive: float = forecast[1]
        if naive == naive:
            self._add(abs(y - prediction), abs(y - naive))
            if len(forecast) == 4:
                self._coverage.add(1.0 if forecast[2] <= y <= forecast[3] else 0.0)
        labels = self._last_labels
        if task is not None and task not in labels and len(labels) > MOST_TASKS:
            del labels[next(filter(_is_task, labels))]
        labels[None] = labels[task] = y

    def add_class(self, number: Py_ssize_t, chances: tuple) -> None:
        """A row is not scored if the model had yet to meet its class, or any other."""
        counts = self._class_counts
        while len(counts) <= number:
            counts.append(0)
        if number < len(chances) and len(chances) > 1:
            share: float = (counts[number] + 1) / (sum(counts) + max(len(counts), len(chances)))
            chance: float = chances[number]
            self._add(-log(max(chance, LEAST_CHANCE)), -log(share))
        counts[number] += 1

    @cython.cfunc
    def _add(self, loss: float, naive_loss: float) -> cython.void:
        self._loss.add(loss)
        self._naive_loss.add(naive_loss)
        if self._loss.count >= self._step * (len(self._marks) + 1):
            self._marks.append(
                [self._clock(), self._loss.count, self._loss.total, self._naive_loss.total]
            )
            if len(self._marks) >= MOST_POINTS:
                self._marks, self._step = self._marks[1::2], 2.0 * self._step

    def summary(self) -> Any:
        """None until a label has been scored."""
        if not self._loss.count:
            return None
        is_quantity = not self._class_counts
        return {
            "metric": "MAE" if is_quantity else "log loss",
            "naive_forecast": "last label" if is_quantity else "class shares",
            "labels": int(self._loss.count),
            "model": self._loss.means(),
            "naive": self._naive_loss.means(),
            "coverage": self._coverage.means(),
        }

    def history(self) -> list:
        """The mean losses in each stretch of the stream, with the rows learnt by its end."""
        points, before = [], [0.0, 0.0, 0.0, 0.0]
        for mark in self._marks:
            n = mark[1] - before[1]
            losses = {"model": (mark[2] - before[2]) / n, "naive": (mark[3] - before[3]) / n}
            points.append({"row": int(mark[0]), **losses})
            before = mark
        return points

    def get_state(self) -> dict:
        return {
            "means": [mean.get_state() for mean in (self._loss, self._naive_loss, self._coverage)],
            "last labels": dict(self._last_labels),
            "class counts": list(self._class_counts),
            "marks": list(self._marks),
            "step": self._step,
        }

    def set_state(self, state: dict) -> None:
        self._loss, self._naive_loss, self._coverage = map(Mean, state["means"])
        self._last_labels, self._class_counts = state["last labels"], state["class counts"]
        self._marks, self._step = state["marks"], state["step"]


def _is_task(task: Any) -> bool:
    return task is not None
