cimport cython

import datetime
from collections.abc import Mapping

import numpy as np

from driftcl.core._checks import is_missing

cdef enum:  # what a line holds
    NOTHING, METADATA, FEATURES

cdef enum:
    MAX_TRACKED_COLUMNS = 256
    SAMPLED_ROWS = 256
    ENOUGH_ROWS = 32


@cython.final
cdef class LabelDetector:
    """Tells a label whose row is unknown from a whole row, which also has a target and a new id.

    A line is a label if it holds less than rows have held.

    Labels may carry metadata: a task, a time, the columns that joined labels have filled, and
    those that none of the first rows to wait has filled. `row_columns` is None if those rows had
    too many to tell. Before there has been a row, a line with an id is a label if it has no more.

    A job that goes live gets the labels of rows that it never saw, before any label is joined. So a
    line with an id is also a label if it fills under half as many columns as the latest row, while
    that one waits, or none of the `common_columns`, which each of the first whole rows has had.
    """

    cdef public int max_content
    cdef public bint has_row
    cdef public long long n_sampled, n_whole
    cdef public dict label_columns, row_columns, common_columns
    cdef dict _latest_row

    def __init__(self):
        self.label_columns, self.row_columns, self.common_columns = {}, {}, {}
        self._latest_row = {}

    cdef expect(self, dict x):
        """Take the columns of a model that has learnt its rows elsewhere."""
        self.add_whole_row(x, None)
        self.n_whole = ENOUGH_ROWS

    cdef add_whole_row(self, dict x, task):
        if self.n_whole < ENOUGH_ROWS:
            names = [name for name in x if name in self.common_columns or not self.n_whole]
            self.common_columns = dict.fromkeys(names if len(names) <= MAX_TRACKED_COLUMNS else ())
            self.n_whole += 1
        if self._latest_row:
            self._latest_row = {}
        if self.max_content != FEATURES:
            self.add_row(x, task)

    cdef add_waiting_row(self, dict x, task):
        self._latest_row = x
        if self.n_sampled < SAMPLED_ROWS and self.row_columns is not None:
            self.n_sampled += 1
            self.row_columns |= dict.fromkeys(_filled(x))
            if len(self.row_columns) > MAX_TRACKED_COLUMNS:
                self.row_columns = None
        if self.max_content != FEATURES:
            self.add_row(x, task)

    cdef add_row(self, dict x, task):
        self.has_row = True
        self.max_content = max(self.max_content, self._content(x, task))

    cdef bint is_new_label(self, dict x):
        """Whether a label line fills a column that no joined one has."""
        for name in _filled(x):
            if name not in self.label_columns:
                return True
        return False

    cdef add_label(self, dict x, dict row):
        """Learn from a label line with the columns `x`, which has been joined to `row`."""
        names = dict.fromkeys(_filled(x))
        # A label that repeats its whole row says nothing of what labels alone look like.
        is_less = not names.keys() >= set(_filled(row))
        if is_less and len(self.label_columns) + len(names) <= MAX_TRACKED_COLUMNS:
            self.label_columns |= names

    cdef bint is_label(self, dict x, task, bint has_id):
        content = self._content(x, task)
        if self.has_row or not has_id:
            return content < self.max_content or (has_id and self._has_too_few_columns(x))
        return content == NOTHING or (content == METADATA and len(_filled(x)) < len(x))

    cdef bint _has_too_few_columns(self, dict x):
        n_latest = len(_filled(self._latest_row)) if self.row_columns else 0
        if n_latest:
            return 2 * len(self.row_columns.keys() & _filled(x)) < n_latest
        if self.n_whole < ENOUGH_ROWS or not self.common_columns:
            return False
        return self.common_columns.keys().isdisjoint(_filled(x))

    cdef int _content(self, dict x, task):
        found, row_columns = NOTHING if task is None else METADATA, self.row_columns
        for name, value in x.items():
            if not _is_filled(value):
                continue
            is_foreign = row_columns and name not in row_columns
            is_time = isinstance(value, datetime.date)
            if not (is_foreign or is_time or name in self.label_columns):
                return FEATURES
            found = METADATA
        return found

    @property
    def latest_columns(self):
        """Those that the latest row fills, which is all that is saved of it."""
        return _filled(self._latest_row)

    @latest_columns.setter
    def latest_columns(self, list names):
        self._latest_row = dict.fromkeys(names, 0.0)


cdef list _filled(dict x):
    return [name for name, value in x.items() if _is_filled(value)]


cdef bint _is_filled(value):
    """A frame's label rows have empty lists, or structs of nulls, as often as plain nulls."""
    if type(value) is float:
        return <double>value == <double>value
    if value is None or type(value) is str or type(value) is int or type(value) is bool:
        return value is not None
    if isinstance(value, datetime.date) and value == value:  # pandas' NaT is a date
        return True
    if isinstance(value, Mapping):
        return len(_filled(dict(value))) > 0
    if isinstance(value, np.ndarray):
        return value.size > 0
    if isinstance(value, (list, tuple, set, frozenset)):
        return len(value) > 0
    return not is_missing(value)
