"""Read any kind of dataset as rows with tasks, and hold out test rows where it has none."""

from __future__ import annotations

import copy
import itertools
import random
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sized
from typing import Any

from driftcl.core._checks import check_count, check_range, check_seed, shown
from driftcl.streams._base import Pair, Task, TaskSequence, TaskStream, WithTasks

EXPECTED = (
    "a dataset must be a stream, a list of streams.Task, or rows shaped (x, y) or "
    "(x, y, {'task': id}); for a data frame, use streams.from_frame"
)
NO_KEYWORDS: Mapping[str, Any] = {}


class Source:
    """Yields (x, y, task, other keywords), and never changes what the caller passed."""

    def __init__(self, dataset: Any) -> None:
        self._stream: TaskStream | None = None
        self._rows: Iterator[Any] = iter(())
        if isinstance(dataset, WithTasks):
            dataset = dataset.stream
        if isinstance(dataset, TaskStream):
            self._stream = dataset
        elif not isinstance(dataset, Iterable):
            raise TypeError(f"{EXPECTED}; got {shown(dataset)}")
        else:
            rest = iter(dataset)
            head = list(itertools.islice(rest, 1))
            self._rows = itertools.chain(head, rest)
            if head and isinstance(head[0], Task):
                dataset = self._stream = TaskSequence(self._rows)
        self.size = len(dataset) if isinstance(dataset, Sized) else getattr(dataset, "n_samples", 0)

    def test_rows(self, task: Hashable) -> Iterable[Pair] | None:
        return None if self._stream is None else self._stream.test_rows(task)

    def __iter__(self) -> Iterator[tuple[Any, Any, Hashable, Mapping[str, Any]]]:
        if self._stream is not None:
            return ((x, y, task, NO_KEYWORDS) for x, y, task in self._stream._rows())
        return map(_unpack, self._rows)


def _unpack(row: Any) -> tuple[Any, Any, Hashable, Mapping[str, Any]]:
    if isinstance(row, tuple | list):
        if len(row) == 2:
            return row[0], row[1], None, NO_KEYWORDS
        if len(row) == 3 and isinstance(row[2], Mapping):
            keywords = dict(row[2])
            return row[0], row[1], keywords.pop("task", None), keywords
    raise TypeError(f"{EXPECTED}; got the row {shown(row)}")


class Holdout:
    """Picks each task's test rows: a bounded sample that is spread evenly over the task."""

    def __init__(self, share: float, limit: int, seed: int | None) -> None:
        self.share = check_range("holdout", share, 0, 0.9)
        self.limit = check_count("max_test_rows", limit)
        check_seed(seed)
        self.count = 0
        self._random = random.Random(None if seed is None else int(seed))

    def place(self, x: Any, y: Any, position: int, kept: list[Pair]) -> int | None:
        """Decide on the row at this position (from 0) of a task. Say where it is kept, if it is."""
        # Falling odds make `kept` a reservoir. A task's first row is always learnt.
        if position == 0 or self._random.random() >= min(self.share, self.limit / position):
            return None
        self.count += 1
        place = len(kept) if len(kept) < self.limit else self._random.randrange(self.limit)
        kept[place : place + 1] = [(copy.copy(x), y)]
        return place
