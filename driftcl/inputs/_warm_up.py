"""A model's first rows, from which outliers are removed once there are enough to tell."""

from __future__ import annotations

import collections
import dataclasses
import statistics
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from driftcl._native.rows import Row

WARM_UP_ROWS = 32
ENOUGH_VALUES = 8  # to tell which are in the middle


@dataclasses.dataclass
class FirstRow:
    indices: Any = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))
    values: Any = dataclasses.field(default_factory=lambda: np.zeros(0))
    target: float = 0.0
    weight: float = 1.0
    task: Hashable = None
    time: float = np.nan

    def write_to(self, row: Row) -> None:
        row.reserve(len(self.indices))
        row.size = len(self.indices)
        row.indices.flat[: row.size], row.values.flat[: row.size] = self.indices, self.values


def first_row(row: Row, target: float, weight: float, task: Hashable, time: float) -> FirstRow:
    order = row.indices.flat[: row.size].argsort()  # so that the order of its keys cannot matter
    return FirstRow(row.indices.flat[order], row.values.flat[order], target, weight, task, time)


def typical_target(rows: list[FirstRow]) -> tuple[float, float, float]:
    """The median target, the median weight, and the size of a usual error."""
    targets = [row.target for row in rows]
    low, high = _middle(targets)
    weight = statistics.median(row.weight for row in rows)
    return statistics.median(targets), weight, high - low or abs(high)


def without_outliers(rows: list[FirstRow]) -> list[FirstRow]:
    """The rows, with NaN for each value that lies far from its feature's others."""
    by_feature = collections.defaultdict(list)
    for row in rows:
        for feature, value in zip(row.indices.tolist(), row.values.tolist(), strict=True):
            if abs(value) > 0:
                by_feature[feature].append(value)
    features, places = np.unique(np.concatenate([row.indices for row in rows]), return_inverse=True)
    bounds = [_bounds(by_feature[feature]) for feature in features.tolist()]
    low, high = np.reshape(bounds, (-1, 2))[places].T
    values = np.concatenate([row.values for row in rows])
    values[((values < low) | (values > high)) & (values != 0)] = np.nan
    parts = np.split(values, np.cumsum([len(row.indices) for row in rows[:-1]]))
    return [dataclasses.replace(row, values=part) for row, part in zip(rows, parts, strict=True)]


def _middle(values: list[float]) -> tuple[float, float]:
    """The range without the outer eighths. A sentinel counts once, however often it comes."""
    distinct = set(values)
    ordered = sorted(distinct if len(distinct) >= ENOUGH_VALUES else values)
    cut = len(ordered) // 8
    return ordered[cut], ordered[-1 - cut]


def _bounds(values: list[float]) -> tuple[float, float]:
    if len(values) < ENOUGH_VALUES:
        return -np.inf, np.inf
    low, high = _middle(values)
    margin = 10 * (high - low) or 100 * abs(high) or np.inf
    return low - margin, high + margin
