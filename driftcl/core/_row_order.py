"""An order for a table's rows that does not depend on the one in which they came."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from driftcl.core._checks import shown

MOSTLY = 0.9  # of a column's steps go one way, if the table is in its order or series by series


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


def find_time_column(X: Any, given: Hashable) -> Hashable:
    """Of several columns of dates, the first in whose order the table is, or else the first."""
    if given is not None or not nw.dependencies.is_into_dataframe(X):
        return given
    names = [
        name for name, dtype in nw.from_native(X).schema.items() if dtype in (nw.Datetime, nw.Date)
    ]
    steps = {name: np.diff(times_of(X, name)) for name in names}
    counts = {name: ((it > 0).sum(), (it < 0).sum()) for name, it in steps.items()}
    moving = [name for name in names if sum(counts[name])]
    in_order = (name for name in moving if max(counts[name]) >= MOSTLY * sum(counts[name]))
    return next(in_order, moving[0] if moving else None)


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
    return np.array(column.to_list(), "datetime64[us]").astype(float)
