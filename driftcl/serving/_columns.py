"""Settle and read columns for `driftcl run`, which cannot look ahead in its input."""

from __future__ import annotations

import dataclasses
import datetime
import difflib
import warnings
from typing import Any

from river import base

from driftcl._native.serving import ColumnCache
from driftcl.core._batch import _STORED_INDEX
from driftcl.core._checks import shown
from driftcl.streams._cells import MISSING, folded, tidied
from driftcl.streams._column import Column
from driftcl.streams._frame import no_such_column
from driftcl.streams._options import FileOptions
from driftcl.streams._records import MAX_COLUMNS, Json, Records

KINDS = {float: "number", str: "category", datetime.datetime: "time"}
ROLE_FLAGS, FEATURE = ("--target", "--task", "--id"), -1
MAX_CACHED_TEXTS = 50_000  # in all columns
MAX_CACHED_LENGTH = 100
ID_LIKE = 200  # texts of a column, of which none has come twice


@dataclasses.dataclass
class ParserState:
    """What a checkpoint keeps, since a model must go on getting its rows as it has learnt them.

    Attributes
    ----------
    kinds
        Each column's kind and the order of its dates, as settled so far.
    infers_kinds
        If not, text is a number or a category, a number stays one in any column, and `kinds` is
        left empty.
    tidies_text
        If not, levels, labels and task ids keep their spelling. JSON's strings are then searched
        for missing values only under --categorical, --drop or --missing.
    drops_index
        Whether to leave out a data frame's stored index.
    """

    kinds: dict[str, list[Any]] = dataclasses.field(default_factory=dict)
    infers_kinds: bool = True
    tidies_text: bool = True
    drops_index: bool = True


class ColumnReader:
    """Reads what a `RowParser` has no cached answer for. `roles` names the target, task and id.

    A column is settled by the model if that knows it, and else by its first real value.
    """

    def __init__(
        self,
        model: Any,
        options: FileOptions,
        records: Records,
        state: ParserState,
        id_name: str | None = None,
    ) -> None:
        self._feature_type, self._options, self._state = model.feature_type, options, state
        self.records, self.is_json = records, isinstance(records, Json)
        self.roles = (options.target, options.task, id_name)
        self.target = target = Column(options.target, options, False)
        target.kind = "category" if isinstance(model, base.Classifier) else "number"
        target.settle_decimal(set(), records.delimiter)
        self.label_reads_digits = _reads_digits(target)
        self._caches: dict[str, ColumnCache] = {}
        self._n_texts, self.nests = 0, False

    def warn_of_absent(self, role: int, x: dict[str, Any]) -> None:
        """Any row may lack a target or a task, but all should have an id."""
        name, flag = str(self.roles[role]), ROLE_FLAGS[role]
        if flag == "--id" or difflib.get_close_matches(name, x):
            problem = no_such_column(name, list(x))
            warnings.warn(f"{flag}: in the first row, {problem}", stacklevel=1)

    def _path(self, name: str) -> list[str]:
        """A model that was trained in Python may know `user.age` as a mapping's key."""
        path = name.split(".")
        return path if path[1:] and self._feature_type(path[0]) is dict else [name]

    def nested(self, x: dict[str, Any]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in x.items():
            inner, (*parents, last) = found, self._path(name)
            for key in parents:
                if type(inner.get(key)) is not dict:
                    inner[key] = {}
                inner = inner[key]
            inner.setdefault(last, value)
        return found

    def read_label(self, line: int, y: Any) -> Any:
        label, is_text = self.target.read(line, y), type(y) is str
        if label is None or self.target.kind == "number" or (is_text and self._state.tidies_text):
            return label
        return y.strip() if is_text else y

    def read_task(self, text: str) -> str | None:
        return (tidied(text) if self._state.tidies_text else text) or None

    def find_cache(self, name: str) -> ColumnCache:
        if cache := self._caches.get(name):
            cache.name = name  # this very object, for the parser's identity test
            return cache
        column = None
        is_index = self._state.drops_index and _STORED_INDEX.match(name)
        if not (is_index or self._options.drops(name)):
            kind, order = self._state.kinds.get(name, ("", None))
            column = Column(name, self._options, self.records.is_typed, kind)
            column.order = column.order or order
            column.settle_decimal(set(), self.records.delimiter)
        if len(self._caches) >= MAX_COLUMNS:
            self._caches.clear()
        roles = {folded(wanted): i for i, wanted in enumerate(self.roles) if wanted is not None}
        cache = self._caches[name] = ColumnCache(name, column, roles.get(folded(name), FEATURE))
        self.nests = self.nests or len(self._path(name)) > 1
        return cache

    def read_into(self, x: dict[str, Any], line: int, cache: ColumnCache) -> None:
        name, column, state = cache.name, cache.column, self._state
        cell = x[name]
        if not column.kind or (type(cell) is list and column.kind != "tags"):
            self._settle(line, column, cell)
            if not column.kind:  # a placeholder settles nothing
                x[name] = None
                return
        is_numeric = column.kind in ("number", "boolean")
        takes_numbers = is_numeric or not (state.infers_kinds or column.is_declared_category)
        try:
            if takes_numbers and type(cell) in (float, int, bool):
                x[name] = None if cell in column.codes else cell
            elif column.kind == "tags" and self._feature_type(self._path(name)[0]) in (str, dict):
                tags = [column.read(line, tag) for tag in (cell if type(cell) is list else [cell])]
                x[name] = [tag for tag in tags if tag]  # as such a model knows them
            elif column.kind == "tags":
                column.read_into(x, line, x.pop(name))
            else:
                x[name] = column.read(line, cell)
        finally:  # also for a bad row, or a restart would read the next one differently
            if state.infers_kinds and (name in state.kinds or len(state.kinds) < MAX_COLUMNS):
                state.kinds[name] = [column.kind, column.order]
        if cache.role != FEATURE:  # a second spelling of the name, which may yet come alone
            return
        cache.keeps_numbers = is_numeric and not column.codes
        cache.reads_digits = _reads_digits(column)
        if type(cell) is str and column.kind != "tags":
            if column.kind == "category" and not state.tidies_text:
                x[name] = self._as_spelt(cell, x[name])
            self._remember(cache, cell, x[name])

    def _settle(self, line: int, column: Column, cell: Any) -> None:
        column.kind = column.kind or KINDS.get(self._feature_type(column.name), "")
        if column.kind and type(cell) is not list:
            return
        first = Column(column.name, self._options, column.is_typed)
        if first.observe(line, cell) in ("missing", "placeholder"):
            return
        notes: list[str] = []
        first.settle(notes)
        column.kind = first.kind
        if self._state.infers_kinds:
            for note in notes:
                warnings.warn(note, stacklevel=1)
        elif type(cell) is str and first.kind in ("time", "code", "boolean"):
            column.kind = "category"

    def _as_spelt(self, text: str, level: str | None) -> str | None:
        """A category's level without `tidies_text`, given what it would be with that."""
        options = self._options
        if self.is_json and not (options.categorical or options.drop or options.missing):
            return text
        return None if level is None or text.casefold() in MISSING else text

    def _remember(self, cache: ColumnCache, text: str, value: Any) -> None:
        if len(text) > MAX_CACHED_LENGTH:
            return
        if self._n_texts >= MAX_CACHED_TEXTS:
            self._n_texts = 0
            for other in self._caches.values():
                other.values.clear()
        cache.values[text] = value
        self._n_texts += 1
        if len(cache.values) == ID_LIKE and not cache.has_repeated and type(value) is str:
            cache.has_repeated, name = True, shown(cache.name)
            warnings.warn(
                f"{name} has had {ID_LIKE} values and none twice, so there is little to learn from "
                f"it; if it is an id, use --id {name} or --drop {name}",
                stacklevel=1,
            )


def _reads_digits(column: Column) -> bool:
    return column.kind == "number" and column.decimal == "." and not column.codes
