"""Read the frames and arrays of `learn_many`, and answer `predict_many` in the same kind."""

from __future__ import annotations

import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from driftcl.core._checks import LARGEST, as_target, as_weight, is_missing, shown
from driftcl.core._labels import Labels
from driftcl.core._tasks import check_task
from driftcl.inputs._levels import Level, level_of

# What pandas calls an unnamed index when it hands a frame to Arrow or Parquet.
_STORED_INDEX = re.compile(r"__index_level_\d+__")
MAX_LISTED = 12


class Batch:
    """Rows, held as a matrix (`numbers`), as a frame's columns (`cells`), or as `rows`.

    A column of `cells` is an array of floats, or else a list.

    `categories` has the path of each column, or field of a struct, that is declared a category.
    """

    def __init__(self, X: Any) -> None:
        self.columns: list[Any] = []
        self.numbers: Any = None
        self.cells: list[Any] | None = None
        self.categories: frozenset[tuple[Any, ...]] = frozenset()
        self.rows: Sequence[Any] = ()
        self._frame: Any = None
        if isinstance(X, np.ndarray):
            self._read_array(_unmasked(X))
        elif (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(X):
            self._read_sparse(sparse.csr_array(X, copy=True))
        elif isinstance(X, list) and all(isinstance(row, Mapping) for row in X):
            self.rows = X
        else:
            self._read_frame(X)
        held = self.rows if self.cells is None else self.cells[0]
        self.size = len(held if self.numbers is None else self.numbers)

    def _read_array(self, X: Any) -> None:
        if X.ndim != 2:
            raise ValueError(f"X must have one row for each example, not the shape {X.shape}")
        self.columns = list(range(X.shape[1]))
        if X.dtype.kind in "biuf":
            self._keep_numbers(X)
        else:
            self.rows = [dict(enumerate(row)) for row in _cells(X)]

    def _read_sparse(self, X: Any) -> None:
        X.sum_duplicates()
        names, values = X.indices.tolist(), X.data.tolist()
        self.rows = [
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
        self.columns = [name for name in frame.columns if not _STORED_INDEX.fullmatch(str(name))]
        if not self.columns:
            self.rows = [{}] * len(frame)
        elif (numbers := self._frame_as_numbers()) is not None:
            self._keep_numbers(numbers)
        else:
            self._read_columns()

    def _frame_as_numbers(self) -> Any:
        """The frame as a matrix of floats, or None if it holds anything but numbers."""
        frame = self._frame
        if frame.implementation.is_pandas_like():
            X = frame.to_native()
            X = X if len(self.columns) == X.shape[1] else X[self.columns]
            is_numeric = all(dtype.kind in "biuf" for dtype in X.dtypes)
            return X.to_numpy(dtype=np.float64, na_value=np.nan) if is_numeric else None
        frame = frame if len(self.columns) == frame.shape[1] else frame[:, self.columns]
        if not all(dtype.is_integer() or dtype.is_float() for dtype in frame.schema.values()):
            return None
        if frame.implementation.is_pyarrow():  # whose own cast refuses to round large integers
            return np.array([column.to_numpy() for column in frame.iter_columns()], np.float64).T
        return frame.select(nw.all().cast(nw.Float64)).to_numpy()

    def _read_columns(self) -> None:
        columns = {name: self._frame.get_column(name) for name in self.columns}
        self.categories = frozenset(
            path for name, column in columns.items() for path in _categories((name,), column.dtype)
        )
        self.cells = list(map(_feature_cells, columns.values()))

    def keep_exact(self) -> None:
        """Give up the matrix of a frame, in which large integers are rounded."""
        if self._frame is not None and self.numbers is not None:
            self.numbers = None
            self._read_columns()

    def _by_column(self) -> list[Any]:
        self.keep_exact()
        if self.cells is None:
            by_name = ([row[it] for row in self.rows] for it in self.columns)
            self.cells = list(by_name if self.numbers is None else self.numbers.T.tolist())
            self.numbers, self.rows = None, ()
        return self.cells

    def pop(self, name: Any) -> list[Any]:
        """Take a column out."""
        place = self.columns.index(name)
        cells = as_list(self._by_column().pop(place))
        del self.columns[place]
        if not self.cells:
            self.cells, self.rows = None, [{}] * self.size
        return cells

    def append(self, name: Any, cells: list[Any]) -> None:
        self.cells, self.columns = [*self._by_column(), cells], [*self.columns, name]
        self.categories = frozenset(path for path in self.categories if path[0] != name)

    def _keep_numbers(self, X: Any) -> None:
        if X.size and not _has_huge_values(X):
            self.numbers = X
        else:  # the row reader names or bounds such values
            self.rows = [dict(zip(self.columns, row, strict=True)) for row in X.tolist()]

    def block(self, start: int, size: int) -> Any:
        """Some rows of `numbers` as kernels read them. Converting all at once would be slower."""
        return np.ascontiguousarray(self.numbers[start : start + size], dtype=np.float64)

    def numbers_in(self, name: Any) -> Any:
        """One column, with NaN for anything but a number."""
        if name in self.columns and self.numbers is not None:
            return self.numbers[:, self.columns.index(name)]
        if name in self.columns and self.cells is not None:
            cells = self.cells[self.columns.index(name)]
        else:
            cells = [row.get(name) for row in self.rows]
        return [float(it) if isinstance(it, Real | Decimal) else np.nan for it in cells]

    def names(self) -> Iterator[Any]:
        """The keys of its rows, perhaps many times each."""
        return iter(self.columns) if self.columns else itertools.chain.from_iterable(self.rows)

    def row(self, index: int) -> Any:
        if self.cells is not None:
            return {
                name: cells[index] for name, cells in zip(self.columns, self.cells, strict=True)
            }
        if self.numbers is None:
            return self.rows[index]
        return dict(zip(self.columns, self.numbers[index].tolist(), strict=True))

    def row_with_levels(self, index: int) -> Any:
        """As `row`, for a reader that is not told the `categories`."""
        row = self.row(index)
        for name, *rest in self.categories:
            if not (rest or is_missing(row[name])):
                row[name] = Level(level_of(name, row[name]))
        return row

    def column(self, name: str, values: Any) -> Any:
        """Return `values` as a list or a flat array, with one entry for each row."""
        if getattr(values, "shape", ())[1:] == (1,):
            values = _only_column(values)
        if not isinstance(values, np.ndarray | list | tuple | range):
            values = _unpacked(name, values)
        if getattr(values, "ndim", 1) != 1 or len(values) != self.size:
            found = getattr(values, "shape", len(values))
            raise ValueError(f"{name} needs one value for each of {self.size} rows, not {found}")
        return _unmasked(values) if isinstance(values, np.ndarray) else list(values)

    def each_or_one(self, name: str, values: Any) -> Any:
        """Do as `column`, but return None for a single value. A tuple is a single value."""
        is_column = (
            isinstance(values, list | range)
            or nw.dependencies.is_into_series(values)
            or nw.dependencies.is_into_dataframe(values)
            or _is_arrow_array(values)
            or getattr(values, "ndim", 0) > 0
        )
        return self.column(name, values) if is_column else None

    def series_like(self, values: Any, classes: Sequence[Any] = ()) -> Any:
        if self._frame is None:
            return values if isinstance(values, np.ndarray) else _label_array(values)
        if len(set(map(type, classes))) > 1 and not self._frame.implementation.is_pandas_like():
            # Their columns have one type. A learner knows a label again by its text.
            are_numbers = all(isinstance(value, int | float) for value in classes)
            values = list(map(float if are_numbers else str, values))
        series = nw.new_series("", values, backend=self._frame.implementation).to_native()
        return self._indexed(series)

    def frame_like(self, values: Any, columns: list[Any]) -> Any:
        if self._frame is None:
            return values
        if self._frame.implementation.is_pandas_like():
            pandas = nw.get_native_namespace(self._frame)
            return self._indexed(pandas.DataFrame(values, columns=columns))
        spelt = str if len(set(map(str, columns))) == len(columns) else repr  # as for 1 and "1"
        data = {spelt(name): values[:, i] for i, name in enumerate(columns)}
        return nw.from_dict(data, backend=self._frame.implementation).to_native()

    def _indexed(self, result: Any) -> Any:
        if (index := nw.maybe_get_index(self._frame)) is not None:
            result.index = index
        return result


def check_examples(
    batch: Batch, y: Any, w: Any, task: Any, labels: Labels | None, numbers: Any
) -> tuple[list[Any], list[Any]]:
    """Check all but the features of a batch to be learnt. Return its labels and its task ids.

    The first column of `numbers` gets the targets of a regression, and the second the weights.
    """
    ys, numbers = batch.column("y", y), numbers[: batch.size]
    if labels is None:
        numbers[:, 0] = _checked_numbers(ys, as_target, -LARGEST)
    else:
        check_each(ys := as_list(ys), labels.check, {})
    weights = batch.each_or_one("w", w)
    numbers[:, 1] = as_weight(w) if weights is None else _checked_numbers(weights, as_weight, 0.0)
    return [] if labels is None else ys, check_tasks(batch, task, learning=True)


def check_tasks(batch: Batch, task: Any, learning: bool) -> list[Any]:
    """The task id of each row."""
    each = batch.each_or_one("task", task)
    if each is None:
        check_task(task, learning)
        return [task] * batch.size
    tasks = as_list(each)
    is_plain = isinstance(each, np.ndarray) and each.dtype.kind in "iuU"
    if not (is_plain or set(map(type, tasks)) <= {int, str}):
        check_each(tasks, check_task, learning)
    return tasks


def in_row(row: int, error: Exception) -> Exception:
    return type(error)(f"row {row} of the batch: {error}")


def check_each(values: list[Any], check: Callable[..., Any], *arguments: Any) -> list[Any]:
    results: list[Any] = []
    try:
        for value in values:
            results.append(check(value, *arguments))
    except (TypeError, ValueError) as error:
        raise in_row(len(results), error) from None
    return results


def _checked_numbers(values: Any, read: Callable[[Any], float], least: float) -> Any:
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        numbers = values.astype(np.float64)
        if ((numbers >= least) & (numbers <= LARGEST)).all():
            return numbers
    return check_each(as_list(values), read)


def no_known_feature(names: Iterable[Any], known: Iterable[Any]) -> str:
    def listed(all_names: Iterable[Any]) -> str:
        first = list(dict.fromkeys(all_names))[: MAX_LISTED + 1]
        return ", ".join([*map(shown, first[:MAX_LISTED]), *["…"] * (len(first) > MAX_LISTED)])

    return f"no feature is known to the model: it got {listed(names)}, and knows {listed(known)}"


def cells_of(column: Any) -> list[Any]:
    """A frame's column as Python's values. Arrow would give a map as a list of pairs."""
    native = column.to_native()
    arrow_type = getattr(native, "type", None) or getattr(native.dtype, "pyarrow_dtype", None)
    if hasattr(arrow_type, "key_type"):
        return [dict(pairs) if type(pairs) is list else None for pairs in column.to_list()]
    return column.to_list()


def _feature_cells(column: Any) -> Any:
    if column.dtype.is_float():
        return np.ascontiguousarray(column.to_numpy(), np.float64)
    dtype = getattr(column.to_native(), "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind == "M":  # pandas' Timestamps are slow to make
        exact = column.to_numpy()
        rounded = exact.astype("M8[us]")
        dates = rounded.tolist()  # past the year 9999, a date becomes an int
        is_same = np.array_equal(rounded.astype(dtype), exact, equal_nan=True)
        if is_same and int not in set(map(type, dates)):
            return dates
    return cells_of(column)


def _only_column(table: Any) -> Any:
    if isinstance(table, np.ndarray):
        return table.reshape(-1)
    return next(nw.from_native(table, eager_only=True).iter_columns()).to_native()


def _cells(X: Any) -> list[list[Any]]:
    """Do as `tolist`, which would make integers of the dates and durations of some units."""
    if X.dtype.kind not in "mM":
        return X.tolist()
    X = np.asarray(X)
    if X.dtype.kind == "M" and np.datetime_data(X.dtype)[0] in ("ns", "ps", "fs", "as"):
        X = X.astype("M8[us]")
    return [
        [X[i, j] if type(cell) is int else cell for j, cell in enumerate(row)]
        for i, row in enumerate(X.tolist())
    ]


def is_category(dtype: Any) -> bool:
    return isinstance(dtype, nw.Categorical | nw.Enum)


def _categories(path: tuple[Any, ...], dtype: Any) -> Iterator[tuple[Any, ...]]:
    if is_category(dtype):
        yield path
    elif isinstance(dtype, nw.Struct):
        for field in dtype.fields:
            yield from _categories((*path, field.name), field.dtype)


def _is_arrow_array(values: Any) -> bool:
    return hasattr(values, "to_pylist") and hasattr(values, "type")


def _unpacked(name: str, values: Any) -> Any:
    """A series, an index, or a pandas or Arrow array, as a list or a NumPy array."""
    if nw.dependencies.is_into_series(values):
        series = nw.from_native(values, series_only=True)
        is_floats = series.dtype.is_float() and not series.null_count()
        return series.to_numpy() if is_floats else series.to_list()
    if _is_arrow_array(values):
        return values.to_pylist()
    if getattr(values, "ndim", 0) == 1 and hasattr(values, "tolist"):
        return values.tolist()
    raise TypeError(f"{name} must be a series, an array or a list, not {shown(values)}")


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


def _unmasked(array: Any) -> Any:
    """A plain array, in which masked cells are None."""
    if not np.ma.is_masked(array):
        return np.asarray(array)
    if array.dtype.kind in "mM":
        return array.filled(np.array("NaT", array.dtype))
    return np.array(array.tolist(), object)
