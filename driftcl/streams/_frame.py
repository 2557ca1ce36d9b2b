"""A data frame as a stream."""

from __future__ import annotations

import difflib
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import narwhals.stable.v2 as nw

from driftcl.core._batch import _STORED_INDEX, cells_of, is_category
from driftcl.core._checks import is_missing, shown
from driftcl.core._notices import warn
from driftcl.inputs._levels import Level, level_of
from driftcl.streams._base import TaskRow, TaskStream

CHUNK = 2048


def from_frame(frame: Any, target: Hashable, task: Hashable = None) -> TaskStream:
    """Stream the rows of a pandas, Polars or Arrow frame, in order.

    Missing features become `None`, and the levels of a categorical feature become text. Rows
    without a target are skipped, with a warning that counts them.

    Parameters
    ----------
    frame
        The table.
    target
        The column to predict.
    task
        The column of task ids, if there is one. Every other column is a feature.

    Examples
    --------
    >>> import pandas as pd
    >>> from driftcl import streams
    >>> frame = pd.DataFrame({"shop": ["a", "b"], "price": [2.0, 3.0], "sold": [9, 4]})
    >>> next(iter(streams.from_frame(frame, target="sold", task="shop").with_tasks()))
    ({'price': 2.0}, 9, {'task': 'a'})
    """
    return FrameStream(frame, target, task)


def no_such_column(name: Hashable, columns: Sequence[Hashable]) -> str:
    by_lower_case = {str(column).casefold(): column for column in columns}
    if close := difflib.get_close_matches(str(name).casefold(), by_lower_case, n=1):
        return f"there is no column {shown(name)}; did you mean {shown(by_lower_case[close[0]])}?"
    listed = ", ".join(map(shown, columns[:20])) + (", …" if len(columns) > 20 else "")
    return f"there is no column {shown(name)}; the columns are {listed}"


class FrameStream(TaskStream):
    """The rows of a data frame."""

    def __init__(self, frame: Any, target: Hashable, task: Hashable) -> None:
        try:
            self._frame = nw.from_native(frame, eager_only=True)
        except TypeError:
            kind = type(frame).__name__
            raise TypeError(f"expected a pandas, Polars or Arrow frame, not {kind}") from None
        columns = list(self._frame.columns)
        for name in (target, task) if task is not None else (target,):
            if name not in columns:
                raise ValueError(no_such_column(name, columns))
        if target == task:
            raise ValueError(f"the column {shown(target)} cannot be both the target and the task")
        self._target, self._task = target, task
        self._names = [n for n in columns if n in (target, task) or not _STORED_INDEX.match(str(n))]
        targets = self._cells(self._frame, target)
        if skipped := sum(y is None for y in targets):
            problem = f"{skipped:,} rows have no {shown(target)} and are skipped"
            warn("no target", problem, "", target)
        for row, value in enumerate(() if task is None else self._cells(self._frame, task)):
            if value is None and targets[row] is not None:
                raise ValueError(f"row {row} has no task id in the column {shown(task)}")
        super().__init__(None, len(self._names) - 1 - (task is not None), len(targets) - skipped)

    def _cells(self, frame: Any, name: Any) -> list[Any]:
        column = frame.get_column(name)
        cells = [None if is_missing(cell) else cell for cell in cells_of(column)]
        if name in (self._target, self._task) or not is_category(column.dtype):
            return cells
        levels = {cell: Level(level_of(name, cell)) for cell in set(cells) - {None}}
        return list(map(levels.get, cells))

    def _rows(self) -> Iterator[TaskRow]:
        for start in range(0, len(self._frame), CHUNK):
            chunk = self._frame[start : start + CHUNK]
            for values in zip(*(self._cells(chunk, name) for name in self._names), strict=True):
                x = dict(zip(self._names, values, strict=True))
                task = None if self._task is None else x.pop(self._task)
                if (y := x.pop(self._target)) is not None:
                    yield x, y, task
