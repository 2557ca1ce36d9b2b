"""The rows that wait for a label, and the ids of those that no longer do."""

from __future__ import annotations

import collections
import itertools
from typing import Any, NamedTuple

import numpy as np

from driftcl.core._checks import checked_array
from driftcl.serving._packed import Layout

MAX_BYTES = 2**30
LEAST_REMEMBERED = 1000


class WaitingRow(NamedTuple):
    """`number` counts the rows predicted before it. `forecast` is kept for whoever scores it."""

    layout: Layout
    packed: bytes
    number: int
    forecast: tuple[float, ...]


class WaitingRows:
    """Rows by id, oldest first. `past` has a note on each of the latest ids that are done with."""

    def __init__(self, limit: int) -> None:
        self.limit, self.size = limit, 0
        self.rows: collections.OrderedDict[str, WaitingRow] = collections.OrderedDict()
        self.past: collections.OrderedDict[str, int] = collections.OrderedDict()

    def add(self, key: str, row: WaitingRow) -> bool:
        """Return whether a limit is now passed."""
        self.rows[key] = row
        self.size += _size(row)
        return self.is_overfull()

    def is_overfull(self) -> bool:
        return len(self.rows) > self.limit or self.size > MAX_BYTES

    def remove(self, key: str) -> None:
        self.size -= _size(self.rows.pop(key))

    def remember(self, key: str, note: int) -> None:
        past = self.past
        past[key] = note
        past.move_to_end(key)
        while len(past) > self.limit and len(past) > LEAST_REMEMBERED:
            past.popitem(False)

    def get_state(self) -> dict[str, Any]:
        rows = list(self.rows.values())
        places: dict[tuple[Any, ...], int] = {}
        table = [
            (places.setdefault(layout.names, len(places)), len(packed), number, len(forecast))
            for layout, packed, number, forecast in rows
        ]
        forecasts = itertools.chain.from_iterable([row.forecast for row in rows])
        return {
            "limit": self.limit,
            "ids": list(self.rows),
            "layouts": [list(names) for names in places],
            "table": np.array(table, np.int64).reshape(-1, 4),
            "packed": b"".join([row.packed for row in rows]),
            "forecasts": np.fromiter(forecasts, np.float64),
            "past ids": list(self.past),
            "past notes": np.fromiter(self.past.values(), np.int64),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        """The limit stays as it has been set now."""
        layouts = [Layout(tuple(names)) for names in state["layouts"]]
        table = checked_array(state["table"], (len(state["ids"]), 4), np.int64)
        forecasts = iter(checked_array(state["forecasts"], (int(table[:, 3].sum()),)).tolist())
        packed, start = state["packed"], 0
        if (table < 0).any() or table[:, 1].sum() != len(packed):
            raise ValueError("the waiting rows do not match their table")
        for key, (place, size, number, n) in zip(state["ids"], table.tolist(), strict=True):
            forecast = tuple(itertools.islice(forecasts, n))
            self.add(
                key, WaitingRow(layouts[place], packed[start : start + size], number, forecast)
            )
            start += size
        self.past.update(zip(state["past ids"], state["past notes"].tolist(), strict=True))


def _size(row: WaitingRow) -> int:
    return row.layout.size + len(row.packed) + 8 * len(row.forecast)
