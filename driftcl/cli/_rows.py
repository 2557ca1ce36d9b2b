"""Turn one record into (x, y, task) for `driftcl run`, which cannot look ahead in its input."""

from __future__ import annotations

import datetime
import difflib
import functools
import warnings
from typing import Any

from river import base

from driftcl.core._batch import _STORED_INDEX
from driftcl.streams._cells import folded, tidied
from driftcl.streams._column import Column
from driftcl.streams._frame import no_such_column
from driftcl.streams._options import FileOptions
from driftcl.streams._records import MAX_COLUMNS, Records

KINDS = {float: "number", str: "category", datetime.datetime: "time"}
PLAIN_TYPES = frozenset([float, int, bool, type(None)])


class RowParser:
    """A column is settled by the model if that knows it, and else by its first real value.

    `kinds` records that, and belongs in the checkpoint. It is None for a checkpoint of version
    0.1, whose model knows its levels and tasks as they were spelt, and no timestamps.
    """

    def __init__(self, model: Any, options: FileOptions, records: Records, kinds: Any) -> None:
        self._kind_of, self._options, self._records = model._engine.reader.kind_of, options, records
        self._kinds, self._is_old = kinds if kinds is not None else {}, kinds is None
        self._column = functools.lru_cache(MAX_COLUMNS)(self._new_column)
        self._target = Column(options.target, options, False)
        self._target.kind = "category" if isinstance(model, base.Classifier) else "number"
        self._target.settle_decimal(set(), records.delimiter)
        self._has_options = bool(options.categorical or options.drop or options.missing)
        self._is_first = True

    def parse(self, line: int, raw: Any, exact: bool = False) -> tuple[dict[str, Any], Any, Any]:
        cells, options = self._records.cells(line, raw, exact), self._options
        y = self.pop(cells, options.target)
        task = None if options.task is None else self.pop(cells, options.task)
        if not exact and (is_rounded(y) or is_rounded(task)):
            return self.parse(line, raw, True)
        if type(y) is str or y != y or (options.missing and type(y) in (int, float)):
            label, is_label = self._target.read(line, y), self._target.kind == "category"
            is_as_given = is_label and label is not None and (self._is_old or type(y) is not str)
            y = (y.strip() if type(y) is str else y) if is_as_given else label
        x, self._is_first = cells, False
        if self._has_options or not PLAIN_TYPES.issuperset(map(type, cells.values())):
            x = {}
            for name, cell in cells.items():
                if column := self._column(name):
                    self._read_into(x, line, column, cell)
        return x, y, (task if self._is_old else tidied(task)) or None if type(task) is str else task

    def pop(self, cells: dict[str, Any], wanted: str) -> Any:
        """Take out the cell of this name, however it is spelt."""
        if wanted in cells:
            return cells.pop(wanted)
        name = next((name for name in cells if folded(name) == folded(wanted)), None)
        if name is None and self._is_first and difflib.get_close_matches(wanted, cells):
            warnings.warn(f"in the first row, {no_such_column(wanted, list(cells))}", stacklevel=1)
        return None if name is None else cells.pop(name)

    def _new_column(self, name: str) -> Column | None:
        if self._options.drops(name) or (_STORED_INDEX.match(name) and not self._is_old):
            return None
        kind, order = self._kinds.get(name, ("", None))
        column = Column(name, self._options, self._records.is_typed, kind)
        column.order = column.order or order
        column.settle_decimal(set(), self._records.delimiter)
        return column

    def _read_into(self, x: dict[str, Any], line: int, column: Column, cell: Any) -> None:
        name = column.name
        if type(cell) in PLAIN_TYPES and not column.is_declared_category and column.kind != "tags":
            x[name] = None if cell in column.codes else cell
            return
        column.kind = column.kind or KINDS.get(self._kind_of(name), "")
        if not column.kind or (type(cell) is list and column.kind != "tags"):
            first, notes = Column(name, self._options, column.is_typed), list[str]()
            if first.observe(line, cell) in ("missing", "gap"):
                return x.update({name: None})  # a placeholder settles nothing
            first.settle(notes)
            is_new_kind = self._is_old and first.kind in ("time", "code", "truth")
            column.kind = "category" if is_new_kind else first.kind
            for note in notes * (not self._is_old):
                warnings.warn(note, stacklevel=1)
        column.read_into(x, line, cell)
        if not self._is_old and (name in self._kinds or len(self._kinds) < MAX_COLUMNS):
            self._kinds[name] = [column.kind, column.order]
        elif self._is_old and column.kind == "category" and type(cell) is str:
            is_as_spelt = x[name] or (self._records.columns is None and not self._has_options)
            x[name] = cell if is_as_spelt else None


def is_rounded(value: Any) -> bool:
    """The quick JSON parser makes a float of an integer past 64 bits."""
    return type(value) is float and abs(value) >= 2.0**63
