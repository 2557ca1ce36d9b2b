"""Tell a label whose row is unknown from a whole row, which also has a target and a new id."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

import cython
import numpy as np

from driftcl.core._checks import is_missing

NOTHING, TRIFLES, FEATURES = range(3)
COLLECTIONS = (list, tuple, set, frozenset)
MOST_COLUMNS = cython.declare(cython.Py_ssize_t, 256)
SAMPLED_ROWS = cython.declare(cython.Py_ssize_t, 256)
ENOUGH_ROWS = cython.declare(cython.Py_ssize_t, 32)


@cython.final
@cython.cclass
class Shapes:
    """A line is a label if it holds less than rows have held.

    Labels may carry *trifles*: a task, a time, the columns that joined labels have filled, and
    those that none of the first rows to wait has filled. `_row_columns` is None if those rows had
    too many to tell. Before there has been a row, a line with an id is a label if it has no more.

    A job that goes live gets the labels of rows that it never saw, before any label is joined. So a
    line with an id is also a label if it fills under half as many columns as the latest row, while
    that one waits, or none of the `_standing` columns, which each of the first whole rows has had.
    """

    _fullest: Any
    _has_row: cython.bint
    _label_columns: dict
    _row_columns: Any
    _n_sampled: cython.Py_ssize_t
    _latest: dict
    _standing: dict
    _n_whole: cython.Py_ssize_t

    def __init__(self) -> None:
        self._fullest, self._has_row = NOTHING, False
        self._label_columns, self._row_columns, self._n_sampled = {}, {}, 0
        self._latest, self._standing, self._n_whole = {}, {}, 0

    def expect(self, x: dict) -> None:
        """Hear of the columns of a model that has learnt its rows elsewhere."""
        self.note_whole_row(x, None)
        self._n_whole = ENOUGH_ROWS

    def note_whole_row(self, x: dict, task: Any) -> None:
        if self._n_whole < ENOUGH_ROWS:
            names = [name for name in x if name in self._standing or not self._n_whole]
            self._standing = dict.fromkeys(names if len(names) <= MOST_COLUMNS else ())
            self._n_whole += 1
        if self._latest:
            self._latest = {}
        self.note_row(x, task, False)

    def note_row(self, x: dict, task: Any, waits: cython.bint) -> None:
        if waits:
            self._latest = x
        if waits and self._n_sampled < SAMPLED_ROWS and self._row_columns is not None:
            self._n_sampled += 1
            self._row_columns |= dict.fromkeys(_filled(x))
            if len(self._row_columns) > MOST_COLUMNS:
                self._row_columns = None
        self._has_row = True
        if self._fullest != FEATURES:
            self._fullest = max(self._fullest, self._content(x, task))

    def is_new_label(self, x: dict) -> bool:
        """Whether a label line fills a column that no joined one has."""
        for name, value in x.items():
            if name not in self._label_columns and _is_filled(value):
                return True
        return False

    def note_label(self, x: dict, row: dict) -> None:
        """Learn from a label line with the columns `x`, which has been joined to `row`."""
        names = dict.fromkeys(_filled(x))
        # A label that repeats its whole row says nothing of what labels alone look like.
        is_less = not names.keys() >= set(_filled(row))
        if is_less and len(self._label_columns) + len(names) <= MOST_COLUMNS:
            self._label_columns |= names

    def is_label(self, x: dict, task: Any, has_id: cython.bint) -> bool:
        content = self._content(x, task)
        if self._has_row or not has_id:
            return content < self._fullest or (has_id and self._is_too_bare(x))
        return content == NOTHING or (content == TRIFLES and len(_filled(x)) < len(x))

    @cython.cfunc
    def _is_too_bare(self, x: dict) -> cython.bint:
        if self._row_columns and (n_latest := len(_filled(self._latest))):
            return 2 * len([name for name in _filled(x) if name in self._row_columns]) < n_latest
        if self._n_whole < ENOUGH_ROWS or not self._standing:
            return False
        for name in self._standing:  # noqa: SIM110 (Cython has no closures here)
            if _is_filled(x.get(name)):
                return False
        return True

    @cython.cfunc
    def _content(self, x: dict, task: Any) -> Any:
        found = NOTHING if task is None else TRIFLES
        for name, value in x.items():
            if _is_filled(value):
                is_foreign = bool(self._row_columns) and name not in self._row_columns
                if not (is_foreign or name in self._label_columns or _is_time(value)):
                    return FEATURES
                found = TRIFLES
        return found

    def get_state(self) -> list:
        rows = None if self._row_columns is None else list(self._row_columns)
        columns = [list(self._label_columns), rows, _filled(self._latest), list(self._standing)]
        return [self._fullest, self._has_row, self._n_sampled, self._n_whole, *columns]

    def set_state(self, state: list) -> None:
        self._fullest, self._has_row, self._n_sampled, self._n_whole = state[:4]
        labels, rows, latest, standing = state[4:]
        self._label_columns, self._standing = dict.fromkeys(labels), dict.fromkeys(standing)
        self._latest = dict.fromkeys(latest, 0.0)
        self._row_columns = None if rows is None else dict.fromkeys(rows)


@cython.cfunc
def _filled(x: dict) -> list:
    return [name for name, value in x.items() if _is_filled(value)]


@cython.cfunc
def _is_filled(value: Any) -> cython.bint:
    """A frame's label rows have empty lists, or structs of nulls, as often as plain nulls."""
    if type(value) is float:
        return value == value
    if value is None or type(value) is str or type(value) is int:
        return value is not None
    if isinstance(value, Mapping):
        return any(map(_is_filled, value.values()))
    if isinstance(value, np.ndarray):
        return value.size > 0
    return len(value) > 0 if isinstance(value, COLLECTIONS) else not is_missing(value)


@cython.cfunc
def _is_time(value: Any) -> cython.bint:
    return type(value) is not float and isinstance(value, datetime.date)
