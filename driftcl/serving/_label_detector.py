"""Tell a label whose row is unknown from a whole row, which also has a target and a new id."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np

from driftcl._native.serving import filled_names
from driftcl.core._checks import is_missing

NOTHING, METADATA, FEATURES = range(3)  # what a line holds
COLLECTIONS = (list, tuple, set, frozenset)
MAX_COLUMNS = 256
SAMPLED_ROWS = 256
ENOUGH_ROWS = 32


class LabelDetector:
    """A line is a label if it holds less than rows have held.

    Labels may carry metadata: a task, a time, the columns that joined labels have filled, and
    those that none of the first rows to wait has filled. `row_columns` is None if those rows had
    too many to tell. Before there has been a row, a line with an id is a label if it has no more.

    A job that goes live gets the labels of rows that it never saw, before any label is joined. So a
    line with an id is also a label if it fills under half as many columns as the latest row, while
    that one waits, or none of the `common_columns`, which each of the first whole rows has had.
    """

    def __init__(self) -> None:
        self.max_content, self.has_row = NOTHING, False
        self.label_columns: dict[Any, None] = {}
        self.row_columns: dict[Any, None] | None = {}
        self.common_columns: dict[Any, None] = {}
        self._latest_row: dict[Any, Any] = {}
        self.n_sampled = self.n_whole = 0

    def expect(self, x: dict[Any, Any]) -> None:
        """Take the columns of a model that has learnt its rows elsewhere."""
        self.add_whole_row(x, None)
        self.n_whole = ENOUGH_ROWS

    def add_whole_row(self, x: dict[Any, Any], task: Any) -> None:
        if self.n_whole < ENOUGH_ROWS:
            names = [name for name in x if name in self.common_columns or not self.n_whole]
            self.common_columns = dict.fromkeys(names if len(names) <= MAX_COLUMNS else ())
            self.n_whole += 1
        if self._latest_row:
            self._latest_row = {}
        if self.max_content != FEATURES:
            self.add_row(x, task)

    def add_waiting_row(self, x: dict[Any, Any], task: Any) -> None:
        self._latest_row = x
        if self.n_sampled < SAMPLED_ROWS and self.row_columns is not None:
            self.n_sampled += 1
            self.row_columns |= dict.fromkeys(_filled(x))
            if len(self.row_columns) > MAX_COLUMNS:
                self.row_columns = None
        if self.max_content != FEATURES:
            self.add_row(x, task)

    def add_row(self, x: dict[Any, Any], task: Any) -> None:
        self.has_row = True
        self.max_content = max(self.max_content, self._content(x, task))

    def is_new_label(self, x: dict[Any, Any]) -> bool:
        """Whether a label line fills a column that no joined one has."""
        return not self.label_columns.keys() >= set(_filled(x))

    def add_label(self, x: dict[Any, Any], row: dict[Any, Any]) -> None:
        """Learn from a label line with the columns `x`, which has been joined to `row`."""
        names = dict.fromkeys(_filled(x))
        # A label that repeats its whole row says nothing of what labels alone look like.
        is_less = not names.keys() >= set(_filled(row))
        if is_less and len(self.label_columns) + len(names) <= MAX_COLUMNS:
            self.label_columns |= names

    def is_label(self, x: dict[Any, Any], task: Any, has_id: bool) -> bool:
        content = self._content(x, task)
        if self.has_row or not has_id:
            return content < self.max_content or (has_id and self._has_too_few_columns(x))
        return content == NOTHING or (content == METADATA and len(_filled(x)) < len(x))

    def _has_too_few_columns(self, x: dict[Any, Any]) -> bool:
        if self.row_columns and (n_latest := len(self.latest_columns)):
            return 2 * len(self.row_columns.keys() & _filled(x)) < n_latest
        if self.n_whole < ENOUGH_ROWS or not self.common_columns:
            return False
        return self.common_columns.keys().isdisjoint(_filled(x))

    def _content(self, x: dict[Any, Any], task: Any) -> int:
        found, row_columns = NOTHING if task is None else METADATA, self.row_columns
        for name in _filled(x):
            is_foreign = row_columns and name not in row_columns
            is_time = isinstance(x[name], datetime.date)
            if not (is_foreign or is_time or name in self.label_columns):
                return FEATURES
            found = METADATA
        return found

    @property
    def latest_columns(self) -> list[Any]:
        """Those that the latest row fills, which is all that is saved of it."""
        return _filled(self._latest_row)

    @latest_columns.setter
    def latest_columns(self, names: list[Any]) -> None:
        self._latest_row = dict.fromkeys(names, 0.0)


def _filled(x: dict[Any, Any]) -> list[Any]:
    return filled_names(x, _is_filled)


def _is_filled(value: Any) -> bool:
    """A frame's label rows have empty lists, or structs of nulls, as often as plain nulls."""
    if isinstance(value, bool | datetime.date) and value == value:  # pandas' NaT is a date
        return True
    if isinstance(value, Mapping):
        return any(map(_is_filled, value.values()))
    if isinstance(value, np.ndarray):
        return value.size > 0
    return len(value) > 0 if isinstance(value, COLLECTIONS) else not is_missing(value)
