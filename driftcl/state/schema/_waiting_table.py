"""The waiting rows in the form in which they are saved."""

from __future__ import annotations

import itertools
from typing import Any, Self

import numpy as np

from driftcl._native.serving import RowLayout, UnlabelledRows, WaitingRows, row_columns


class WaitingTable:
    """A quick copy of the waiting rows, to be put `in_columns`. `restore` adds loaded ones."""

    def __init__(self, waiting: WaitingRows) -> None:
        self._waiting, self.limit, self.size = waiting, waiting.limit, waiting.size
        self.ids, self._rows = _keys_and_values(waiting.rows)
        self.finished_ids, self._codes = _keys_and_values(waiting.finished)

    def in_columns(self) -> Self:
        self.layouts, self.packed, self.forecasts, integers = row_columns(self._rows)
        self.layout_indices, self.packed_sizes, self.row_numbers, self.forecast_sizes = integers
        self.finished_codes = np.fromiter(self._codes, np.int64)
        return self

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


class UnlabelledTable:
    """The same for the rows that have no id."""

    def __init__(self, unlabelled: UnlabelledRows) -> None:
        self._unlabelled = unlabelled
        self._numbers, self._rows = _keys_and_values(unlabelled.rows)

    def in_columns(self) -> Self:
        self.row_numbers = np.fromiter(self._numbers, np.int64)
        self.hashes = np.fromiter((code for code, _ in self._rows), np.int64)
        forecasts = [forecast for _, forecast in self._rows]
        self.forecast_sizes = np.fromiter(map(len, forecasts), np.int64)
        self.forecasts = np.fromiter(itertools.chain.from_iterable(forecasts), np.float64)
        return self

    def restore(self) -> None:
        forecasts = iter(self.forecasts.tolist())
        columns = np.array([self.row_numbers, self.hashes, self.forecast_sizes]).tolist()
        for number, code, size in zip(*columns, strict=True):
            self._unlabelled.add(number, code, tuple(itertools.islice(forecasts, size)))


def _keys_and_values(rows: dict[Any, Any]) -> tuple[list[Any], list[Any]]:
    """An `OrderedDict` that is never reordered is far quicker to read as a dict."""
    return list(dict.keys(rows)), list(dict.values(rows))
