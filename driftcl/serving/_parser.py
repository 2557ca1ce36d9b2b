"""Turn one record into (x, y, task) for `driftcl run`, which cannot look ahead in its input."""

from __future__ import annotations

import dataclasses
import datetime
import difflib
import warnings
from typing import Any

import orjson
from river import base

from driftcl._native.serving import CachedCellReader, ColumnCache, is_decimal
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


class RowParser:
    """A column is settled by the model if that knows it, and else by its first real value.

    `row_id` and `label` are those of the record parsed last, even if its features were refused.
    """

    def __init__(
        self,
        model: Any,
        options: FileOptions,
        records: Records,
        state: ParserState,
        id_name: str | None = None,
    ) -> None:
        self.row_id: Any = None
        self.label: Any = None
        self._feature_type, self._options, self._records = model.feature_type, options, records
        self._state, self._roles = state, (options.target, options.task, id_name)
        self._is_regression = not isinstance(model, base.Classifier)
        self._target = Column(options.target, options, False)
        self._target.kind = "number" if self._is_regression else "category"
        self._target.settle_decimal(set(), records.delimiter)
        self._has_codes, self._is_json = bool(self._target.codes), isinstance(records, Json)
        self._caches: dict[str, ColumnCache] = {}
        self._reader = CachedCellReader(self._find_cache, self._roles)
        self._on_absent: Any = self._warn_of_absent  # for the first row only
        self._n_texts, self._nests = 0, False

    def parse(self, line: int, raw: Any) -> tuple[dict[str, Any], Any, Any]:
        x: Any = None
        self.label, reader = None, self._reader
        if self._is_json and type(raw) is str:  # a flat object needs no more from the records
            try:  # noqa: SIM105 (`suppress` is slow)
                x = orjson.loads(raw)
            except orjson.JSONDecodeError:
                pass
        if type(x) is not dict or not reader.read(x):
            reader.read(x := self._records.cells(line, raw, False))
        y, task, row_id, is_rounded = reader.pop_roles(x, self._on_absent)
        if is_rounded:
            reader.read(x := self._records.cells(line, raw, True))
            y, task, row_id, _ = reader.pop_roles(x, self._on_absent)
        self._on_absent = None
        if type(y) is str or y != y or (self._has_codes and type(y) in (int, float)):
            y = self._read_label(line, y)
        if type(task) is str:
            task = (tidied(task) if self._state.tidies_text else task) or None
        self.row_id = (row_id.strip() or None) if type(row_id) is str else row_id
        self.label = y
        for cache in reader.unread:
            if cache.column is None:
                del x[cache.name]
            else:
                self._read_into(x, line, cache)
        return self._nested(x) if self._nests else x, y, task

    def _warn_of_absent(self, role: int, x: dict[str, Any]) -> None:
        """Any row may lack a target or a task, but all should have an id."""
        name, flag = str(self._roles[role]), ROLE_FLAGS[role]
        if flag == "--id" or difflib.get_close_matches(name, x):
            problem = no_such_column(name, list(x))
            warnings.warn(f"{flag}: in the first row, {problem}", stacklevel=1)

    def _path(self, name: str) -> list[str]:
        """A model that was trained in Python may know `user.age` as a mapping's key."""
        path = name.split(".")
        return path if path[1:] and self._feature_type(path[0]) is dict else [name]

    def _nested(self, x: dict[str, Any]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in x.items():
            inner, (*parents, last) = found, self._path(name)
            for key in parents:
                if type(inner.get(key)) is not dict:
                    inner[key] = {}
                inner = inner[key]
            inner.setdefault(last, value)
        return found

    def _read_label(self, line: int, y: Any) -> Any:
        if self._is_regression:
            is_plain = type(y) is str and not self._has_codes and self._target.decimal == "."
            return float(y) if is_plain and is_decimal(y) else self._target.read(line, y)
        label = self._target.read(line, y)
        if label is None or (type(y) is str and self._state.tidies_text):
            return label
        return y.strip() if type(y) is str else y

    def _find_cache(self, name: str) -> ColumnCache:
        if cache := self._caches.get(name):
            cache.name = name  # this very object, for the reader's identity test
            return cache
        column = None
        is_index = self._state.drops_index and _STORED_INDEX.match(name)
        if not (is_index or self._options.drops(name)):
            kind, order = self._state.kinds.get(name, ("", None))
            column = Column(name, self._options, self._records.is_typed, kind)
            column.order = column.order or order
            column.settle_decimal(set(), self._records.delimiter)
        if len(self._caches) >= MAX_COLUMNS:
            self._caches.clear()
        roles = {folded(wanted): i for i, wanted in enumerate(self._roles) if wanted is not None}
        cache = self._caches[name] = ColumnCache(name, column, roles.get(folded(name), FEATURE))
        self._nests = self._nests or len(self._path(name)) > 1
        return cache

    def _read_into(self, x: dict[str, Any], line: int, cache: ColumnCache) -> None:
        name, column, state = cache.name, cache.column, self._state
        cell = x[name]
        if cell is None and column.kind != "tags":
            return
        if not column.kind or (type(cell) is list and column.kind != "tags"):
            self._settle(line, column, cell)
            if not column.kind:  # a placeholder settles nothing
                x[name] = None
                return
        is_numeric = column.kind in ("number", "truth")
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
        cache.keeps_numbers = keeps_numbers = is_numeric and not column.codes
        cache.reads_digits = keeps_numbers and column.kind == "number" and column.decimal == "."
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
        elif type(cell) is str and first.kind in ("time", "code", "truth"):
            column.kind = "category"

    def _as_spelt(self, text: str, level: str | None) -> str | None:
        """A category's level without `tidies_text`, given what it would be with that."""
        options = self._options
        if self._is_json and not (options.categorical or options.drop or options.missing):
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
