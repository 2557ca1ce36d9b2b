"""What each index of a `FeatureIndex` stands for, and what users call it."""

from __future__ import annotations

import datetime
import enum
import itertools
import math
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from driftcl.core._checks import shown
from driftcl.inputs import _calendar
from driftcl.inputs._levels import MISSING_LEVEL, number_text

if TYPE_CHECKING:
    from driftcl._native.rows import FeatureIndex, UnknownValue

MAX_DEPTH = 8  # the keys in a path; it also stops a mapping that holds itself
MISSING_SENTINEL = math.inf  # which no row can hold; unlike NaN, it equals itself
TYPE_NAMES = {float: "numbers", str: "strings", datetime.datetime: "dates", dict: "mappings"}


class FeatureKind(enum.IntEnum):
    """Saved states hold these numbers."""

    NUMBER = 0
    LEVEL = 1  # of a category, or a tag
    SENTINEL = 2  # a number had a value such as -999, or was missing
    CALENDAR = 3
    VACANT = 4  # its feature was evicted


class Feature(NamedTuple):
    """`path` and `name` are those of its column, so all levels of a category share them.

    `level` is the text of anything but a number. A calendar level has a `part` ("hour", "weekday",
    "month", "day", "week_hour" or "missing"), and a `number` within it, in order of time from 0.
    """

    path: tuple[Hashable, ...]
    name: Hashable
    kind: FeatureKind
    level: str | None = None
    part: str | None = None
    number: int | None = None


def describe(features: FeatureIndex, index: int) -> Feature:
    column, kind, level = features.columns[index], features.kinds[index], features.levels[index]
    name = features.names[index]
    path = (name,) if column is None else column.path
    if kind is FeatureKind.CALENDAR:
        part, text = _calendar.LEVELS[level]
        return Feature(path, name, kind, text, part, level - _calendar.FIRST_LEVEL[part])
    if level in (MISSING_LEVEL, MISSING_SENTINEL):
        return Feature(path, name, kind, "None")
    return Feature(path, name, kind, number_text(level) if kind is FeatureKind.SENTINEL else level)


def in_use(features: FeatureIndex) -> list[int]:
    """The indices of all features, without the intercept's and the vacant ones."""
    return [i for i, kind in enumerate(features.kinds) if i and kind is not FeatureKind.VACANT]


def display_names(features: FeatureIndex) -> dict[int, Hashable]:
    """A distinct name for each index in use: the column's name, or `name=level`.

    The first to ask for a name keeps it for good. A later one has its parts quoted, which shows
    what it is: `'a=b'` is a number and `'a'='b'` a level, `'user.age'` is one key and
    `'user'.'age'` two.
    """
    taken: dict[Hashable, int] = {}
    for index in in_use(features):
        path, name, _, level, part, _ = describe(features, index)
        if part is not None:
            path, name = (*path, part), f"{name}.{part}"
        if level is not None:
            name = f"{name}={level}"
        if name in taken:
            name = quoted = ".".join(map(repr, path)) + ("" if level is None else f"={level!r}")
            numbers = itertools.count(2)
            while name in taken:
                name = f"{quoted} ({next(numbers)})"
        taken[name] = index
    return {index: name for name, index in taken.items()}


def dotted(path: tuple[Hashable, ...]) -> Hashable:
    """A path's name. A key at the top of the row is its own name, and need not be a string."""
    return path[0] if len(path) == 1 else ".".join(map(str, path))


def key_order(key: Any) -> tuple[Any, ...]:
    """Whole numbers in their own order, then other keys by their text."""
    if isinstance(key, str):
        return (1, key.casefold(), key)
    return (0, key) if isinstance(key, (int, np.integer)) else (2, repr(key))


def item_order(item: tuple[Any, Any]) -> tuple[Any, ...]:
    return key_order(item[0])


def unknown_order(new: UnknownValue) -> tuple[Any, ...]:
    return list(map(key_order, new.path)), new.level is not None, new.level


def mixed_types_error(first: UnknownValue, later: UnknownValue) -> TypeError:
    return TypeError(
        f"feature {shown(dotted(first.path))} mixes {TYPE_NAMES[first.type]} and "
        f"{TYPE_NAMES[later.type]}: {shown(first.value)}, then {shown(later.value)}"
    )


def not_a_time_error(name: Hashable, value: Any) -> TypeError:
    return TypeError(
        f"time_column {shown(name)} must hold dates or numbers, but {shown(value)} is text or a "
        "category; parse it first, as datetime.fromisoformat or pandas.to_datetime does"
    )
