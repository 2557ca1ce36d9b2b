"""A forest of the latest rows."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive.families._family import Truth
from driftcl.boosted._habits import rows_for
from driftcl.boosted.trees._forest import Forest
from driftcl.boosted.trees._habit import Habit
from driftcl.boosted.trees._ring import Votes
from driftcl.boosted.trees._tree import Point
from driftcl.core._checks import check_count
from driftcl.core._vectors import Random, Table


class Recent:
    def __init__(
        self, habit: Habit, max_rows: Py_ssize_t, n_classes: Py_ssize_t, random: Random
    ) -> None:
        self.forest = Forest(habit, n_classes, random)
        self.capacity = self._max_rows = max_rows
        self._oldest = 0

    def widen(self, n_classes: Py_ssize_t) -> None:
        self.capacity = rows_for(n_classes, self._max_rows)
        self.forest.widen(n_classes, self.capacity)
        self._oldest %= self.capacity

    def learn(self, point: Point, votes: Votes, base: Table, truth: Truth) -> cython.void:
        """Learn to correct the margins `base`. The `votes` are the trees' as they are now."""
        store, row = self.forest.store, self.forest.store.size
        if row < self.capacity:
            store.extend(row + 1, self.capacity)
        else:
            row, self._oldest = self._oldest, (self._oldest + 1) % self.capacity
        store.put(row, point, votes, base, truth.target, truth.absolute_weight)
        if self.forest.is_due():
            self.forest.turn(truth.family)

    def get_state(self) -> list:
        return [self.forest.get_state(), self._oldest]

    def set_state(self, state: Any) -> None:
        self.forest.set_state(state[0], self.capacity)
        self._oldest = check_count("the oldest row's place", state[1], 0, self.capacity - 1)
