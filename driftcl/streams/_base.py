"""Streams whose rows belong to tasks."""

from __future__ import annotations

import abc
import dataclasses
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence, Sized
from typing import Any

import numpy as np
from river.datasets import base

from driftcl.core._checks import check_count, check_seed, shown
from driftcl.core._tasks import check_task

Pair = tuple[Any, Any]
TaskRow = tuple[Any, Any, Hashable]


@dataclasses.dataclass(frozen=True)
class Task:
    """One task of a stream.

    Parameters
    ----------
    name
        The task's id.
    train
        Re-iterable (x, y) pairs to learn.
    test
        Re-iterable (x, y) pairs to score on. If there are none, evaluators hold some out.
    """

    name: Hashable
    train: Iterable[Pair]
    test: Iterable[Pair] | None = None

    def __post_init__(self) -> None:
        check_task(self.name, learning=True)
        for role, rows in (("train", self.train), ("test", self.test)):
            if isinstance(rows, Iterator):
                raise TypeError(
                    f"the {role} rows of task {shown(self.name)} can be read only once; "
                    "pass a list or a dataset"
                )


class TaskStream(base.Dataset):
    """A River dataset that also knows each row's task. Iterating it yields (x, y)."""

    @abc.abstractmethod
    def _rows(self) -> Iterator[TaskRow]:
        """Yield (x, y, task id)."""

    def test_rows(self, task: Hashable) -> Iterable[Pair] | None:
        """A task's held-out rows, or `None` if the stream has none for it."""
        return None

    def __iter__(self) -> Iterator[Pair]:
        return ((x, y) for x, y, _ in self._rows())

    def with_tasks(self) -> WithTasks:
        """The rows as `(x, y, {"task": id})`, the form in which River passes keywords on."""
        return WithTasks(self)

    def take(self, k: int) -> TaskStream:
        """The first `k` rows, still as a stream with tasks."""
        return Head(self, check_count("k", k, least=0))

    def __repr__(self) -> str:
        facts = (f"{name}: {value}" for name, value in self._repr_content.items() if value)
        return f"<{', '.join(facts)}>"


@dataclasses.dataclass(frozen=True)
class WithTasks:
    stream: TaskStream

    def __iter__(self) -> Iterator[tuple[Any, Any, dict[str, Hashable]]]:
        return ((x, y, {"task": task}) for x, y, task in self.stream._rows())

    def take(self, k: int) -> WithTasks:
        return WithTasks(self.stream.take(k))


class Head(TaskStream):
    """The first rows of another stream."""

    def __init__(self, stream: TaskStream, k: int) -> None:
        n_samples = None if stream.n_samples is None else min(k, stream.n_samples)
        super().__init__(stream.task, stream.n_features, n_samples, stream.n_classes)
        self._stream = stream
        self._k = k

    def _rows(self) -> Iterator[TaskRow]:
        return itertools.islice(self._stream._rows(), self._k)

    def test_rows(self, task: Hashable) -> Iterable[Pair] | None:
        return self._stream.test_rows(task)


class TaskSequence(TaskStream):
    """A stream made of `Task`s, one after another or interleaved.

    Parameters
    ----------
    tasks
        The tasks. A name may come again: its first test rows are the ones used.
    interleave
        Mix the tasks' rows at random, keeping the order within each task.
    seed
        Seeds the mixing.

    Examples
    --------
    >>> from driftcl import streams
    >>> tasks = [streams.Task("a", [({"x": 1}, 1)]), streams.Task("b", [({"x": 1}, 2)])]
    >>> list(streams.TaskSequence(tasks).with_tasks())
    [({'x': 1}, 1, {'task': 'a'}), ({'x': 1}, 2, {'task': 'b'})]
    """

    def __init__(
        self, tasks: Iterable[Task], interleave: bool = False, seed: int | None = 0
    ) -> None:
        self.tasks: Sequence[Task] = tuple(tasks)
        for task in self.tasks:
            if not isinstance(task, Task):
                raise TypeError(f"expected a streams.Task, not {shown(task)}")
        self.interleave = interleave
        self.seed = fixed_seed(seed)
        self._tests = {t.name: t.test for t in reversed(self.tasks) if t.test is not None}
        sizes = [len(task.train) for task in self.tasks if isinstance(task.train, Sized)]
        super().__init__(None, None, sum(sizes) if len(sizes) == len(self.tasks) else None)

    def test_rows(self, task: Hashable) -> Iterable[Pair] | None:
        return self._tests.get(task)

    def _rows(self) -> Iterator[TaskRow]:
        if self.interleave:
            return self._interleaved()
        return ((x, y, task.name) for task in self.tasks for x, y in task.train)

    def _interleaved(self) -> Iterator[TaskRow]:
        random = np.random.default_rng(self.seed)
        left = np.array([_length(task.train) for task in self.tasks], np.int64)
        readers = [iter(task.train) for task in self.tasks]
        while total := int(left.sum()):
            # Drawing without replacement makes every order of the tasks equally likely.
            places = random.choice(total, min(total, 1024), replace=False)
            chosen = np.searchsorted(np.cumsum(left), places, side="right")
            left -= np.bincount(chosen, minlength=len(left))
            for index in chosen.tolist():
                x, y = next(readers[index])
                yield x, y, self.tasks[index].name


def fixed_seed(seed: int | None) -> int:
    """Draw a seed now if there is none, so that a stream is the same on every pass."""
    check_seed(seed)
    return int(np.random.default_rng().integers(2**63)) if seed is None else seed


def _length(rows: Iterable[Pair]) -> int:
    return len(rows) if isinstance(rows, Sized) else sum(1 for _ in rows)


class ArrayRows:
    """Re-iterable (x, y) pairs that come from blocks of arrays. Features are named 0, 1, 2, …"""

    def __init__(self, size: int, blocks: Any) -> None:
        self._size = size
        self._blocks = blocks

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Pair]:
        names: list[int] = []
        for X, y in self._blocks():
            # The same key objects in every row spare learners their look-ups.
            names = names or list(range(X.shape[1]))
            for row, target in zip(X, y.tolist(), strict=True):
                yield dict(zip(names, row.tolist(), strict=True)), target

    def arrays(self) -> tuple[Any, Any]:
        """All the rows at once, as the (X, y) of `learn_many`."""
        X, y = zip(*self._blocks(), strict=True)
        return np.concatenate(X), np.concatenate(y)
