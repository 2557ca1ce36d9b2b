"""Give slots to raw features, and name, describe and save them."""

from __future__ import annotations

import datetime
from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive.inputs import _levels
from driftcl.adaptive.inputs._calendar import CELLS, is_week_hour, number_in_part
from driftcl.adaptive.inputs._description import Description, SlotKind
from driftcl.adaptive.inputs._names import Names
from driftcl.adaptive.inputs._paths import MAX_DEPTH, Arrival, Node, arrival_order, dotted
from driftcl.adaptive.inputs._sightings import Sightings
from driftcl.core._checks import check_count, shown

if cython.compiled:
    from cython.cimports.driftcl.core._rows import Reader
else:
    from driftcl.core._rows import Reader

DATE = cython.declare(object, datetime.datetime)
TRUSTED_LEVELS = cython.declare(Py_ssize_t, 256)  # a feature's later levels must be seen twice
# A missing category, or mapping, marks this many of its slots as missing: the earliest ones.
MISSING_LEVELS = cython.declare(Py_ssize_t, 64)
MISSING_LEAVES = cython.declare(Py_ssize_t, 1024)


class Registry(Reader):
    """A feature's first value that earns a slot fixes its kind.

    Numbers at the top of the row are left to `Reader`. All other features are `Node`s.
    `level_names` is None for a number's slot, and text for a flag's.
    """

    def __init__(self, limit: Py_ssize_t, notices: Any) -> None:
        Reader.__init__(self, limit, notices, True, True)
        self.level_names = [None]  # type: list[Any]
        self._top = {}  # type: dict[Any, Node]
        self._node_of = [None]  # type: list[Any]
        self._minor, self.n_minor = bytearray(1), 0
        self._cell_of = {}  # type: dict[int, int]
        self._flags = {}  # type: dict[tuple[int, float], int]
        self._sightings = Sightings()
        self._names = Names()  # filled on demand

    def admit(self) -> cython.void:
        # Sorted, so that the order of a row's keys cannot change the model.
        if len(self.unknown) > 1:
            self.unknown.sort(key=arrival_order)
        arrival: Arrival
        for arrival in self.unknown:
            if arrival.level is None:
                if arrival.is_declared:
                    self._find(arrival.path).is_declared = True
            elif self.n_slots > self.limit:
                self._note_limit(dotted(arrival.path))
            elif arrival.kind is str:
                self._admit_level(arrival)
            elif arrival.kind is float:
                self._append(self._register(arrival.path, float, None), arrival.level)
            else:
                self._append(self._register(arrival.path, DATE, arrival.level), 1.0)
        self.unknown.clear()

    def _admit_level(self, arrival: Arrival) -> cython.void:
        node: Node = self._find(arrival.path)
        name = dotted(arrival.path) if node is None else node.name
        has_many = node is not None and len(node.members) >= TRUSTED_LEVELS
        is_crowded = has_many or 2 * (self.n_slots - 1) >= self.limit
        # Ids never come again, and would take the room of features that do.
        if is_crowded and not self._sightings.recurs(_levels.shortened(str(name)), arrival.level):
            return
        slot = self._register(arrival.path, str, arrival.level)
        self._append(slot, 1.0)
        node = self._node_of[slot]
        node.is_declared = node.is_declared or arrival.is_declared
        if (
            not node.is_declared
            and isinstance(arrival.value, str)
            and _levels.reads_as_number(arrival.level)
        ):
            self.notices.add(
                "numeric string",
                f"feature {shown(name)} is the string {shown(arrival.level)}, which is learnt as "
                "a category; convert it with float() if it is a quantity.",
            )

    def _find(self, path: tuple) -> Node:
        members: dict = self._top
        node: Node | None = None
        for key in path:
            node = members.get(key)
            if node is None:
                break
            members = node.members
        return node  # type: ignore[return-value]

    def _register(self, path: tuple, kind: Any, level: Any) -> Py_ssize_t:
        """Give a slot to a number, to a category's level, or to a date's cell."""
        slot: Py_ssize_t = self.n_slots
        if kind is float and len(path) == 1:
            self.slot_of[path[0]] = slot
            return self._add_slot(None, path[0], None, False)
        nodes = self._branch(path, kind)
        node: Node = nodes[len(nodes) - 1]
        if kind is float:
            node.slot = self._add_slot(node, node.name, None, False)
        elif kind is str:
            # Older models kept long levels whole. They keep their names.
            node.members[_levels.shortened(level)] = self._add_slot(node, node.name, level, False)
        else:
            part, text = CELLS[level]
            node.cells.data[level], self._cell_of[slot] = slot, level
            self._add_slot(node, f"{node.name}.{part}", text, is_week_hour(level))
        if not self._minor[slot] and len(node.when_missing) < MISSING_LEVELS:
            for node in nodes:
                if len(node.when_missing) < MISSING_LEAVES:
                    node.when_missing.append(slot)
        return slot

    def _branch(self, path: tuple, kind: Any) -> list:
        """The nodes from the top of the row down to a feature, made where they are new."""
        nodes, members = [], self._top
        for depth, key in enumerate(path, 1):
            wanted = kind if depth == len(path) else dict
            if key not in members:
                members[key] = Node(path[:depth], wanted)
            node: Node = members[key]
            if node.kind is not wanted:
                raise ValueError(f"the stored feature {shown(node.name)} has two kinds")
            nodes.append(node)
            members = node.members
        return nodes

    def _add_slot(
        self, node: Node | None, name: Any, level: Any, is_minor: cython.bint
    ) -> Py_ssize_t:
        self._node_of.append(node)
        self.level_names.append(level)
        self._minor.append(1 if is_minor else 0)
        self.n_minor += is_minor
        return self._new_slot(name)

    def is_minor(self, slot: Py_ssize_t) -> cython.bint:
        """Whether the slot is an hour of the week, which refines the hour and the weekday."""
        return 0 <= slot < self.n_slots and self._minor[slot] != 0

    def add_flag(self, slot: Py_ssize_t, value: float) -> Py_ssize_t:
        """The slot for "the number at `slot` had this value", or 0 if there is no room for it.

        `read` never gives this slot: it is for the caller to put in the row.
        """
        known = self._flags.get((slot, value))
        if known is not None:
            return known
        if self.n_slots > self.limit:
            self._check_flag(slot, value)
            self._note_limit(self.names[slot])
            return 0
        return self._register_flag(slot, value)

    def _check_flag(self, slot: Py_ssize_t, value: float) -> None:
        if not (0 < slot < self.n_slots and self.level_names[slot] is None and value == value):
            raise ValueError(f"a flag needs a number and its slot, not {value} and slot {slot}")

    def _register_flag(self, slot: Py_ssize_t, value: float) -> Py_ssize_t:
        self._check_flag(slot, value)
        code = float(value)
        self._flags[slot, code] = self.n_slots
        text = _levels.number_text(code)
        return self._add_slot(self._node_of[slot], self.names[slot], text, False)

    def bind(self, columns: list) -> bool:
        return self._top.keys().isdisjoint(columns) and Reader.bind(self, columns)

    def kind_of(self, key: Any) -> Any:
        """`float`, `str` (tags too), `datetime` or `dict` for a known key, and else None."""
        return self._top[key].kind if key in self._top else Reader.kind_of(self, key)

    def name(self, slot: Py_ssize_t) -> Any:
        """What users call a slot: the feature's name, or `name=level` for a flag."""
        if not 0 <= slot < self.n_slots:
            raise IndexError(f"there is no slot {slot}")
        for unnamed in range(len(self._names.given), slot + 1):
            path = self._path_of(unnamed)
            if unnamed in self._cell_of:
                path = (*path, CELLS[self._cell_of[unnamed]][0])
            self._names.add(self.names[unnamed], path, self.level_names[unnamed])
        return self._names.given[slot]

    def describe(self, slot: Py_ssize_t) -> Description:
        """What a slot stands for. The intercept's, slot 0, has no description."""
        if not 0 < slot < self.n_slots:
            raise IndexError(f"there is no feature at slot {slot}")
        node: Node | None = self._node_of[slot]
        path, level, cell = self._path_of(slot), self.level_names[slot], self._cell_of.get(slot)
        if cell is not None:
            place = CELLS[cell][0], number_in_part(cell)
            return Description(path, dotted(path), SlotKind.CELL, level, *place)
        if node is not None and node.kind is str:
            return Description(path, dotted(path), SlotKind.LEVEL, level)
        kind = SlotKind.NUMBER if level is None else SlotKind.FLAG
        return Description(path, dotted(path), kind, level)

    def _path_of(self, slot: Py_ssize_t) -> tuple:
        node: Node | None = self._node_of[slot]
        return (self.names[slot],) if node is None else node.path

    def get_state(self) -> dict:
        """`names` and `levels` have an entry for each slot, and the rest only where needed."""
        paths, declared = [], []
        for slot in range(1, self.n_slots):
            node: Node | None = self._node_of[slot]
            if node is not None and (len(node.path) > 1 or node.kind is DATE):
                paths.append([slot, list(node.path)])
            if node is not None and node.is_declared and slot == node.when_missing[0]:
                declared.append(slot)
        return {
            "names": self.names[1:],
            "levels": self.level_names[1:],
            "paths": paths,
            "cells": [[slot, cell] for slot, cell in self._cell_of.items()],
            "flags": [[slot, *code] for code, slot in self._flags.items()],
            "declared": declared,
            "sightings": self._sightings.get_state(),
        }

    def set_state(self, state: dict) -> None:
        # Models of the first release have only `names` and `levels`.
        paths, cells = dict(state.get("paths", ())), dict(state.get("cells", ()))
        flags = {slot: (source, value) for slot, source, value in state.get("flags", ())}
        for name, level in zip(state["names"], state["levels"], strict=True):
            slot: Py_ssize_t = self.n_slots
            path = tuple(paths.get(slot, [name]))
            check_count("the length of a feature's path", len(path), 1, MAX_DEPTH)
            if slot in flags:
                self._register_flag(*flags[slot])
            elif slot in cells:
                self._register(path, DATE, check_count("a cell", cells[slot], 0, len(CELLS) - 1))
            else:
                self._register(path, float if level is None else str, level)
        for first in state.get("declared", ()):
            node: Node | None = self._node_of[check_count("a slot", first, 1, self.n_slots - 1)]
            if node is None or node.kind is not str:
                raise ValueError("a stored feature is declared a category, and is not one")
            node.is_declared = True
        self._sightings.set_state(state.get("sightings"))
