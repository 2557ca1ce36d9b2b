"""The path of a row through any learner: check everything first, and only then change the state."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from fastrlock.rlock import FastRLock

from driftcl.core._batch import as_list
from driftcl.core._checks import LARGEST, as_target, as_weight
from driftcl.core._tasks import check_task

if cython.compiled:
    from cython.cimports.driftcl.core._rows import Reader
    from cython.cimports.driftcl.core._vectors import Table
    from cython.cimports.fastrlock.rlock import lock_fastrlock, unlock_fastrlock
else:
    from driftcl.core._lock import lock_fastrlock, unlock_fastrlock
    from driftcl.core._rows import Reader
    from driftcl.core._vectors import Table

BOUND = cython.declare(cython.double, LARGEST)
BLOCK = cython.declare(Py_ssize_t, 256)


class Engine:
    """A learner's state and arithmetic. Subclasses supply `step` and `score`.

    `labels` is None for a regressor. The methods for one row take `lock` themselves, since
    that is quicker; for all others the caller holds it.
    """

    def __init__(self, reader: Reader, labels: Any, notices: Any) -> None:
        self.lock = FastRLock()
        self.reader = reader
        self.labels = labels
        self.notices = notices
        self.scores = Table(2)
        self._label_index = {} if labels is None else labels.index
        self._label_names = [] if labels is None else labels.names
        self._waiting = notices.waiting

    def step(self, target: float, weight: float, task: Any) -> cython.void:
        """Learn the row in `reader`. A classifier's target is the number of its label."""
        raise NotImplementedError

    def score(self, task: Any) -> cython.void:
        """Put the prediction for the row in `reader`, or each label's probability, in `scores`."""
        raise NotImplementedError

    def learn(self, x: Any, y: Any, w: Any, task: Any) -> None:
        lock_fastrlock(self.lock, -1, True)
        try:
            self._learn_row(x, y, w, task)
        finally:
            unlock_fastrlock(self.lock)

    def _learn_row(self, x: Any, y: Any, w: Any, task: Any) -> cython.void:
        target: float = -1.0
        if self.labels is None:
            if isinstance(y, float) or (type(y) is int and -(2**29) < y < 2**29):
                target = y
            else:
                target = as_target(y)
            if not abs(target) <= BOUND:
                target = as_target(y)
        elif (type(y) is bool or type(y) is int or type(y) is str) and y in self._label_index:
            target = self._label_index[y]
        else:
            self.labels.check(y, {})
        weight: float = -1.0
        if type(w) is float:
            weight = w
        if not 0.0 <= weight <= BOUND:
            weight = as_weight(w)
        if task is not None and type(task) is not int and type(task) is not str:
            check_task(task, True)
        self.reader.read(x)
        if weight == 0:
            return
        if self.labels is not None and target < 0:
            target = self.labels.add(y)
        if self.reader.unknown:
            self.reader.admit()
        self.step(target, weight, task)
        if self._waiting:
            self.notices.emit()

    def _score_row(self, x: Any, task: Any) -> cython.void:
        if task is not None and type(task) is not int and type(task) is not str:
            check_task(task, False)
        self.reader.read(x)
        if len(self._label_names) > self.scores.capacity:
            self.scores.reserve(len(self._label_names))
        self.score(task)

    def predict(self, x: Any, task: Any) -> Any:
        """A regressor's prediction, or a classifier's likeliest label."""
        lock_fastrlock(self.lock, -1, True)
        try:
            self._score_row(x, task)
            if self.labels is None:
                return float(self.scores.data[0])
            best: Py_ssize_t = 0
            for i in range(len(self._label_names)):
                if self.scores.data[i] > self.scores.data[best]:
                    best = i
            return self._label_names[best] if self._label_names else None
        finally:
            unlock_fastrlock(self.lock)

    def probabilities(self, x: Any, task: Any) -> dict:
        lock_fastrlock(self.lock, -1, True)
        try:
            self._score_row(x, task)
            answer = {}
            for i in range(len(self._label_names)):
                answer[self._label_names[i]] = float(self.scores.data[i])
            return answer
        finally:
            unlock_fastrlock(self.lock)

    def learn_batch(self, batch: Any, y: Any, w: Any, task: Any) -> None:
        ys = batch.column("y", y)
        labels: list = [] if self.labels is None else as_list(ys)
        if self.labels is None:
            targets: cython.double[::1] = _numbers(ys, as_target, -BOUND)
        else:
            _check_rows(labels, self.labels.check, {})
            targets = np.zeros(1)
        each_weight = batch.each_or_one("w", w)
        weights: cython.double[::1] = (
            np.full(batch.size, as_weight(w))
            if each_weight is None
            else _numbers(each_weight, as_weight, 0.0)
        )
        tasks: list = _tasks(batch, task, True)
        bound: cython.bint = self._prepare(batch)
        numbers: cython.const[cython.double][:, ::1] = np.zeros((1, 1))
        for i in range(len(tasks)):
            if bound and i % BLOCK == 0:
                numbers = batch.block(i, BLOCK)
            if weights[i] == 0:
                continue
            if not (bound and self.reader.read_bound(_row(numbers, i % BLOCK))):
                self.reader.read_declared(batch.row(i), batch.categories)
                self.reader.admit()
                if bound:
                    self.reader.bind(batch.columns)
            target: float = targets[i] if self.labels is None else self.labels.add(labels[i])
            self.step(target, weights[i], tasks[i])
        self.notices.emit()

    def score_batch(self, batch: Any, task: Any) -> Any:
        """One row of `scores` for each row of the batch."""
        tasks: list = _tasks(batch, task, False)
        width: Py_ssize_t = 1 if self.labels is None else len(self._label_names)
        self.scores.reserve(width)
        result = np.zeros((batch.size, width))
        out: cython.double[:, ::1] = result
        bound: cython.bint = self._prepare(batch)
        numbers: cython.const[cython.double][:, ::1] = np.zeros((1, 1))
        for i in range(len(tasks)):
            if bound and i % BLOCK == 0:
                numbers = batch.block(i, BLOCK)
            if bound:
                self.reader.read_bound(_row(numbers, i % BLOCK))
            else:
                self.reader.read_declared(batch.row(i), batch.categories)
            self.score(tasks[i])
            for j in range(width):
                out[i, j] = self.scores.data[j]
        return result

    def _prepare(self, batch: Any) -> bool:
        """Check a batch's features, and say whether its matrix can be read directly."""
        if batch.numbers is not None and self.reader.bind(batch.columns):
            return True
        if self.reader.takes_strings:  # a column of numbers may hold the levels of a category
            batch.keep_exact()
        self.reader.declared = batch.categories
        try:
            _check_rows(map(batch.row, range(batch.size)), self._check_row, {})
        finally:
            self.reader.declared = frozenset()
        return False

    def _check_row(self, x: Any, first_values: dict) -> None:
        self.reader.read(x)
        if self.reader.unknown:
            self.reader.check_kinds(first_values)

    def get_state(self) -> dict:
        return {
            "features": self.reader.get_state(),
            "labels": list(self._label_index),
            "notices": list(self.notices.given),
        }

    def set_state(self, state: dict) -> None:
        """Fill a new engine, checking every shape and position before any is used."""
        self.reader.set_state(state["features"])
        if self.labels is not None:
            self.labels.load(state["labels"])
        self.notices.given[:] = state["notices"]


@cython.cfunc
@cython.inline
def _row(numbers: cython.const[cython.double][:, ::1], index: Py_ssize_t) -> cython.p_double:
    if cython.compiled:
        return cython.cast(cython.p_double, cython.address(numbers[index, 0]))
    else:
        return numbers[index]


def _check_rows(values: Any, check: Any, *arguments: Any) -> list:
    results = []
    try:
        for value in values:
            results.append(check(value, *arguments))
    except (TypeError, ValueError) as error:
        raise type(error)(f"row {len(results)} of the batch: {error}") from None
    return results


def _numbers(values: Any, read: Any, least: float) -> Any:
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        numbers = values.astype(np.float64)
        if ((numbers >= least) & (numbers <= BOUND)).all():
            return numbers
    return np.array(_check_rows(as_list(values), read), dtype=np.float64)


def _tasks(batch: Any, task: Any, learning: bool) -> list:
    each = batch.each_or_one("task", task)
    if each is None:
        check_task(task, learning)
        return [task] * batch.size
    tasks = as_list(each)
    is_plain = isinstance(each, np.ndarray) and each.dtype.kind in "iuU"
    if not (is_plain or set(map(type, tasks)) <= {int, str}):
        _check_rows(tasks, check_task, learning)
    return tasks
