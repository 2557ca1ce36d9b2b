"""The rows that wait for a label, and the ids of those that no longer do."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from driftcl.serving._packing import RowLayout

MAX_BYTES = 2**30
MIN_FINISHED_IDS = 1000

# Its layout, its bytes, the number of rows predicted before it, and its forecast, which is kept for
# whoever scores it. A plain tuple is the quickest to make.
WaitingRow = tuple[RowLayout, bytes, int, tuple[float, ...]]


class WaitingRows:
    """Rows by id, oldest first. `finished` has a code for each of the latest ids that are done.

    `size` is in bytes, apart from what every row costs. A float in a tuple takes 32.
    """

    def __init__(self, limit: int) -> None:
        self.limit, self.size = limit, 0
        self.rows: collections.OrderedDict[str, WaitingRow] = collections.OrderedDict()
        self.finished: dict[str, int] = {}
        self._finished_order: collections.deque[str] = collections.deque()
        self._max_finished = max(limit, MIN_FINISHED_IDS)

    def add(self, key: str, row: WaitingRow) -> None:
        layout, packed, _, forecast = self.rows[key] = row
        self.size += len(layout.code) + len(packed) + 32 * len(forecast)

    def is_overfull(self) -> bool:
        return len(self.rows) > self.limit or self.size > MAX_BYTES

    def finish(self, key: str, code: int) -> None:
        """Remember the id, and let its row go if there is one."""
        if row := self.rows.pop(key, None):
            layout, packed, _, forecast = row
            self.size -= len(layout.code) + len(packed) + 32 * len(forecast)
        finished = self.finished
        if key not in finished:
            self._finished_order.append(key)
        finished[key] = code
        while len(finished) > self._max_finished:
            del finished[self._finished_order.popleft()]

    def set_finished(self, codes: dict[str, int]) -> None:
        self.finished, self._finished_order = codes, collections.deque(codes)

    def as_table(self) -> WaitingTable:
        return WaitingTable(self)


class WaitingTable:
    """The waiting rows as columns, for saving. `restore` adds loaded ones to the waiting rows."""

    def __init__(self, waiting: WaitingRows) -> None:
        self._waiting, self.limit, self.size = waiting, waiting.limit, waiting.size
        rows: Any = list(waiting.rows.values())
        layouts, packed, numbers, forecasts = ([row[i] for row in rows] for i in range(4))
        indices: dict[bytes, int] = {}
        self.layout_indices = _integers(indices.setdefault(x.code, len(indices)) for x in layouts)
        self.ids, self.layouts = list(waiting.rows), list(indices)
        self.row_numbers = _integers(numbers)
        self.packed, self.packed_sizes = b"".join(packed), _integers(map(len, packed))
        self.forecasts = np.fromiter(itertools.chain.from_iterable(forecasts), np.float64)
        self.forecast_sizes = _integers(map(len, forecasts))
        self.finished_ids = list(waiting.finished)
        self.finished_codes = _integers(waiting.finished.values())

    def restore(self) -> None:
        """The limit stays as it has been set now."""
        layouts, start = list(map(RowLayout.from_code, self.layouts)), 0
        forecasts = iter(self.forecasts.tolist())
        columns = [self.layout_indices, self.packed_sizes, self.row_numbers, self.forecast_sizes]
        for key, index, size, number, n in zip(self.ids, *np.array(columns).tolist(), strict=True):
            packed, start = self.packed[start : start + size], start + size
            forecast = tuple(itertools.islice(forecasts, n))
            self._waiting.add(key, (layouts[index], packed, number, forecast))
        codes = self.finished_codes.tolist()
        self._waiting.set_finished(dict(zip(self.finished_ids, codes, strict=True)))


def _integers(values: Iterable[int]) -> Any:
    return np.fromiter(values, np.int64)
