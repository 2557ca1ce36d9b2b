"""Turn one record into (x, y, task) for `driftcl run`, which cannot look ahead in its input."""

from __future__ import annotations

import datetime
import difflib
import warnings
from typing import Any

import cython
import orjson
from cython import Py_ssize_t
from river import base

from driftcl.core._batch import _STORED_INDEX
from driftcl.core._checks import shown
from driftcl.streams._cells import MISSING, folded, tidied
from driftcl.streams._column import Column
from driftcl.streams._frame import no_such_column
from driftcl.streams._options import FileOptions
from driftcl.streams._records import MAX_COLUMNS, Json, Records

KINDS = {float: "number", str: "category", datetime.datetime: "time"}
TARGET, TASK, ID, FEATURE = range(4)
FLAGS = ("--target", "--task", "--id")
MOST_TEXTS = cython.declare(Py_ssize_t, 50_000)  # whose readings are remembered, in all columns
LONGEST_TEXT = cython.declare(Py_ssize_t, 100)
ID_LIKE = cython.declare(Py_ssize_t, 200)  # texts of a column, of which none has come twice


@cython.final
@cython.cclass
class Field:
    """A column, which is None if it is dropped, and the short cuts to what it would answer."""

    name: str
    column: Any
    role: Py_ssize_t
    keeps_numbers: cython.bint
    reads_digits: cython.bint
    readings: dict
    has_repeated: cython.bint

    def __init__(self, name: str, column: Any) -> None:
        self.name, self.column, self.role, self.readings = name, column, FEATURE, {}
        self.keeps_numbers = self.reads_digits = self.has_repeated = False


@cython.final
@cython.cclass
class RowParser:
    """A column is settled by the model if that knows it, and else by its first real value.

    `kinds` records that, and belongs in the checkpoint. It is None for a checkpoint of version
    0.1, whose model knows its levels and tasks as they were spelt, and no timestamps.
    `row_id` and `label` are those of the record parsed last, even if its features were refused.
    """

    row_id = cython.declare(object, visibility="readonly")
    label = cython.declare(object, visibility="readonly")
    _kind_of: Any
    _options: Any
    _records: Any
    _roles: tuple
    _unread: list
    _target: Any
    _kinds: dict
    _fields: dict
    _latest_fields: list
    _n_texts: Py_ssize_t
    _is_old: cython.bint
    _is_json: cython.bint
    _is_first: cython.bint
    _nests: cython.bint
    _has_codes: cython.bint
    _is_quantity: cython.bint

    def __init__(
        self, model: Any, options: FileOptions, records: Records, kinds: Any, id: Any = None
    ) -> None:
        self._kind_of, self._options, self._records = model._engine.reader.kind_of, options, records
        self._kinds, self._is_old = kinds if kinds is not None else {}, kinds is None
        self._roles, self._unread = (options.target, options.task, id), []
        self._is_quantity = not isinstance(model, base.Classifier)
        self._target = Column(options.target, options, False)
        self._target.kind = "number" if self._is_quantity else "category"
        self._target.settle_decimal(set(), records.delimiter)
        self._has_codes, self._is_json = bool(self._target.codes), isinstance(records, Json)
        self._fields, self._latest_fields, self._n_texts, self._nests = {}, [], 0, False
        self._is_first, self.row_id, self.label = True, None, None

    def parse(self, line: Any, raw: Any) -> tuple:
        x: Any = None
        self.label = None
        if self._is_json and type(raw) is str:  # a flat object needs no more from the records
            try:  # noqa: SIM105
                x = orjson.loads(raw)
            except orjson.JSONDecodeError:
                pass
        if type(x) is not dict or not self._sort_cells(x):
            x = self._records.cells(line, raw, False)
            self._sort_cells(x)
        y, task, row_id = self._pop(x, TARGET), self._pop(x, TASK), self._pop(x, ID)
        if _is_rounded(y) or _is_rounded(task) or _is_rounded(row_id):
            self._sort_cells(x := self._records.cells(line, raw, True))
            y, task, row_id = self._pop(x, TARGET), self._pop(x, TASK), self._pop(x, ID)
        self._is_first = False
        if type(y) is str or y != y or (self._has_codes and type(y) in (int, float)):
            y = self._label(line, y)
        if type(task) is str:
            task = (task if self._is_old else tidied(task)) or None
        self.row_id = (row_id.strip() or None) if type(row_id) is str else row_id
        self.label = y
        field: Field
        for field in self._unread:
            if field.name not in x:
                continue
            if field.column is None:
                del x[field.name]
            else:
                self._read_into(x, line, field)
        return self._nested(x) if self._nests else x, y, task

    @cython.cfunc
    def _path(self, name: str) -> list:
        """A model that was trained in Python may know `user.age` as a mapping's key."""
        path = name.split(".")
        return path if self._kind_of(path[0]) is dict else [name]

    @cython.cfunc
    def _nested(self, x: dict) -> dict:
        found: dict = {}
        for name, value in x.items():
            inner, (*parents, last) = found, self._path(name)
            for key in parents:
                if type(inner.get(key)) is not dict:
                    inner[key] = {}
                inner = inner[key]
            inner.setdefault(last, value)
        return found

    @cython.cfunc
    def _sort_cells(self, x: dict) -> cython.bint:
        """Read in place the cells that have a short cut, and list the fields of the others.

        Return whether no cell is an object.
        """
        field: Field
        latest, is_flat, self._unread = self._latest_fields, True, []
        place: Py_ssize_t = 0
        for name, cell in x.items():
            # Rows mostly repeat their names in order, and an identity test beats a look-up.
            if place == len(latest):
                latest.append(self._field(name))
            field = latest[place]
            if field.name is not name:
                latest[place] = field = self._field(name)
            place += 1
            if field.keeps_numbers and (type(cell) is float or type(cell) is int):
                continue
            if type(cell) is str and field.reads_digits and _is_digits(cell):
                x[name] = float(cell)
            elif type(cell) is str and cell in field.readings:
                x[name], field.has_repeated = field.readings[cell], True
            else:
                is_flat = is_flat and type(cell) is not dict
                self._unread.append(field)
        return is_flat

    @cython.cfunc
    def _pop(self, x: dict, role: Py_ssize_t) -> Any:
        """Take out the target, the task or the id, however its name is spelt."""
        field: Field
        wanted = self._roles[role]
        if wanted is None:
            return None
        if wanted in x:
            return x.pop(wanted)
        for field in self._unread:
            if field.role == role and field.name in x:
                return x.pop(field.name)
        # Any row may lack a target or a task, but all should have an id.
        if self._is_first and (role == ID or difflib.get_close_matches(wanted, x)):
            problem = no_such_column(wanted, list(x))
            warnings.warn(f"{FLAGS[role]}: in the first row, {problem}", stacklevel=1)
        return None

    @cython.cfunc
    def _label(self, line: Any, y: Any) -> Any:
        if self._is_quantity:
            is_plain = type(y) is str and not self._has_codes and self._target.decimal == "."
            return float(y) if is_plain and _is_digits(y) else self._target.read(line, y)
        label = self._target.read(line, y)
        if label is None or (type(y) is str and not self._is_old):
            return label
        return y.strip() if type(y) is str else y

    @cython.cfunc
    def _field(self, name: str) -> Field:
        field: Field | None = self._fields.get(name)
        if field is not None:
            field.name = name
            return field
        column = None
        if not (self._options.drops(name) or (_STORED_INDEX.match(name) and not self._is_old)):
            kind, order = self._kinds.get(name, ("", None))
            column = Column(name, self._options, self._records.is_typed, kind)
            column.order = column.order or order
            column.settle_decimal(set(), self._records.delimiter)
        if len(self._fields) >= MAX_COLUMNS:
            self._fields.clear()
        field = self._fields[name] = Field(name, column)
        self._nests = self._nests or len(self._path(name)) > 1
        for role, wanted in enumerate(self._roles):
            if wanted is not None and folded(wanted) == folded(name):
                field.role = role
        return field

    @cython.cfunc
    def _read_into(self, x: dict, line: Any, field: Field) -> cython.void:
        name, column = field.name, field.column
        cell = x[name]
        if cell is None and column.kind != "tags":
            return
        if not column.kind or (type(cell) is list and column.kind != "tags"):
            self._settle(line, column, cell)
            if not column.kind:  # a placeholder settles nothing
                x[name] = None
                return
        is_number = type(cell) is float or type(cell) is int or type(cell) is bool
        is_numeric = column.kind == "number" or column.kind == "truth"
        try:
            if is_number and (is_numeric or (self._is_old and not column.is_declared_category)):
                x[name] = None if cell in column.codes else cell
            elif column.kind == "tags" and self._kind_of(self._path(name)[0]) in (str, dict):
                tags = [column.read(line, tag) for tag in (cell if type(cell) is list else [cell])]
                x[name] = [tag for tag in tags if tag]  # as such a model knows them
            elif column.kind == "tags":
                column.read_into(x, line, x.pop(name))
            else:
                x[name] = column.read(line, cell)
        finally:  # also for a bad row, or a restart would read the next one differently
            if not self._is_old and (name in self._kinds or len(self._kinds) < MAX_COLUMNS):
                self._kinds[name] = [column.kind, column.order]
        if field.role != FEATURE:  # a second spelling of the name, which may yet come alone
            return
        field.keeps_numbers = is_numeric and not column.codes
        field.reads_digits = field.keeps_numbers and (column.kind, column.decimal) == (
            "number",
            ".",
        )
        if type(cell) is str and column.kind != "tags":
            if self._is_old and column.kind == "category":
                is_level = x[name] is not None and cell.casefold() not in MISSING
                x[name] = cell if is_level or self._takes_any_text() else None
            self._remember(field, cell, x[name])

    @cython.cfunc
    def _settle(self, line: Any, column: Any, cell: Any) -> cython.void:
        column.kind = column.kind or KINDS.get(self._kind_of(column.name), "")
        if column.kind and type(cell) is not list:
            return
        first, notes = Column(column.name, self._options, column.is_typed), []  # type: Any, Any
        if first.observe(line, cell) in ("missing", "gap"):
            return
        first.settle(notes)
        is_new_kind = self._is_old and type(cell) is str and first.kind in ("time", "code", "truth")
        column.kind = "category" if is_new_kind else first.kind
        for note in () if self._is_old else notes:
            warnings.warn(note, stacklevel=1)

    @cython.cfunc
    def _takes_any_text(self) -> cython.bint:
        """Version 0.1 looked for gaps among JSON's strings only if it had one of these options."""
        options = self._options
        return self._is_json and not (options.categorical or options.drop or options.missing)

    @cython.cfunc
    def _remember(self, field: Field, text: str, reading: Any) -> cython.void:
        other: Field
        if len(text) > LONGEST_TEXT:
            return
        if self._n_texts >= MOST_TEXTS:
            self._n_texts = 0
            for other in self._fields.values():
                other.readings.clear()
        field.readings[text] = reading
        self._n_texts += 1
        if len(field.readings) == ID_LIKE and not field.has_repeated and type(reading) is str:
            field.has_repeated, name = True, shown(field.name)
            warnings.warn(
                f"{name} has had {ID_LIKE} values and none twice, so there is little to learn from "
                f"it; if it is an id, use --id {name} or --drop {name}",
                stacklevel=1,
            )


@cython.cfunc
def _is_digits(text: str) -> cython.bint:
    """Whether this is a short number with no more than a minus and a point between digits."""
    n_digits: Py_ssize_t = 0
    place: Py_ssize_t = 0
    has_point: cython.bint = False
    for character in text:
        if "0" <= character <= "9":
            n_digits += 1
        elif character == "." and n_digits and not has_point:
            has_point, n_digits = True, 0
        elif character != "-" or place:
            return False
        place += 1
    return n_digits > 0 and place < 30


@cython.cfunc
def _is_rounded(value: Any) -> cython.bint:
    """The quick JSON parser makes a float of an integer past 64 bits."""
    return type(value) is float and abs(cython.cast(cython.double, value)) >= 2.0**63
