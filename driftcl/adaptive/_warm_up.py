"""The first rows are learnt twice: on arrival, and afresh once freak values can be told."""

from __future__ import annotations

import collections
from typing import Any, NamedTuple

import numpy as np

WARM_UP_ROWS = 32
ENOUGH_VALUES = 8  # to tell which are in the middle


class FirstRow(NamedTuple):
    slots: Any
    values: Any
    target: float
    weight: float
    task: Any


def screened(rows: list[FirstRow]) -> list[FirstRow]:
    """Blank the values that lie far from their feature's others, which no fence could yet catch."""
    by_slot = collections.defaultdict(list)
    for row in rows:
        for slot, value in zip(row.slots.tolist(), row.values[:, 0].tolist(), strict=True):
            if abs(value) > 0:
                by_slot[slot].append(value)
    fences = {slot: _fence(seen) for slot, seen in by_slot.items() if len(seen) >= ENOUGH_VALUES}
    slots, places = np.unique(np.concatenate([row.slots for row in rows]), return_inverse=True)
    bounds = np.reshape([fences.get(s, (-np.inf, np.inf)) for s in slots.tolist()], (-1, 2))[places]
    values = np.concatenate([row.values for row in rows])
    values[((values < bounds[:, :1]) | (values > bounds[:, 1:])) & (values != 0)] = np.nan
    parts = np.split(values, np.cumsum([len(row.slots) for row in rows[:-1]]))
    return [row._replace(values=part) for row, part in zip(rows, parts, strict=True)]


def middle(values: list[float]) -> tuple[float, float]:
    """The range without the outer eighths. A code counts once, however often it comes."""
    distinct = set(values)
    ordered = sorted(distinct if len(distinct) >= ENOUGH_VALUES else values)
    cut = len(ordered) // 8
    return ordered[cut], ordered[-1 - cut]


def _fence(values: list[float]) -> tuple[float, float]:
    low, high = middle(values)
    reach = 10 * (high - low) or 100 * abs(high) or np.inf
    return low - reach, high + reach
