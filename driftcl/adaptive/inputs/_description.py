"""What a slot stands for, for code that works with features and not with slots."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple


class SlotKind(enum.Enum):
    NUMBER = enum.auto()
    LEVEL = enum.auto()  # of a category, or a tag
    FLAG = enum.auto()  # a number had a sentinel's value
    CELL = enum.auto()  # of the calendar


class Description(NamedTuple):
    """`path` and `name` are the feature's, so all of its slots share them.

    `level` is the text of anything but a number. A cell has a `part` of the calendar ("hour",
    "weekday", "month" or "week_hour"), and a `number` within it, from 0 and in order of time.
    """

    path: tuple
    name: Any
    kind: SlotKind
    level: str | None = None
    part: str | None = None
    number: int | None = None
