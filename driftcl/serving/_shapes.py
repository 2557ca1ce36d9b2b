"""Tell a label whose row is unknown from a whole row, which also has a target and a new id."""

from __future__ import annotations

import datetime
from typing import Any

from driftcl.core._checks import is_missing

NOTHING, TRIFLES, FEATURES = range(3)
MOST_COLUMNS = 100


class Shapes:
    """A line is a label if it holds less than rows have held.

    Labels may carry *trifles*: a time, and the columns that joined labels have had values in.
    """

    def __init__(self) -> None:
        self.fullest = NOTHING
        self._label_columns: dict[Any, None] = {}

    def note_row(self, x: dict[Any, Any]) -> None:
        if self.fullest < FEATURES:
            self.fullest = max(self.fullest, self._content(x))

    def note_label(self, x: dict[Any, Any], row: dict[Any, Any]) -> None:
        """Learn from a label line with the columns `x`, which has been joined to `row`."""
        names = [name for name, value in x.items() if not is_missing(value)]
        is_new = any(name not in self._label_columns for name in names)
        if is_new and len(self._label_columns) + len(names) <= MOST_COLUMNS:
            # A label that repeats its whole row says nothing of what labels alone look like.
            lacks = (is_missing(x.get(name)) and not is_missing(row[name]) for name in row)
            if any(lacks):
                self._label_columns |= dict.fromkeys(names)

    def is_label(self, x: dict[Any, Any]) -> bool:
        return self._content(x) < self.fullest

    def _content(self, x: dict[Any, Any]) -> int:
        found = NOTHING
        for name, value in x.items():
            if not is_missing(value):
                if name not in self._label_columns and not isinstance(value, datetime.date):
                    return FEATURES
                found = TRIFLES
        return found

    def get_state(self) -> list[Any]:
        return [self.fullest, list(self._label_columns)]

    def set_state(self, state: list[Any]) -> None:
        self.fullest, self._label_columns = state[0], dict.fromkeys(state[1])
