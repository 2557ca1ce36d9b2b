"""Task ids: the `SHARED` marker, and a bounded table of what is kept for each id."""

from __future__ import annotations

import collections
import contextlib
import datetime
import enum
from collections.abc import Hashable
from typing import Any

from driftcl.core._checks import check_key, shown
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


def _twins(task: Any) -> list[Hashable]:
    """The text of an id, or the number or date that a text id spells."""
    twins: list[Hashable] = []
    if not isinstance(task, str):
        with contextlib.suppress(ValueError):  # Python will not print the longest integers
            twins.append(str(task))
        if isinstance(task, float) and task.is_integer():
            twins.append(str(int(task)))
        elif isinstance(task, int):
            twins += [f"{text}.0" for text in twins]
    elif task in ("True", "False"):
        twins.append(task == "True")
    elif task.removeprefix("-")[:1].isdigit():
        for parse in (int, float, datetime.date.fromisoformat, datetime.datetime.fromisoformat):
            with contextlib.suppress(ValueError):
                if str(value := parse(task)) == task:
                    return [value]
    return twins


class TaskTable:
    """One entry for each task. Past the limit, the task learnt longest ago is dropped.

    That gets a warning, unless the table `is_quiet`.
    """

    def __init__(self, limit: int, notices: Notices, is_quiet: bool = False) -> None:
        self.limit = limit
        self.is_quiet = is_quiet
        self.notices = notices
        self.entries: collections.OrderedDict[Hashable, Any] = collections.OrderedDict()

    def put(self, task: Hashable, entry: Any) -> Any:
        """Make this the latest task. Return the entry that was dropped to make room, if any."""
        if task not in self.entries:
            self.warn_of_twin(task)
        self.entries[task] = entry
        self.entries.move_to_end(task)
        if len(self.entries) <= self.limit:
            return None
        if self.is_quiet:
            return self.entries.popitem(last=False)[1]
        return self.drop_oldest(f"max_tasks={self.limit:,} is reached")

    def warn_of_twin(self, task: Hashable) -> None:
        """Say once if a new id is a known one in another type, as when a file gives 1 as "1"."""
        for twin in _twins(task):
            if twin in self.entries:
                self.notices.add(
                    "twin tasks",
                    f"the task ids {shown(twin)} and {shown(task)} differ only in type, and are "
                    "learnt as two tasks; if they are one, convert the ids to one type.",
                )

    def drop_oldest(self, reason: str) -> Any:
        task, entry = self.entries.popitem(last=False)
        self.notices.add(
            "tasks",
            f"{reason}: from now on the tasks learnt longest ago are dropped, starting with "
            f"{shown(task)}. The shared model keeps what they taught it.",
        )
        return entry

    def known(self, task: Hashable) -> Any:
        if task not in self.entries:
            raise KeyError(f"the task {shown(task)} has not been learnt, or has been dropped")
        return self.entries[task]
