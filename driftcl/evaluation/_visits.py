"""What the evaluator knows of each task, and of each unbroken run of its rows."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable

from driftcl.streams._base import Pair

FULLY_SCORED_VISITS = 4


@dataclasses.dataclass
class TaskRecord:
    name: Hashable
    start: int
    given_test: Iterable[Pair] | None
    held_out: list[Pair] = dataclasses.field(default_factory=list)
    rows: int = 0
    ended_visits: int = 0
    unscored: set[int] = dataclasses.field(default_factory=set)  # places in `held_out`
    turn: int = 0  # the place of the test row that is next to be predicted again

    @property
    def test(self) -> Iterable[Pair]:
        return self.held_out if self.given_test is None else self.given_test

    def due_after(self, visit: Visit) -> dict[int, Pair]:
        """The test rows to predict again when a later visit ends, by their places.

        All of them after each visit would be quadratic where tasks alternate row by row. So after
        the first few, a visit has its own new test rows, and one old one for each of its rows.
        """
        if self.given_test is not None and not isinstance(self.given_test, list):
            self.given_test = list(self.given_test)
        test = self.held_out if self.given_test is None else self.given_test
        count = len(test) if self.ended_visits <= FULLY_SCORED_VISITS else visit.rows
        places = [(self.turn + step) % len(test) for step in range(min(count, len(test)))]
        self.turn += len(places)
        due = {place: test[place] for place in (*places, *sorted(self.unscored))}
        self.unscored.clear()
        return due


@dataclasses.dataclass
class Visit:
    task: TaskRecord
    rows: int = 0
    waiting: int = 0  # its rows whose labels have not come yet
