"""One budget of rows, split into a short-term and a long-term store."""

from __future__ import annotations

from typing import Any

from driftcl.core._checks import check_count, check_positive, shown
from driftcl.core._state import Part
from driftcl.memory._policy import Item, Policy, Reservoir, Scorer


class DualMemory(Part):
    """How a learner spends its budget of stored rows.

    New rows gather in the short-term store. When it is full the learner trains on it, each of its
    rows is offered once to the long-term store, and it is emptied.

    Parameters
    ----------
    budget
        The most rows held in both stores together.
    short_term
        The size of the short-term store: 10 by default, which is online learning. With `"task"`,
        which is offline learning, it holds a whole task and the long-term store gives way. A task
        is then learnt when the id changes, on `flush()`, or once it fills 95% of the budget.
    policy
        What the long-term store keeps. By default, a `Reservoir`.
    mcr
        In place of `short_term`: the memory capacity ratio, short-term size over long-term size.

    Examples
    --------
    >>> from driftcl import memory
    >>> memory.DualMemory(budget=1100, mcr=0.1).sizes
    (100, 1000)

    References
    ----------
    Zhang, Pfahringer, Frank and Bifet, Rethinking Memory in Continual Learning: Beyond a
    Monolithic Store of the Past.
    """

    def __init__(
        self,
        budget: int = 510,
        short_term: int | str | None = None,
        policy: Policy | None = None,
        *,
        mcr: float | None = None,
    ) -> None:
        self.budget = check_count("budget", budget)
        self.short_term = short_term
        self.policy = policy
        self.mcr = mcr
        if not isinstance(policy, Policy | None):
            raise TypeError(f"policy must be one such as memory.Reservoir(), not {shown(policy)}")
        if mcr is not None and short_term is not None:
            raise ValueError("give either short_term or mcr, not both")
        if mcr is not None:
            check_positive("mcr", mcr)
        elif short_term not in (None, "task"):
            check_count("short_term (a size within the budget, or 'task')", short_term, 1, budget)

    @property
    def sizes(self) -> tuple[int, int]:
        """The most rows in the short-term store, and the rest of the budget."""
        if self.mcr is not None:
            short = max(1, min(round(self.budget * self.mcr / (1 + self.mcr)), self.budget - 1))
        elif self.short_term == "task":
            short = max(1, self.budget - max(1, self.budget // 20))
        else:
            short = int(self.short_term or min(10, self.budget))
        return short, self.budget - short


class Stores:
    """The rows that one learner holds under a `DualMemory`."""

    def __init__(self, memory: DualMemory, keeps_rows: bool = True) -> None:
        self.budget = memory.budget
        self.holds_a_task = memory.short_term == "task"
        self.short_capacity = memory.sizes[0]
        self.long_capacity = (self.budget if self.holds_a_task else memory.sizes[1]) * keeps_rows
        self.policy = (memory.policy or Reservoir()).clone()
        self.short: list[Item] = []
        self.long: list[Item] = []

    def ends_with(self, task: Any) -> bool:
        """Whether the short-term store must be learnt before a row of this task is added."""
        return self.holds_a_task and bool(self.short) and task not in {self.short[-1].task}

    def add(self, item: Item, model: Scorer) -> bool:
        """Add a row to the short-term store, and say whether that is now full."""
        if self.holds_a_task:
            self.long_capacity = min(self.long_capacity, self.budget - len(self.short) - 1)
            if len(self.long) > self.long_capacity:
                self.policy._evict(self.long, model)
        self.short.append(item)
        return len(self.short) >= self.short_capacity

    def consolidate(self, model: Scorer) -> None:
        rows, self.short = self.short, []
        if self.long_capacity:
            self.policy._offer(self.long, self.long_capacity, rows, model)
