"""Screen the first rows for freak values, which no fence could yet have caught."""

from __future__ import annotations

import collections
from typing import Any

import numpy as np

# The first rows are learnt twice: on arrival, and afresh once the features' scales are known.
WARM_UP_ROWS = 32


def screened(rows: list[Any], is_regression: bool) -> list[Any]:
    """In (slots, values, target, weight, task) rows, drop freak targets and blank freak values."""
    if is_regression:
        low, high = _fence([target for _, _, target, _, _ in rows])
        rows = [row for row in rows if low <= row[2] <= high]
    by_slot = collections.defaultdict(list)
    for slots, values, *_ in rows:
        for slot, value in zip(slots.tolist(), values[:, 0].tolist(), strict=True):
            if abs(value) > 0:
                by_slot[slot].append(value)
    fences = {slot: _fence(values) for slot, values in by_slot.items() if len(values) >= 8}
    result = []
    for slots, values, *rest in rows:
        bounds = np.reshape([fences.get(s, (-np.inf, np.inf)) for s in slots.tolist()], (-1, 2))
        is_freak = (values != 0) & ((values < bounds[:, :1]) | (values > bounds[:, 1:]))
        result.append((slots, np.where(is_freak, np.nan, values), *rest))
    return result


def _fence(values: list[float]) -> tuple[float, float]:
    """Ten times the span of the middle values beyond them."""
    ordered, cut = sorted(values), len(values) // 8
    low, high = ordered[cut], ordered[-1 - cut]
    reach = 10 * (high - low) or 100 * abs(high) or np.inf
    return low - reach, high + reach
