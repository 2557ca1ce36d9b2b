"""Which of a row's dates says when the row happens."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable

MAX_CANDIDATES = 16  # two for each column
SAMPLED_TASKS = 64
MEAN_WINDOW = 64
# A step forward scores 1 and a step back -3, so a date in random order loses 1 a row.
BACKWARD, REJECTED, ACCEPTED, CERTAIN = -3.0, -4.0, 8.0, 32.0
# Until tasks have come back, a date that they are sorted by may pass for the time.
ROWS_FOR_TASKS = 65_536


def _scored(score: float, step: float) -> float:
    return min(max(score + (1.0 if step > 0 else BACKWARD), -CERTAIN / 2), CERTAIN)


@dataclasses.dataclass(eq=False)
class Candidate:
    """A column of dates, with two scores of whether it moves forward.

    `in_task` compares a row with the last one of its task, which suits rows sorted by task.
    `overall` compares it with a moving average, which suits rows that are only roughly in order.
    `unmoved` counts the tasks that came back with the same date, as they do with a birth date.
    With a `direction` of -1 it scores the dates' negatives, for rows that come newest first.
    """

    name: Hashable = None
    direction: float = 1.0
    last: float = 0.0
    mean: float = 0.0
    in_task: float = 0.0
    overall: float = 0.0
    unmoved: float = 0.0
    by_task: dict[Hashable, float] = dataclasses.field(default_factory=dict)

    @property
    def score(self) -> float:
        if self.unmoved >= ACCEPTED:
            return REJECTED
        return self.overall if self.in_task == 0 else max(self.in_task, self.overall)

    def update(self, time: float, task: Hashable) -> None:
        time *= self.direction
        if len(self.by_task) >= SAMPLED_TASKS and task not in self.by_task:
            self.by_task.popitem()
        before, self.by_task[task] = self.by_task.get(task), time
        if before is not None and time != before:
            self.in_task, self.unmoved = _scored(self.in_task, time - before), 0.0
        elif before is not None and time != self.last:
            self.unmoved += 1.0
        if time != self.last:
            self.overall = _scored(self.overall, time - self.mean)
            self.last, self.mean = time, self.mean + (time - self.mean) / MEAN_WINDOW


class TimeColumnFinder:
    """`name` is that of the first date that moves forward, or None. It can change until settled."""

    def __init__(self) -> None:
        self.name: Hashable = None
        self.is_settled = False
        self.rows = 0
        self.candidates: list[Candidate] = []

    def update(self, times: dict[Hashable, float], task: Hashable) -> bool:
        """Take in the dates of a row that is being learnt. Return whether the choice changed."""
        self.rows += 1
        known = {candidate.name for candidate in self.candidates}
        for name, time in times.items():
            if name not in known and len(self.candidates) < MAX_CANDIDATES:
                self.candidates += [Candidate(name, s, s * time, s * time) for s in (1.0, -1.0)]
        for candidate in self.candidates:
            if candidate.name in times:
                candidate.update(times[candidate.name], task)
        chosen = self._choose()
        before, self.name = self.name, None if chosen is None else chosen.name
        if chosen is not None and chosen.score >= CERTAIN:
            has_no_rival = len(self.candidates) == 2 or task is None or self.rows > ROWS_FOR_TASKS
            if has_no_rival or chosen.in_task >= CERTAIN:
                self.is_settled, self.candidates = True, []
        return self.name != before

    def _choose(self) -> Candidate | None:
        """The present choice is kept more readily than another is taken. Forward comes first."""
        ranked = sorted(self.candidates, key=lambda it: (-it.direction, it.name != self.name))
        favoured = [it for it in ranked if it.name == self.name or self.rows <= CERTAIN]
        for candidate in ranked:
            if candidate.score >= (ACCEPTED / 2 if candidate in favoured else ACCEPTED):
                return candidate
        # A date that has hardly moved serves until another does better.
        return next((it for it in favoured if it.direction > 0 and it.score > REJECTED), None)
