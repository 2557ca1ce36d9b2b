"""Turn a row into numbered slots and float values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double

from driftcl.core._checks import LARGEST, as_number, check_key, is_missing, shown

if cython.compiled:
    from cython.cimports.driftcl.core._vectors import Indices, Table, fill
else:
    from driftcl.core._vectors import Indices, Table, fill

BOUND = cython.declare(cython.double, LARGEST)
NAN = cython.declare(cython.double, float("nan"))
# A missing category marks this many of its levels as missing, the earliest ones.
MISSING_LEVELS = 64


class Reader:
    """Gives each feature, and each level of a category, a slot. Slot 0 is for an intercept.

    `read` checks a row and leaves its known features in `slots` and `values` (NaN if missing),
    and changes nothing else. `admit` then gives slots to those that were `unknown`.
    """

    def __init__(
        self, limit: Py_ssize_t, notices: Any, keeps_zeros: cython.bint, takes_strings: cython.bint
    ) -> None:
        self.limit = limit
        self.notices = notices
        self.keeps_zeros = keeps_zeros  # whether a zero is enough to earn a slot
        self.takes_strings = takes_strings
        self.slot_of = {}  # type: dict[Any, int]
        self.levels_of = {}  # type: dict[Any, dict[str, int]]
        self.names = [None]  # type: list[Any]
        self.level_names = [None]  # type: list[str | None]
        self.n_slots = 1
        self.size = 0
        self.slots = Indices(16)
        self.values = Table(16)
        self.unknown = []  # type: list[tuple[Any, Any]]
        # Rows mostly repeat their keys in order, and an identity test beats a look-up.
        self._recent_keys = []  # type: list[Any]
        self._recent_slots = Indices(16)
        self._column_slots = Indices(1)
        self._n_columns = 0
        self._dense = Table(1)

    def read(self, x: Any) -> cython.void:
        row: dict = x if type(x) is dict else as_dict(x)
        room: Py_ssize_t = len(row)
        if self.unknown:
            self.unknown = []
        if room > self.slots.capacity or room > self.values.capacity:
            self.slots.reserve(room)
            self.values.reserve(room)
        recent: list = self._recent_keys
        if room > len(recent):
            self._recent_slots.reserve(room)
            recent.extend([recent] * (room - len(recent)))  # a list is never a key
        position: Py_ssize_t = -1
        size: Py_ssize_t = 0
        slot: Py_ssize_t
        number: float
        slots, values, recent_slots = self.slots.data, self.values.data, self._recent_slots.data
        for key, value in row.items():
            position += 1
            if key is recent[position]:
                slot = recent_slots[position]
            else:
                found = self.slot_of.get(key)
                if found is None:
                    self.size = size
                    self._read_other(key, value, room)
                    size, slots, values = self.size, self.slots.data, self.values.data
                    continue
                slot = found
                recent[position] = key
                recent_slots[position] = slot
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
            slots[size], values[size] = slot, number
            size += 1
        self.size = size

    def number(self, key: Any, value: Any) -> float:
        if isinstance(value, str):
            advice = (
                "it has held numbers so far (None marks a missing one)"
                if self.takes_strings
                else "encode it first, for example with river.preprocessing.OneHotEncoder"
            )
            raise TypeError(f"feature {shown(key)} is the string {shown(value)}, but {advice}")
        if value is None:
            return NAN
        if type(value) is int and value.bit_length() < 64:  # spares the wording of the role
            return float(value)
        return as_number(value, f"feature {shown(key)}")

    def _read_other(self, key: Any, value: Any, room: Py_ssize_t) -> cython.void:
        """Read a category, or a feature that has no slot."""
        levels = self.levels_of.get(key)
        if self.takes_strings and isinstance(value, str):
            found = None if levels is None else levels.get(value)
            if found is not None:
                self._append(found, 1.0, room)
                return
            value = str(value)
        elif levels is not None:
            if not is_missing(value):
                raise TypeError(
                    f"feature {shown(key)} is {shown(value)}, but it has held strings so far"
                )
            for found, _ in zip(levels.values(), range(MISSING_LEVELS), strict=False):
                self._append(found, NAN, room)
            return
        else:
            if type(value) is not float or not abs(value) <= BOUND:
                value = self.number(key, value)
            if value != value or (value == 0 and not self.keeps_zeros):
                return
        if type(key) is not str and type(key) is not int:
            check_key(key, "a feature's name")
        self.unknown.append((key, value))

    def _append(self, slot: Py_ssize_t, value: float, room: Py_ssize_t) -> cython.void:
        if self.size + room >= min(self.slots.capacity, self.values.capacity):
            self.slots.reserve(self.size + room + 1)
            self.values.reserve(self.size + room + 1)
        self.slots.data[self.size] = slot
        self.values.data[self.size] = value
        self.size += 1

    def admit(self) -> cython.void:
        # Sorted, so that the order of a row's keys cannot change the model.
        self.unknown.sort(key=_name_order)
        for key, value in self.unknown:
            if self.n_slots > self.limit:
                self.notices.add(
                    "features",
                    f"max_features={self.limit:,} is reached: from now on new features and new "
                    f"categories are ignored, starting with {shown(key)}.",
                )
                break
            level = value if isinstance(value, str) else None
            self._append(self.n_slots, value if level is None else 1.0, 0)
            self.register(key, level)
            if level is not None and _reads_as_number(level):
                self.notices.add(
                    "numeric string",
                    f"feature {shown(key)} is the string {shown(level)}, which is learnt as a "
                    "category; convert it with float() if it is a quantity.",
                )
        self.unknown = []

    def register(self, key: Any, level: Any) -> None:
        if level is None:
            self.slot_of[key] = self.n_slots
        else:
            self.levels_of.setdefault(key, {})[level] = self.n_slots
        self.names.append(key)
        self.level_names.append(level)
        self.n_slots += 1

    def bind(self, columns: list) -> bool:
        """Prepare `read_bound` for numeric columns. False if one is known to hold strings."""
        self._n_columns = len(columns)
        self._column_slots.reserve(self._n_columns)
        self.slots.reserve(self._n_columns)
        self.values.reserve(self._n_columns)
        for position in range(self._n_columns):
            self._column_slots.data[position] = self.slot_of.get(columns[position], 0)
        return self.levels_of.keys().isdisjoint(columns)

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
        """`float` or `str` for a feature that has a slot, and else None."""
        return float if key in self.slot_of else str if key in self.levels_of else None

    def name(self, slot: Py_ssize_t) -> Any:
        """What users call a slot: the feature's name, or `name=level` for a category."""
        level = self.level_names[slot]
        return self.names[slot] if level is None else f"{self.names[slot]}={level}"

    def get_state(self) -> dict:
        return {"names": self.names[1:], "levels": self.level_names[1:]}

    def set_state(self, state: dict) -> None:
        for key, level in zip(state["names"], state["levels"], strict=True):
            self.register(key, level)


def as_dict(x: Any) -> dict:
    if not isinstance(x, Mapping):
        raise TypeError(
            f"a row must map feature names to values, like {{'age': 31}}; got "
            f"{type(x).__name__}: {shown(x)}"
        )
    return dict(x.items())


def _name_order(item: Any) -> Any:
    """Whole numbers in their own order, then other names by their text."""
    key = item[0]
    if isinstance(key, str):
        return (1, key.casefold(), key)
    return (0, key) if isinstance(key, (int, np.integer)) else (2, repr(key))


def _reads_as_number(text: str) -> bool:
    try:
        return bool(np.isfinite(float(text)))
    except ValueError:
        return False
