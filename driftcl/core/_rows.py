"""Turn a row into numbered slots and float values."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double

from driftcl.core._checks import LARGEST, as_number, check_key, shown
from driftcl.core._durations import DURATIONS, seconds

if cython.compiled:
    from cython.cimports.cpython.dict import PyDict_Next
    from cython.cimports.cpython.float import PyFloat_AS_DOUBLE, PyFloat_CheckExact
    from cython.cimports.cpython.list import PyList_GET_ITEM
    from cython.cimports.cpython.object import PyObject
    from cython.cimports.driftcl.core._name_index import NameIndex
    from cython.cimports.driftcl.core._vectors import Indices, Table, fill
else:
    from driftcl.core._name_index import NameIndex
    from driftcl.core._vectors import Indices, Table, fill

BOUND = cython.declare(cython.double, LARGEST)
MANY_NAMES = cython.declare(Py_ssize_t, 4096)  # a dict of fewer stays in the processor's cache
SHARED_NAMES = cython.declare(Py_ssize_t, 64)
NAN = cython.declare(cython.double, float("nan"))
NOTHING = cython.declare(frozenset, frozenset())
NOT_NUMBERS = (str, datetime.date)
SCALARS = cython.declare(
    frozenset, frozenset(np.dtype(code).type for code in np.typecodes["AllInteger"] + "?efd")
)


class Reader:
    """Gives each numeric feature a slot. Slot 0 is for an intercept.

    `read` checks a row and leaves its known features in `slots` and `values` (NaN if missing),
    and changes nothing else. `admit` then gives slots to those that were `unknown`.
    A subclass that `takes_strings`, or other kinds of value, reads them in `_read_other`.
    """

    def __init__(
        self, limit: Py_ssize_t, notices: Any, keeps_zeros: cython.bint, takes_strings: cython.bint
    ) -> None:
        self.limit = limit
        self.notices = notices
        self.keeps_zeros = keeps_zeros  # whether a zero is enough to earn a slot
        self.takes_strings = takes_strings
        self.slot_of = {}  # type: dict[Any, int]
        self.names = [None]  # type: list[Any]
        self.n_slots = 1
        self.size = 0
        self.slots = Indices(16)
        self.values = Table(16)
        self.unknown = []  # type: list[Any]
        self.declared = NOTHING  # the paths of the categories of the frame being read
        self._room = 0  # the most entries that the loop in `read` may yet write unchecked
        # Rows mostly repeat their keys in order, and an identity test beats a look-up.
        self._recent_keys = []  # type: list[Any]
        self._recent_slots = Indices(16)
        self._index = NameIndex(self.names, self.slot_of)
        self._column_slots = Indices(1)
        self._n_columns = 0
        self._dense = Table(1)

    def read(self, x: Any) -> cython.void:
        row: dict = x if type(x) is dict else as_dict(x)
        room: Py_ssize_t = len(row)
        self._room = room
        if self.unknown:
            self.unknown = []
        if room > self.slots.capacity or room > self.values.capacity:
            self.slots.reserve(room)
            self.values.reserve(room)
        recent: list = self._recent_keys
        if room > len(recent):
            self._recent_slots.reserve(room)
            recent.extend([recent] * (room - len(recent)))  # a list is never a key
        self.size = 0
        if cython.compiled:
            self._read_items(row, room)
        else:
            for position, (key, value) in enumerate(row.items()):
                self._read_item(position, key, value)

    def _read_items(self, row: dict, n_items: Py_ssize_t) -> cython.void:
        """Do as `_read_item` for each. A float under the expected key needs no reference held."""
        key = cython.declare(cython.pointer[PyObject])
        value = cython.declare(cython.pointer[PyObject])
        cursor: Py_ssize_t = 0
        recent: list = self._recent_keys
        if len(self.slot_of) > MANY_NAMES:
            self._find_names(row, n_items)
        for position in range(n_items):
            if not PyDict_Next(
                row, cython.address(cursor), cython.address(key), cython.address(value)
            ):
                break
            expected = PyList_GET_ITEM(recent, position)
            if key == expected and PyFloat_CheckExact(cython.cast(object, value)):
                number = PyFloat_AS_DOUBLE(cython.cast(object, value))
                if not abs(number) > BOUND:
                    size = self.size
                    self.slots.data[size] = self._recent_slots.data[position]
                    self.values.data[size], self.size = number, size + 1
                    continue
            self._read_item(position, cython.cast(object, key), cython.cast(object, value))
        if len(row) != n_items:
            raise RuntimeError("the row changed size while it was being read")

    def _find_names(self, row: dict, n_items: Py_ssize_t) -> cython.void:
        """Look up a sparse row's names together. Rows may share a few, which tend to come first."""
        key = cython.declare(cython.pointer[PyObject])
        cursor: Py_ssize_t = 0
        for position in range(min(n_items, SHARED_NAMES)):
            PyDict_Next(row, cython.address(cursor), cython.address(key), cython.NULL)
            if key != PyList_GET_ITEM(self._recent_keys, position):
                self._index.find(list(row), self._recent_keys, self._recent_slots)
                return

    def _read_item(self, position: Py_ssize_t, key: Any, value: Any) -> cython.void:
        if key is not self._recent_keys[position]:
            found = self.slot_of.get(key)
            if found is None:
                self._read_other(key, value)
                return
            self._recent_slots.data[position] = found
            self._recent_keys[position] = key
        number: float
        if isinstance(value, float):
            number = value
            if abs(number) > BOUND:
                number = self.number(key, value)
        elif value is True or value is False:
            number = value is True
        elif type(value) is int and -(2**29) < value < 2**29:
            number = value
        else:
            number = self.number(key, value)
        self.slots.data[self.size] = self._recent_slots.data[position]
        self.values.data[self.size] = number
        self.size += 1

    def read_declared(self, x: Any, categories: frozenset) -> cython.void:
        """Do as `read` for a row of a frame that declares the features at these paths."""
        self.declared = categories
        try:
            self.read(x)
        finally:
            self.declared = NOTHING

    def number(self, key: Any, value: Any) -> float:
        # The common kinds come first, which spares them the wording of the role.
        if value is None:
            return NAN
        kind = type(value)
        if kind is float or kind is bool or kind in SCALARS:
            number: float = float(value)
            if not abs(number) > BOUND:
                return number
        elif kind is int and value.bit_length() < 64:
            return float(value)
        elif isinstance(value, DURATIONS):
            return seconds(value)
        elif isinstance(value, str):
            advice = (
                "it has held numbers so far (None marks a missing one)"
                if self.takes_strings
                else "encode it first, for example with river.preprocessing.OneHotEncoder"
            )
            raise TypeError(f"feature {shown(key)} is the string {shown(value)}, but {advice}")
        return as_number(value, f"feature {shown(key)}")

    def _read_other(self, key: Any, value: Any) -> cython.void:
        """Read a feature that is not known as a number."""
        number: float = self.number(key, value)
        if number == number and (number != 0 or self.keeps_zeros):
            check_name(key)
            self.unknown.append((key, number))

    def _append(self, slot: Py_ssize_t, value: float) -> cython.void:
        needed: Py_ssize_t = self.size + self._room + 1
        if needed > self.slots.capacity or needed > self.values.capacity:
            self.slots.reserve(needed)
            self.values.reserve(needed)
        self.slots.data[self.size] = slot
        self.values.data[self.size] = value
        self.size += 1

    def check_kinds(self, first_values: dict) -> None:
        """Refuse a row whose `unknown` features had another kind earlier in the same batch."""
        for key, value in self.unknown:
            first = first_values.setdefault(key, value)
            if isinstance(first, NOT_NUMBERS) != isinstance(value, NOT_NUMBERS):
                raise TypeError(
                    f"feature {shown(key)} mixes numbers and strings or dates: {shown(first)}, "
                    f"then {shown(value)}"
                )

    def admit(self) -> cython.void:
        # Sorted, so that the order of a row's keys cannot change the model.
        if len(self.unknown) > 1:
            self.unknown.sort(key=_first_in_order)
        for key, value in self.unknown:
            if self.n_slots > self.limit:
                self._note_limit(key)
                break
            self.slot_of[key] = self.n_slots
            self._append(self._new_slot(key), value)
        self.unknown = []

    def _note_limit(self, name: Any) -> cython.void:
        if "features" not in self.notices.given:  # a full model gets here on every row
            self.notices.add(
                "features",
                f"max_features={self.limit:,} is reached: from now on new features and new "
                f"categories are ignored, starting with {shown(name)}.",
            )

    def _new_slot(self, name: Any) -> Py_ssize_t:
        self.names.append(name)
        self.n_slots += 1
        return self.n_slots - 1

    def bind(self, columns: list) -> bool:
        """Prepare `read_bound` for numeric columns. False if they must be read by row."""
        self._n_columns = len(columns)
        self._column_slots.reserve(self._n_columns)
        self.slots.reserve(self._n_columns)
        self.values.reserve(self._n_columns)
        for position in range(self._n_columns):
            self._column_slots.data[position] = self.slot_of.get(columns[position], 0)
        return True

    def read_bound(self, values: p_double) -> cython.bint:
        """Do as `read` for a row of the bound columns. False if `admit` would have work to do."""
        size: Py_ssize_t = 0
        complete: cython.bint = True
        column_slots = self._column_slots.data
        slots = self.slots.data
        numbers = self.values.data
        for position in range(self._n_columns):
            value = values[position]
            if column_slots[position]:
                slots[size] = column_slots[position]
                numbers[size] = value
                size += 1
            elif value == value and (value != 0 or self.keeps_zeros):
                complete = False
        self.size = size
        return complete

    def dense(self, bound: float, single: cython.bint = False) -> Any:
        """The row just read, with a place for each feature. Missing values are zero."""
        self._dense.reserve(self.n_slots)
        out, slots, values = self._dense.data, self.slots.data, self.values.data
        fill(out, 0.0, self.n_slots)
        for i in range(self.size):
            value = values[i]
            if value == value:
                out[slots[i]] = min(max(value, -bound), bound)
        return self._dense.array[1 : self.n_slots, 0].astype(np.float32 if single else np.float64)

    def kind_of(self, key: Any) -> Any:
        """`float` for a feature that has a slot, and else None."""
        return float if key in self.slot_of else None

    def name(self, slot: Py_ssize_t) -> Any:
        """What users call a slot."""
        return self.names[slot]

    def get_state(self) -> dict:
        return {"names": self.names[1:]}

    def set_state(self, state: dict) -> None:
        for key in state["names"]:
            self.slot_of[key] = self._new_slot(key)


def as_dict(x: Any) -> dict:
    if not isinstance(x, Mapping):
        raise TypeError(
            f"a row must map feature names to values, like {{'age': 31}}; got "
            f"{type(x).__name__}: {shown(x)}"
        )
    return dict(x.items())


def check_name(key: Any) -> None:
    if type(key) is not str and type(key) is not int:
        check_key(key, "a feature's name")


def name_order(key: Any) -> tuple:
    """Whole numbers in their own order, then other names by their text."""
    if isinstance(key, str):
        return (1, key.casefold(), key)
    return (0, key) if isinstance(key, (int, np.integer)) else (2, repr(key))


def _first_in_order(item: Any) -> tuple:
    return name_order(item[0])
