"""Task ids: the `SHARED` marker, and a bounded table of what is kept for each id."""

from __future__ import annotations

import collections
import enum
from collections.abc import Hashable
from typing import Any

from driftcl.core._checks import check_key, shown
from driftcl.core._identity import Spellings, warn_if_similar
from driftcl.core._notices import Notices


class Shared(enum.Enum):
    """Pass `task=SHARED` to a prediction to ask what holds across all tasks."""

    SHARED = "shared"

    def __repr__(self) -> str:
        return "SHARED"


SHARED = Shared.SHARED


def check_task(task: Any, learning: bool) -> None:
    if task is SHARED:
        if learning:
            raise ValueError("task=SHARED is for predictions only; learn with an id or with None")
    elif task is not None:
        check_key(task, "the task id")


class TaskTable:
    """One entry for each task. Past the limit, the task learnt longest ago is dropped.

    That gets a warning, unless the table `is_quiet`.
    """

    def __init__(self, limit: int, notices: Notices, is_quiet: bool = False) -> None:
        self.limit = limit
        self.is_quiet = is_quiet
        self.notices = notices
        self.entries: collections.OrderedDict[Hashable, Any] = collections.OrderedDict()
        self._spellings = Spellings(self.entries)

    def known_id(self, task: Hashable) -> Hashable:
        """The id as it was first spelt, if it is in the table, and else as it is."""
        return self._spellings.find(task)

    def get(self, task: Hashable, default: Any = None) -> Any:
        return self.entries.get(self._spellings.find(task), default)

    def pop(self, task: Hashable) -> Any:
        task = self._spellings.find(task)
        self._spellings.discard(task)
        return self.entries.pop(task, None)

    def load(self, task: Hashable, entry: Any) -> None:
        """Add a saved task. It stays apart, even if it is a spelling of another."""
        if task in self.entries:
            raise ValueError("a task is repeated")
        self.entries[task] = entry
        self._spellings.add(task)

    def put(self, task: Hashable, entry: Any) -> Any:
        """Make this the latest task. Return the entry that was dropped to make room, if any."""
        if task not in self.entries and (task := self._spellings.find(task)) not in self.entries:
            warn_if_similar(task, self.entries, "task ids", self.notices)
            self._spellings.add(task)
        self.entries[task] = entry
        self.entries.move_to_end(task)
        if len(self.entries) <= self.limit:
            return None
        if self.is_quiet:
            return self.pop(next(iter(self.entries)))
        return self.drop_oldest(f"max_tasks={self.limit:,} is reached")

    def drop_oldest(self, reason: str) -> Any:
        task = next(iter(self.entries))
        self.notices.add(
            "tasks",
            f"{reason}: from now on the tasks learnt longest ago are dropped, starting with "
            f"{shown(task)}. The shared model keeps what they taught it",
        )
        return self.pop(task)

    def known(self, task: Hashable) -> Any:
        if (entry := self.get(task)) is None:
            raise KeyError(f"the task {shown(task)} has not been learnt, or has been dropped")
        return entry
