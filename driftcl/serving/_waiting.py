"""The rows that wait for a label, and the ids of those that no longer do."""

from __future__ import annotations

import collections
import itertools
from typing import Any

import cython
import numpy as np

from driftcl.core._checks import checked_array
from driftcl.serving._packed import Layout, layout_of

MAX_BYTES = 2**30
LEAST_REMEMBERED = cython.declare(cython.Py_ssize_t, 1000)


class WaitingRow:
    """`number` counts the rows predicted before it. `forecast` is kept for whoever scores it."""

    def __init__(self, layout: Layout, packed: bytes, number: int, forecast: tuple) -> None:
        self.layout, self.packed, self.number, self.forecast = layout, packed, number, forecast

    def size(self) -> cython.longlong:
        """In bytes, apart from what every row costs. A float in a tuple takes 32."""
        return len(self.layout.code) + len(self.packed) + 32 * len(self.forecast)


class WaitingRows:
    """Rows by id, oldest first. `past` has a note on each of the latest ids that are done with."""

    def __init__(self, limit: int) -> None:
        self.limit, self.size = limit, 0
        self.rows = collections.OrderedDict()  # type: Any
        self.past = {}  # type: dict[str, int]
        self._past_order = collections.deque()  # type: Any

    def add(self, key: str, row: WaitingRow) -> cython.void:
        self.rows[key] = row
        self.size += row.size()

    def is_overfull(self) -> cython.bint:
        return len(self.rows) > self.limit or self.size > MAX_BYTES

    def remove(self, key: str) -> cython.void:
        row: WaitingRow = self.rows[key]
        del self.rows[key]
        self.size -= row.size()

    def remember(self, key: str, note: Any) -> cython.void:
        n_before = len(self.past)
        self.past[key] = note
        if len(self.past) > n_before:
            self._past_order.append(key)
        while len(self.past) > max(self.limit, LEAST_REMEMBERED):
            del self.past[self._past_order.popleft()]

    def forget_past(self) -> None:
        self.past.clear()
        self._past_order.clear()

    def get_state(self) -> dict:
        row: WaitingRow
        places: dict = {}
        table, packed, forecasts = [], [], []
        for row in self.rows.values():
            place = places.setdefault(row.layout.code, len(places))
            table += [place, len(row.packed), row.number, len(row.forecast)]
            packed.append(row.packed)
            forecasts.extend(row.forecast)
        return {
            "limit": self.limit,
            "size": self.size,
            "ids": list(self.rows),
            "layouts": list(places),
            "table": np.array(table, np.int64).reshape(-1, 4),
            "packed": b"".join(packed),
            "forecasts": np.array(forecasts, np.float64),
            "past ids": list(self.past),
            "past notes": np.fromiter(self.past.values(), np.int64),
        }

    def set_state(self, state: dict) -> None:
        """The limit stays as it has been set now."""
        layouts = list(map(layout_of, state["layouts"]))
        table = checked_array(state["table"], (len(state["ids"]), 4), np.int64)
        forecasts = iter(checked_array(state["forecasts"], (int(table[:, 3].sum()),)).tolist())
        packed, start = state["packed"], 0
        is_wrong = (table < 0).any() or (table[:, 0] >= len(layouts)).any()
        if is_wrong or table[:, 1].sum() != len(packed):
            raise ValueError("the waiting rows do not match their table")
        for key, (place, size, number, n) in zip(state["ids"], table.tolist(), strict=True):
            forecast = tuple(itertools.islice(forecasts, n))
            row = WaitingRow(layouts[place], packed[start : start + size], number, forecast)
            self.add(key, row)
            start += size
        self.past.update(zip(state["past ids"], state["past notes"].tolist(), strict=True))
        self._past_order.extend(self.past)
