"""An order for a table's rows that does not depend on the one in which they came."""

from __future__ import annotations

import datetime
from collections.abc import Hashable, Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from driftcl.core._checks import is_missing, shown


def content_order(X: Any, y: Any, weights: Any, seed: int | None) -> Any:
    """Rows are sorted by a hash of their content, and then shuffled, so that copies lie apart."""
    hashes, random = np.zeros(len(y), np.uint64), np.random.default_rng(0)
    for column in [*_columns(X), y, weights]:
        if column.dtype.kind in "biuf":
            codes = np.nan_to_num(column.astype(float) + 0.0, nan=np.pi).view(np.uint64)
        else:
            texts = list(map(str, column))
            ranks = {text: rank for rank, text in enumerate(sorted(set(texts)))}
            codes = np.fromiter(map(ranks.get, texts), np.uint64)
        hashes = (hashes ^ codes) * (random.integers(2**64, dtype=np.uint64) | np.uint64(1))
        hashes ^= hashes >> np.uint64(32)
    return hashes.argsort()[np.random.default_rng(seed).permutation(len(y))]


def _columns(X: Any) -> Iterator[Any]:
    if isinstance(X, np.ndarray):
        return iter(X.T)
    if nw.dependencies.is_into_dataframe(X):
        return (column.to_numpy() for column in nw.from_native(X).iter_columns())
    return iter([X.sorted_indices() @ np.random.default_rng(0).random(X.shape[1])])


def date_columns(X: Any) -> list[Hashable]:
    if not nw.dependencies.is_into_dataframe(X):
        return []
    return [column.name for column in nw.from_native(X).iter_columns() if _has_dates(column)]


def _has_dates(column: Any) -> bool:
    if column.dtype == nw.Object:
        return isinstance(next(iter(column.drop_nulls()), None), datetime.date)
    return column.dtype in (nw.Datetime, nw.Date)


def find_time_column(X: Any) -> Hashable:
    """Of several columns of dates, the least spread: births and renewals lie further apart."""
    times = {name: times_of(X, name) for name in date_columns(X)}
    known = {name: np.sort(it[~np.isnan(it)]) for name, it in times.items()}
    spreads = {name: it.std() for name, it in known.items() if len(it) and it[0] < it[-1]}
    return min(spreads, key=spreads.__getitem__, default=None)


def times_of(X: Any, name: Any) -> Any:
    """A column of dates or numbers as floats, with NaN for a gap."""
    if isinstance(X, np.ndarray) and name in range(X.shape[1]):
        return X[:, name].astype(float)
    if not nw.dependencies.is_into_dataframe(X) or name not in nw.from_native(X).columns:
        raise ValueError(f"time_column is {shown(name)}, and X has no such column")
    column = nw.from_native(X).get_column(name)
    if column.dtype.is_numeric():
        return column.cast(nw.Float64).to_numpy()
    if column.dtype in (nw.Datetime, nw.Date):
        return np.where(column.is_null(), np.nan, column.dt.timestamp("us").to_numpy())
    times = np.array([None if is_missing(it) else it for it in column], "datetime64[us]")
    return np.where(np.isnat(times), np.nan, times.astype(float))
