"""Turn a raw row into slots: numbers, categories, tags, dates and nested mappings."""

from __future__ import annotations

import datetime
import math
from collections.abc import Mapping
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t

from driftcl.adaptive.inputs import _levels
from driftcl.adaptive.inputs._calendar import MOMENTS
from driftcl.adaptive.inputs._paths import KIND_NAMES, MAX_DEPTH, dotted
from driftcl.core._checks import is_missing, plain, shown
from driftcl.core._rows import check_name

if cython.compiled:
    from cython.cimports.driftcl.adaptive.inputs._calendar import find_cells
    from cython.cimports.driftcl.adaptive.inputs._paths import Arrival, Node
    from cython.cimports.driftcl.adaptive.inputs._registry import Registry
    from cython.cimports.driftcl.core._vectors import Indices
else:
    from driftcl.adaptive.inputs._calendar import find_cells
    from driftcl.adaptive.inputs._paths import Arrival, Node
    from driftcl.adaptive.inputs._registry import Registry
    from driftcl.core._vectors import Indices

NAN = cython.declare(cython.double, math.nan)
DATE = cython.declare(object, datetime.datetime)
LONGEST = cython.declare(Py_ssize_t, _levels.LONGEST)
COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
STRUCTURED = (*MOMENTS, Mapping)


class RawReader(Registry):
    """Checks a row, and leaves what has no slot yet in `unknown`, as `Arrival`s.

    Numbers at the top of the row are left to `Reader`.
    """

    def __init__(self, limit: Py_ssize_t, notices: Any) -> None:
        Registry.__init__(self, limit, notices)
        self._cells = Indices(4)  # scratch: a moment's cells

    def _read_other(self, key: Any, value: Any) -> cython.void:
        node: Node | None = self._top.get(key)
        if node is None:
            self._read_new((key,), value)
        else:
            self._read_known(node, value)

    def _read_new(self, path: tuple, value: Any) -> cython.void:
        key = path[len(path) - 1]
        value = plain(value)
        if value is None:
            return
        if isinstance(value, (str, COLLECTIONS)) or (self.declared and path in self.declared):
            if not isinstance(value, str):
                if is_missing(value):
                    return
                self.unknown.append(Arrival(path, str, None, value))  # a list may be empty
            self._read_category(None, path, value)
        elif type(value) is float or type(value) is int or not isinstance(value, STRUCTURED):
            try:
                number: float = self.number(key if len(path) == 1 else dotted(path), value)
            except TypeError:
                raise TypeError(
                    f"feature {shown(dotted(path))} must be a number, a string, a date, a list of "
                    f"strings or a mapping, not {type(value).__name__}: {shown(value)}"
                ) from None
            if number != number:
                return
            self.unknown.append(Arrival(path, float, number, value))
        elif isinstance(value, Mapping):
            self.unknown.append(Arrival(path, dict, None, value))
            self._read_mapping(None, path, value)
        elif not self._read_moment(None, path, value):
            return
        if type(key) is not str and type(key) is not int:
            check_name(key)

    def _read_known(self, node: Node, value: Any) -> cython.void:
        kind = node.kind
        if kind is float:
            self._append(node.slot, self.number(node.name, value))
        elif kind is str and isinstance(value, str):
            self._read_category(node, node.path, value)
        elif kind is DATE and (type(value) is DATE or isinstance(value, MOMENTS)):
            if not self._read_moment(node, node.path, value):
                self._read_missing(node)
        elif kind is dict and (type(value) is dict or isinstance(value, Mapping)):
            self._read_mapping(node, node.path, value)
        elif kind is str and isinstance(value, COLLECTIONS):
            self._read_category(node, node.path, value)
        elif value is None or (type(value) is not int and is_missing(value)):
            self._read_missing(node)
        elif kind is str and (node.is_declared or node.path in self.declared):
            if not node.is_declared:
                self.unknown.append(Arrival(node.path, str, None, value, True))
            self._read_category(node, node.path, value)
        elif plain(value) is not value:
            self._read_known(node, plain(value))
        else:
            raise TypeError(
                f"feature {shown(node.name)} is {shown(value)}, but it has held "
                f"{KIND_NAMES[kind]} so far"
            )

    def _read_category(self, node: Node | None, path: tuple, value: Any) -> cython.void:
        if type(value) is str and len(value) <= LONGEST:
            self._read_level(node, path, value, value, False)
        elif isinstance(value, str):
            self._read_level(node, path, _levels.shortened(value), value, False)
        elif type(value) is int and value.bit_length() < 64:
            self._read_level(node, path, str(value), value, True)
        elif isinstance(value, COLLECTIONS):
            for tag in _tags_of(path, value):
                self._read_level(node, path, tag, value, False)
        else:
            self._read_level(node, path, _levels.level_of(dotted(path), value), value, True)

    def _read_level(
        self, node: Node | None, path: tuple, level: str, value: Any, is_declared: cython.bint
    ) -> cython.void:
        slot = None if node is None else node.members.get(level)
        if slot is not None:
            self._append(slot, 1.0)
            return
        # Polars has only strings for levels, so there the level 2 is "2".
        if not is_declared and self.declared and path in self.declared:
            is_declared = _levels.reads_as_number(level)
        self.unknown.append(Arrival(path, str, level, value, is_declared))

    def _read_moment(self, node: Node | None, path: tuple, value: Any) -> cython.bint:
        """False if the moment is NaT."""
        cells = self._cells.data
        if not find_cells(value, cells):
            return False
        for i in range(4):
            cell: Py_ssize_t = cells[i]
            if cell < 0:
                continue
            if node is not None and node.cells.data[cell]:
                self._append(node.cells.data[cell], 1.0)
            else:
                self.unknown.append(Arrival(path, DATE, cell, value))
        return True

    def _read_mapping(self, node: Node | None, path: tuple, value: Any) -> cython.void:
        if len(path) >= MAX_DEPTH:
            raise ValueError(
                f"feature {shown(path[0])} is nested more than {MAX_DEPTH} deep, or holds itself: "
                f"{shown(dotted(path))} is {shown(value)}"
            )
        leaves: dict = value if type(value) is dict else dict(value.items())
        for key, leaf in leaves.items():
            member: Node | None = None if node is None else node.members.get(key)
            if member is None:
                self._read_new((*path, key), leaf)
            else:
                self._read_known(member, leaf)

    def _read_missing(self, node: Node) -> cython.void:
        for slot in node.when_missing:
            self._append(slot, NAN)

    def check_kinds(self, first_values: dict) -> None:
        arrival: Arrival
        for arrival in self.unknown:
            first: Arrival = first_values.setdefault(arrival.path, arrival)
            if first.kind is not arrival.kind:
                raise TypeError(
                    f"feature {shown(dotted(first.path))} mixes {KIND_NAMES[first.kind]} and "
                    f"{KIND_NAMES[arrival.kind]}: {shown(first.value)}, then {shown(arrival.value)}"
                )


@cython.cfunc
def _tags_of(path: tuple, values: Any) -> list:
    """The distinct strings in one of `COLLECTIONS`, sorted so that its order cannot matter."""
    items = values
    if type(values) is not list and isinstance(values, np.ndarray):
        items = values.tolist() if values.ndim == 1 else [None]
    tags = set()
    for item in items:
        if not isinstance(item, str):
            raise TypeError(
                f"feature {shown(dotted(path))} is {shown(values)}, but a list must hold only "
                "strings; give numbers a feature each, or put them in a dict"
            )
        tags.add(item if type(item) is str and len(item) <= LONGEST else _levels.shortened(item))
    return sorted(tags)
