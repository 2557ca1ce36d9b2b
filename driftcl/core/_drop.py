"""A first pipeline step that keeps NaN and infinity away from River's transformers."""

from __future__ import annotations

import decimal
import functools
import math
from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from river import base

from driftcl.core._checks import is_missing

MAX_MEANS = 2**16
_NUMBERS = (float, int, np.floating, np.integer, np.bool_, decimal.Decimal)


class DropNonFinite(base.MiniBatchTransformer):
    """Leave out a row's `None`, NaN and infinite values.

    One NaN ruins River's `StandardScaler` for good, so put this in front of it. The adaptive
    learners need neither.

    A frame cannot leave out one cell. There, such a cell of a numeric column takes the feature's
    mean so far, which a scaler turns into zero, just as if it had been left out. A column that
    has never held a number is dropped.

    Examples
    --------
    >>> import driftcl
    >>> driftcl.DropNonFinite().transform_one({"a": 1.0, "b": float("nan"), "c": None, "d": "x"})
    {'a': 1.0, 'd': 'x'}
    """

    @functools.cached_property
    def _means(self) -> dict[Any, tuple[int, float]]:
        """Each feature's count and mean. Made on first use, since older pickles have none."""
        return {}

    def learn_one(self, x: dict[Any, Any]) -> None:
        for name, value in x.items():
            if _is_number(value) and math.isfinite(number := _as_float(value)):
                count, mean = self._means.get(name, (0, 0.0))
                self._keep(name, count + 1, mean + (number - mean) / (count + 1))

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        return {name: value for name, value in x.items() if _is_usable(value)}

    def learn_many(self, X: Any) -> None:
        if isinstance(X, list):
            for x in X:
                self.learn_one(x)
            return
        for name, numbers in _numeric_columns(X):
            count, mean = self._means.get(name, (0, 0.0))
            finite = numbers[np.isfinite(numbers)]
            if total := count + len(finite):
                # The filled cells count too, as they do in the scaler that follows.
                self._keep(name, count + len(numbers), mean + ((finite - mean) / total).sum())

    def transform_many(self, X: Any) -> Any:
        """Fill the gaps of a frame or a 2-D array, or leave them out of a list of rows."""
        if isinstance(X, list):
            return [self.transform_one(x) for x in X]
        filled = {}
        for name, numbers in _numeric_columns(X):
            is_finite = np.isfinite(numbers)
            if not is_finite.all():
                filled[name] = np.where(is_finite, numbers, self._usual(name, numbers[is_finite]))
        return _with_columns(X, filled) if filled else X

    def _keep(self, name: Any, count: int, mean: float) -> None:
        if math.isfinite(mean) and (name in self._means or len(self._means) < MAX_MEANS):
            self._means[name] = (count, float(mean))

    def _usual(self, name: Any, finite: Any) -> float:
        if name in self._means:
            return self._means[name][1]
        return (finite / len(finite)).sum() if len(finite) else math.nan


def _is_usable(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return math.isfinite(value)
    return value.is_finite() if isinstance(value, decimal.Decimal) else not is_missing(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, _NUMBERS) and not isinstance(value, np.timedelta64)


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except (OverflowError, ValueError):  # a huge integer, or a signalling NaN
        return math.nan


def _numeric_columns(X: Any) -> Iterator[tuple[Any, Any]]:
    """The name and the floats of each column that holds nothing but numbers and gaps."""
    if isinstance(X, np.ndarray):
        columns = list(enumerate(X.T))
    else:
        frame = nw.from_native(X, eager_only=True)
        columns = [
            (name, column.to_numpy())
            for name, column in zip(frame.columns, frame.iter_columns(), strict=True)
            if column.dtype.is_numeric()
            or column.dtype in (nw.Boolean, nw.Object, nw.Unknown)
            # Narwhals takes a pandas column of nothing but None for one of strings.
            or (column.dtype == nw.String and column.null_count() == len(column))
        ]
    for name, cells in columns:
        if cells.dtype.kind in "biuf":
            yield name, cells.astype(np.float64)
        elif cells.dtype == object and all(_is_number(v) or is_missing(v) for v in cells):
            yield name, np.array([math.nan if is_missing(v) else _as_float(v) for v in cells])


def _with_columns(X: Any, filled: dict[Any, Any]) -> Any:
    """A copy of `X` with these columns replaced, or dropped if they are still empty."""
    empty = [name for name, numbers in filled.items() if np.isnan(numbers[0])]
    if isinstance(X, np.ndarray):  # dropping a column would rename those after it
        X = X.copy()
        for position, numbers in filled.items():
            X[:, position] = numbers
        return X
    frame = nw.from_native(X, eager_only=True)
    if frame.implementation.is_pandas_like():  # its columns need not be named by strings
        X = X.copy()
        for name, numbers in filled.items():
            X[name] = numbers
        return X.drop(columns=empty)
    columns = [nw.new_series(*column, backend=frame.implementation) for column in filled.items()]
    return frame.with_columns(*columns).drop(empty).to_native()
