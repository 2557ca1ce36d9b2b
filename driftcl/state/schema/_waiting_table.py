"""The waiting rows in the form in which they are saved."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from driftcl._native.serving import RowLayout, WaitingRows


class WaitingTable:
    """The waiting rows as columns. `restore` adds loaded ones to the waiting rows."""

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
