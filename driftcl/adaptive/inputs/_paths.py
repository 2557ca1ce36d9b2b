"""The tree of a reader's features. A feature is found by its path: the keys that lead to it."""

from __future__ import annotations

import datetime
from typing import Any

import cython

from driftcl.adaptive.inputs._calendar import CELLS
from driftcl.core._rows import name_order

if cython.compiled:
    from cython.cimports.driftcl.core._vectors import Indices
else:
    from driftcl.core._vectors import Indices

# A feature's kind is one of these types. Tags are a category that shows several levels at once.
KIND_NAMES = {float: "numbers", str: "strings", datetime.datetime: "dates", dict: "mappings"}
MAX_DEPTH = 8  # the keys in a path; it also stops a mapping that holds itself


class Node:
    """A feature that has a slot, or a mapping with such a feature in it.

    A number has a `slot`, and a date has one in `cells` for each calendar level seen (else 0).
    `members` holds a category's slots by level, or a mapping's nodes by key.
    """

    def __init__(self, path: tuple, kind: Any) -> None:
        self.path = path
        self.kind = kind
        self.name = dotted(path)
        self.slot = 0
        self.cells = Indices(len(CELLS)) if kind is datetime.datetime else None  # type: Any
        self.members = {}  # type: dict[Any, Any]
        self.when_missing = []  # type: list[int]
        self.is_declared = False  # whether a frame has said that its numbers are levels


class Arrival:
    """A value that has no slot yet.

    `level` is a category's text, a date's cell or a number's float. It is None if the value
    asks for no slot, and only shows the feature's kind.
    """

    def __init__(
        self, path: tuple, kind: Any, level: Any, value: Any, is_declared: cython.bint = False
    ) -> None:
        self.path = path
        self.kind = kind
        self.level = level
        self.value = value
        self.is_declared = is_declared


def arrival_order(arrival: Arrival) -> tuple:
    return [name_order(key) for key in arrival.path], arrival.level is not None, arrival.level


def dotted(path: tuple) -> Any:
    """A path's name. A key at the top of the row is its own name, and need not be a string."""
    return path[0] if len(path) == 1 else ".".join(map(str, path))
