"""Keep rows between their prediction and their label.

The order is that of River's `simulate_qa`. That function itself cannot serve: it takes a missing
label for a question, and cannot be told that a row is held out.
"""

from __future__ import annotations

import copy
import heapq
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

CONTAINERS = frozenset({list, dict, set, np.ndarray})


class DelayedRow(NamedTuple):
    x: Any
    y: Any
    visit: Any
    keywords: Mapping[str, Any]
    answers: list[Any]  # each model's arguments for the metrics


class DelayQueue:
    """Gives rows back by the time that they are due or, if `keeps_order`, as they came.

    The two differ only where time runs backwards. Under a constant delay, River keeps the order.
    """

    def __init__(self, keeps_order: bool) -> None:
        self._keeps_order = keeps_order
        self._heap: list[tuple[Any, int, Any, DelayedRow]] = []

    def add(self, row: DelayedRow, position: int, due: Any) -> None:
        heapq.heappush(self._heap, (0 if self._keeps_order else due, position, due, row))

    def take_due(self, now: Any) -> Iterator[DelayedRow]:
        while self._heap and self._heap[0][2] <= now:
            yield heapq.heappop(self._heap)[3]

    def take_all(self) -> Iterator[DelayedRow]:
        while self._heap:
            yield heapq.heappop(self._heap)[3]


def copied(x: Any) -> Any:
    """Features that can be changed without changing `x`. Flat rows are spared a slow deep copy."""
    if not isinstance(x, Mapping):
        return copy.deepcopy(x)
    own = copy.copy(x) if isinstance(x, dict) else dict(x)
    return own if CONTAINERS.isdisjoint(map(type, own.values())) else copy.deepcopy(own)
