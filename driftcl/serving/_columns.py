"""Settle and read the columns of rows that may have to be answered before more have been seen."""

from __future__ import annotations

import contextlib
import datetime
import difflib
import re
from collections.abc import Callable, Iterable
from typing import Any

from river import base

from driftcl._native.serving import ColumnCache
from driftcl.core._batch import _STORED_INDEX
from driftcl.core._checks import shown
from driftcl.core._identity import folded, tidied
from driftcl.core._notices import DriftclWarning, issue, warn
from driftcl.streams._column import MAX_DISTINCT, NO_VALUE, NUMBERS, WORDS, Column
from driftcl.streams._frame import no_such_column
from driftcl.streams._lines import InputError
from driftcl.streams._options import FileOptions
from driftcl.streams._records import MAX_COLUMNS, Json, Objects, Records
from driftcl.streams._table import TableColumns

KINDS = {float: "number", str: "category", datetime.datetime: "time"}
ROLE_FLAGS, FEATURE = ("--target", "--task", "--id"), -1
# A flag and its value, or else quoted text, which is the user's own and stays as it is.
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
FLAG = re.compile(rf"--([a-z]+)(?: ({QUOTED}|dmy|mdy))?|{QUOTED}")
MAX_CACHED_TEXTS = 50_000  # in all columns
MAX_CACHED_LENGTH = 100
ID_LIKE = 200  # texts of a column, of which none has come twice
# At most so many cells settle the columns, or more if the order of day and month is in doubt.
SCANNED_CELLS = 200_000
# A category that few cells have settled becomes a number if, among its first, those clearly lead.
FEW_CELLS, FIRST_CELLS, NUMBERS_LEAD = 8, 64, 6


class ColumnReader:
    """Reads what a `RowParser` has no cached answer for. `roles` names the target, task and id.

    A column is settled by the checkpoint if that knows it, or else by the records `ahead`, or else
    by its first values. `kinds` is saved: each column's kind, the order of its dates and, while a
    category may yet become a number, how many numbers and words it has had.
    `on_event` is told when the model must take a category's column for a number. Warnings name
    arguments of Python, unless it `names_flags`.
    """

    def __init__(
        self,
        model: Any,
        options: FileOptions,
        records: Records,
        kinds: dict[str, list[Any]],
        id_name: str | None = None,
        ahead: Iterable[tuple[int, Any]] = (),
        on_event: Callable[[dict[str, Any]], object] = lambda event: None,
        names_flags: bool = True,
    ) -> None:
        self._model, self._options, self._kinds = model, options, kinds
        self._on_event, self._names_flags = on_event, names_flags
        self.records, self.is_json = records, isinstance(records, Json)
        self.roles = (options.target, options.task, id_name)
        self._role_of = {folded(name): i for i, name in enumerate(self.roles) if name is not None}
        self._table = TableColumns(options, self._known_kind, skips_bad_rows=True)
        self.target = self._table.target
        self.target.kind = "category" if isinstance(model, base.Classifier) else "number"
        self._scan(ahead)
        self.label_reads_digits = _reads_digits(self.target)
        self._caches: dict[str, ColumnCache] = {}
        self._n_texts, self.nests = 0, False

    def _known_kind(self, name: str) -> str:
        return self._kinds.get(name, [""])[0] or KINDS.get(self._model.feature_type(name), "")

    def _scan(self, ahead: Iterable[tuple[int, Any]]) -> None:
        table, n_cells = self._table, 0
        decided: set[str] = set()
        for number, (line, raw) in enumerate(ahead, 1):
            with contextlib.suppress(InputError):
                for key, cell in table.by_key(line, self.records.cells(line, raw)).items():
                    n_cells += 1
                    if key in decided:
                        continue
                    if self._role_of.get(key) == 0:
                        self.target.observe(line, cell)
                    elif key not in self._role_of:
                        table.observe(line, key, cell, self.records)
            if number % MAX_DISTINCT == 0:
                columns = table.features | {folded(self.target.name): self.target}
                decided = {k for k, it in columns.items() if it.is_decided(self.records.is_typed)}
                if len(decided) == len(columns):
                    break
            if n_cells > SCANNED_CELLS:
                n_cells = 0
                if not any(map(Column.has_dates_in_doubt, table.features.values())):
                    break
        table.features = {key: it for key, it in table.features.items() if it.has_values()}
        for column in table.features.values():
            column.order = column.order or self._kinds.get(column.name, ["", None])[1]
        table.settle(self.records.delimiter)
        for note in table.notes:
            self._warn(note)

    def _warn(self, note: DriftclWarning) -> None:
        if self._names_flags:
            issue(note)
        else:
            problem, remedy = (FLAG.sub(_as_argument, it) for it in (note.problem, note.remedy))
            warn(note.kind, problem, remedy, note.feature)

    def scanned_names(self) -> list[str]:
        return list(self._table.names.values())

    def warn_of_absent(self, role: int, x: dict[str, Any]) -> None:
        """Any row may lack a target or a task, but all should have an id."""
        name, flag = str(self.roles[role]), ROLE_FLAGS[role]
        # A request says whether it is to be learnt, and a file with `features` is only predicted.
        if flag == "--target" and (isinstance(self.records, Objects) or self._options.features):
            return
        if flag == "--id" or difflib.get_close_matches(name, x):
            problem = f"{flag}: in the first row, {no_such_column(name, list(x))}"
            self._warn(DriftclWarning(problem, "", name, "no such column"))

    def _path(self, name: str) -> list[str]:
        """A model that was trained in Python may know `user.age` as a mapping's key."""
        path = name.split(".")
        return path if path[1:] and self._model.feature_type(path[0]) is dict else [name]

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
        if self._options.features:  # the rows are only predicted
            return None
        label = self.target.read(line, y)
        is_typed_class = self.target.kind != "number" and type(y) is not str
        return y if is_typed_class and label is not None else label

    def read_task(self, text: str) -> str | None:
        return tidied(text) or None

    def find_cache(self, name: str) -> ColumnCache:
        if cache := self._caches.get(name):
            cache.name = name  # this very object, for the parser's identity test
            return cache
        is_index = _STORED_INDEX.match(name) and not self._model.feature_type(name)
        column = None if is_index or self._options.drops(name) else self._new_column(name)
        if len(self._caches) >= MAX_COLUMNS:
            self._caches.clear()
        role = self._role_of.get(folded(name), FEATURE)
        cache = self._caches[name] = ColumnCache(name, column, role)
        self.nests = self.nests or len(self._path(name)) > 1
        return cache

    def _new_column(self, name: str) -> Column:
        if scanned := self._table.features.get(folded(name)):
            return scanned
        column = Column(name, self._options, self.records.is_typed, self._known_kind(name))
        column.order = column.order or self._kinds.get(name, ["", None])[1]
        column.settle_decimal(set(), self.records.delimiter)
        return column

    def read_into(self, x: dict[str, Any], line: int, cache: ColumnCache) -> None:
        name, column = cache.name, cache.column
        cell = x[name]
        if not column.kind or (type(cell) is list and column.kind in ("category", "code")):
            self._settle(line, column, cell)
            if not column.kind:  # a placeholder settles nothing
                x[name] = None
                return
        tally = self._review(column, cell)
        is_numeric = column.kind in ("number", "boolean")
        try:
            if is_numeric and type(cell) in (float, int, bool):
                x[name] = None if cell in column.codes else cell
            elif column.kind == "tags" and self._takes_lists(name):
                tags = [column.read(line, tag) for tag in (cell if type(cell) is list else [cell])]
                x[name] = [tag for tag in tags if tag]
            elif column.kind == "tags":
                column.read_into(x, line, x.pop(name))
            else:
                x[name] = column.read(line, cell)
        finally:  # also for a bad row, or a restart would read the next one differently
            if name in self._kinds or len(self._kinds) < MAX_COLUMNS:
                self._kinds[name] = [column.kind, column.order, *tally]
        if cache.role != FEATURE:  # a second spelling of the name, which may yet come alone
            return
        cache.keeps_numbers = is_numeric and not column.codes
        cache.reads_digits = _reads_digits(column)
        if type(cell) is str and column.kind != "tags" and not tally:
            self._remember(cache, cell, x[name])

    def _takes_lists(self, name: str) -> bool:
        """As a model does that was trained on them in Python."""
        return self._model.feature_type(self._path(name)[0]) in (str, dict)

    def _settle(self, line: int, column: Column, cell: Any) -> None:
        """By the cells so far, of which this is the first or is a list."""
        if column.observe(line, cell) not in NO_VALUE:
            notes: list[Any] = []
            try:
                column.settle(notes)
            finally:
                del column.counts["other"]  # it spoils only its own row
            self._settle_decimal(column)
            for note in notes:
                self._warn(note)

    def _settle_decimal(self, column: Column) -> None:
        with contextlib.suppress(InputError):  # a cell in doubt is refused when it is read
            column.settle_decimal(set(), self.records.delimiter)

    def _review(self, column: Column, cell: Any) -> list[int]:
        """A word that came first, such as "tbd" or a unit, must not make prices a category."""
        is_guess = not column.is_given and column.counts.total() < FEW_CELLS
        tally = self._kinds.get(column.name, ["", None, 0, 0] if is_guess else [])[2:]
        if column.kind != "category" or column.is_declared_category or not tally:
            return []
        sort = column.sort_of(cell)
        numbers, words = tally[0] + (sort in NUMBERS), tally[1] + (sort in WORDS)
        if sort in ("identifier", "quoted") or numbers + words >= FIRST_CELLS:
            return []
        if numbers < NUMBERS_LEAD + 2 * words:
            return [numbers, words]
        column.kind = "number"
        column.observe(0, cell)
        self._settle_decimal(column)
        self._on_event({"number": column.name})
        return []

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
            if " " in value:  # the model tells of sentences
                return
            cache.has_repeated, name = True, shown(cache.name)
            problem = f"{name} has had {ID_LIKE} values and none twice, so there is little to learn"
            remedy = f"if it is an id, use --id {name} or --drop {name}"
            self._warn(DriftclWarning(f"{problem} from it", remedy, cache.name, "ids"))


def _as_argument(match: re.Match[str]) -> str:
    """`--dates dmy` becomes `dates='dmy'`."""
    name, value = match.groups()
    if value is None:
        return name or match[0]
    return f"{name}={value!r}" if value.isalpha() else f"{name}={value}"


def _reads_digits(column: Column) -> bool:
    return column.kind == "number" and column.decimal == "." and not column.codes
