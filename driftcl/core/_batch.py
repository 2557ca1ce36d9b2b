"""Read the frames and arrays of `learn_many`, and answer `predict_many` in the same kind."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from driftcl.core._checks import LARGEST, shown


class Batch:
    """Rows, held as a matrix (`numbers`) where possible, and else as mappings."""

    def __init__(self, X: Any) -> None:
        self.columns: list[Any] = []
        self.numbers: Any = None
        self._rows: Sequence[Any] = ()
        self._frame: Any = None
        if isinstance(X, np.ndarray):
            self._read_array(X)
        elif scipy.sparse.issparse(X):
            self._read_sparse(scipy.sparse.csr_array(X, copy=True))
        elif isinstance(X, list) and all(isinstance(row, Mapping) for row in X):
            self._rows = X
        else:
            self._read_frame(X)
        self.size = len(self._rows if self.numbers is None else self.numbers)

    def _read_array(self, X: Any) -> None:
        if X.ndim != 2:
            raise ValueError(f"X must have one row for each example, not the shape {X.shape}")
        self.columns = list(range(X.shape[1]))
        if X.dtype.kind in "biuf":
            self._keep_numbers(X)
        else:
            self._rows = [dict(enumerate(row)) for row in X.tolist()]

    def _read_sparse(self, X: Any) -> None:
        X.sum_duplicates()
        names, values = X.indices.tolist(), X.data.tolist()
        self._rows = [
            dict(zip(names[start:end], values[start:end], strict=True))
            for start, end in zip(X.indptr[:-1], X.indptr[1:], strict=True)
        ]

    def _read_frame(self, X: Any) -> None:
        try:
            frame = self._frame = nw.from_native(X, eager_only=True)
        except TypeError:
            raise TypeError(
                "X must be a pandas, Polars or Arrow frame, a 2-D array or a list of rows, "
                f"not {type(X).__name__}"
            ) from None
        self.columns = list(frame.columns)
        if frame.implementation.is_pandas_like():
            if all(dtype.kind in "biuf" for dtype in X.dtypes):
                return self._keep_numbers(X.to_numpy(dtype=np.float64, na_value=np.nan))
        elif self.columns and all(t.is_integer() or t.is_float() for t in frame.schema.values()):
            return self._keep_numbers(frame.select(nw.all().cast(nw.Float64)).to_numpy())
        columns = [column.to_list() for column in frame.iter_columns()]
        self._rows = [
            dict(zip(self.columns, row, strict=True)) for row in zip(*columns, strict=True)
        ]

    def _keep_numbers(self, X: Any) -> None:
        if X.size and not _has_huge_values(X):
            self.numbers = X
        else:  # the row reader names or bounds such values
            self._rows = [dict(zip(self.columns, row, strict=True)) for row in X.tolist()]

    def block(self, start: int, size: int) -> Any:
        """Some rows of `numbers` as kernels read them. Converting all at once would be slower."""
        return np.ascontiguousarray(self.numbers[start : start + size], dtype=np.float64)

    def row(self, index: int) -> Any:
        if self.numbers is None:
            return self._rows[index]
        return dict(zip(self.columns, self.numbers[index].tolist(), strict=True))

    def column(self, name: str, values: Any) -> Any:
        """Return `values` as a list or a flat array, with one entry for each row."""
        if not isinstance(values, np.ndarray | list | tuple | range):
            try:
                series = nw.from_native(values, series_only=True)
            except TypeError:
                raise TypeError(
                    f"{name} must be a series, an array or a list, not {shown(values)}"
                ) from None
            is_floats = series.dtype.is_float() and not series.null_count()
            values = series.to_numpy() if is_floats else series.to_list()
        if getattr(values, "ndim", 1) != 1 or len(values) != self.size:
            found = getattr(values, "shape", len(values))
            raise ValueError(f"{name} needs one value for each of {self.size} rows, not {found}")
        return values if isinstance(values, np.ndarray) else list(values)

    def each_or_one(self, name: str, values: Any) -> Any:
        """Do as `column`, but return None for a single value. A tuple is a single value."""
        if isinstance(values, list | range) or nw.dependencies.is_into_series(values):
            return self.column(name, values)
        return self.column(name, values) if getattr(values, "ndim", 0) else None

    def series_like(self, values: Any) -> Any:
        if self._frame is None:
            return values if isinstance(values, np.ndarray) else _label_array(values)
        series = nw.new_series("", values, backend=self._frame.implementation).to_native()
        return self._indexed(series)

    def frame_like(self, values: Any, columns: list[Any]) -> Any:
        if self._frame is None:
            return values
        if self._frame.implementation.is_pandas_like():
            pandas = nw.get_native_namespace(self._frame)
            return self._indexed(pandas.DataFrame(values, columns=columns))
        data = {str(name): values[:, i] for i, name in enumerate(columns)}
        return nw.from_dict(data, backend=self._frame.implementation).to_native()

    def _indexed(self, result: Any) -> Any:
        if (index := nw.maybe_get_index(self._frame)) is not None:
            result.index = index
        return result


def _has_huge_values(X: Any) -> bool:
    if X.dtype.kind != "f":
        return False
    # One fast pass clears nearly every batch. NaN and overflow fail it too.
    flat = X.ravel(order="K")
    with np.errstate(over="ignore", invalid="ignore"):
        if float(np.vdot(flat, flat)) <= LARGEST**2:
            return False
    return bool((np.abs(flat) > np.float64(LARGEST)).any())


def as_list(values: Any) -> list[Any]:
    """Python's own scalars in place of NumPy's, except for dates, which would become integers."""
    if isinstance(values, np.ndarray) and values.dtype.kind not in "mM":
        return values.tolist()
    return list(values)


def _label_array(labels: list[Any]) -> Any:
    """An array that keeps mixed labels and tuples as they are."""
    if len(set(map(type, labels))) == 1 and np.isscalar(labels[0]):
        return np.array(labels)
    return np.fromiter(labels, object, len(labels))
