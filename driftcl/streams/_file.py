"""A file as a stream: one pass to understand it, and then as many as are wanted to read it."""

from __future__ import annotations

import collections
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from river.datasets import base

from driftcl.core._checks import is_missing, shown
from driftcl.core._identity import FirstSpellings, folded, tidied
from driftcl.core._notices import DriftclWarning, issue
from driftcl.core._progress import with_progress
from driftcl.streams._base import TaskRow, TaskStream
from driftcl.streams._column import MAX_DISTINCT, NO_VALUE
from driftcl.streams._formats import open_records
from driftcl.streams._lines import InputError
from driftcl.streams._options import PERIODS, FileOptions
from driftcl.streams._table import TableColumns

MAX_NUMBERED_CLASSES = 50
NO_TASK = "the row has a target and no usable value here, so it belongs to no task"


def from_file(
    path: str | os.PathLike[str], target: str, task: str | None = None, **options: Any
) -> TaskStream:
    """Stream the rows of a CSV, TSV, JSON or ARFF file, gzipped or not, or of Parquet.

    The file is read through once now, so whatever is broken or ambiguous raises `InputError`
    before any row is learnt. Its messages spell options as the command line does: `--dates dmy`
    is `dates="dmy"`. Numbers become floats, categories strings, timestamps datetimes, and missing
    values `None`. Rows without a target are skipped, with a warning that counts them.

    Parameters
    ----------
    path
        The file, whose format is told from its content, or a folder of Parquet parts.
    target
        The column to predict. Spaces and letter case do not matter in a column's name.
    task
        The column of task ids, which stay text: `007` is not `7`.
    **options
        `time`, `every`: without `task`, make a task of each `"day"`, `"week"` or `"month"` of the
        `time` column, or of every so many rows. If `time` makes no tasks, it is a feature.

        `kind`: `"regression"` or `"classification"`, in place of a guess from the target.

        `drop`, `categorical`, `numeric`: columns to leave out, keep as text, or read as numbers.
        `missing`: more spellings of a missing value.

        `delimiter`, `encoding`, `decimal` (`"."` or `","`), `dates` (`"dmy"` or `"mdy"`): for
        when these cannot be told from the file.

        `skip_bad_rows`: count and skip rows that cannot be split into the right cells.
    """
    stream = FileStream(Path(path), FileOptions(target, task, **options))
    for note in stream.notes:
        issue(note)
    return stream


class FileStream(TaskStream):
    """The rows of a file. Its columns are kept by their folded names."""

    def __init__(self, path: Path, options: FileOptions) -> None:
        if path.exists() and not path.is_file() and not path.is_dir():
            raise InputError(f"{path} is not a regular file, and it has to be read twice")
        self.path, self.options = path, options
        self._table, self._known_labels = TableColumns(options), FirstSpellings()
        self.target, self.notes = self._table.target, self._table.notes
        self._target_key, self._task_key = folded(options.target), folded(options.task or "")
        self.time_key = folded(options.time or "")
        self.hides_time = bool(options.time and options.every and not options.task)
        self._scan()
        self._settle()
        super().__init__(self._kind(), len(self.features) - self.hides_time, self._n_labelled)

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """(line, cells by folded name). A whole pass leaves what it has to say in `_remarks`."""
        path, options, bad_rows = self.path, self.options, 0
        with contextlib.ExitStack() as stack:
            records = self.records = open_records(path, options, stack)
            for line, raw in records:
                try:
                    cells = None if raw is records.totals else records.cells(line, raw)
                except InputError as error:
                    if not options.skip_bad_rows:
                        raise InputError(f"{error}; mend it, or use --skip-bad-rows") from None
                    cells, bad_rows = None, bad_rows + 1
                if cells is not None:
                    yield line, self._table.by_key(line, cells)
        self._remarks = records.notes
        if bad_rows:
            records.notes.append(
                DriftclWarning(f"{bad_rows:,} bad rows are skipped", kind="bad rows")
            )

    def _scan(self) -> None:
        """Show each column its cells. Rows with an empty target need no task, and are left out."""
        options, self._n_read, task_error = self.options, 0, None
        for line, cells in with_progress(self._records(), "Checking the file"):
            self._n_read += 1
            self.target.is_typed = self.records.is_typed
            if (sort := self.target.observe(line, cells.pop(self._target_key, None))) == "missing":
                continue
            task = cells.pop(self._task_key, None) if options.task else 0
            lacks = options.task if is_missing(task) or task == "" or type(task) is list else None
            lacks = lacks or (options.time if self.time_key not in cells else None)
            for key, cell in cells.items():
                if self._table.observe(line, key, cell, self.records) in NO_VALUE:
                    lacks = options.time if key == self.time_key else lacks
            if lacks and sort != "placeholder" and not task_error:
                task_error = InputError(NO_TASK, line, lacks)
        if not self._n_read:
            raise InputError(f"{self.path} has no rows")
        options.check_names(list(self._table.names.values()))
        if task_error:
            raise task_error
        self.notes += self._remarks

    def _settle(self) -> None:
        target = self.target
        target.kind = "number" if self.options.kind == "regression" else target.kind
        self._table.settle(self.records.delimiter)
        self.features = self._table.features
        for column in [target, *self.features.values()]:
            if (code := column.far_code()) is not None:
                found = f"{shown(column.name)} is often {code:.15g}, far from its other values"
                remedy = f"if that marks a gap, use --missing={code:.15g}"
                self.notes.append(DriftclWarning(found, remedy, column.name, "code"))
        n_placeholders = sum(
            n for cell, n in target.values.items() if target.read(None, cell) is None
        )
        self._n_labelled = self._n_read - target.counts["missing"] - n_placeholders
        if not self._n_labelled:
            raise InputError("no row has a value here", column=target.name)
        if self._n_labelled < self._n_read:
            count = f"{self._n_read - self._n_labelled:,} of {self._n_read:,} rows"
            problem = f"{count} have no {shown(target.name)}, and are skipped"
            self.notes.append(DriftclWarning(problem, "", target.name, "no target"))

    def _label(self, line: int | None, cell: Any) -> Any:
        """A whole label is an int, and does not pass through a float, which would round it."""
        label = self.target.read(line, cell)
        if type(label) is float and label.is_integer():
            return int(cell) if str(cell).removeprefix("-").isdecimal() else int(label)
        return self._known_labels.first(label) if type(label) is str else label

    def _kind(self) -> str:
        self.labels: collections.Counter[Any] = collections.Counter()
        for cell, count in self.target.values.items():
            if (label := self._label(None, cell)) is not None:
                self.labels[label] += count
        are_classes = self.options.kind != "regression"
        if self.options.kind is None and self.target.kind == "number":
            are_classes = len(self.target.values) < MAX_DISTINCT and _look_like_classes(self.labels)
        return (base.MULTI_CLF, base.BINARY_CLF)[len(self.labels) == 2] if are_classes else base.REG

    def _rows(self) -> Iterator[TaskRow]:
        # A key that most JSON rows have is missing where it is left out. A rarer one is sparse.
        columns = [c for c in self.features.values() if c.kind != "tags"]
        usual = {c.name: None for c in columns if 2 * c.counts.total() >= self._n_labelled}
        options, time, count = self.options, self.features.get(self.time_key), 0
        tasks = FirstSpellings()
        read = self.target.read if self.task == base.REG else self._label
        for line, cells in self._records():
            if (y := read(line, cells.get(self._target_key))) is None:
                continue
            x: dict[str, Any] = dict(usual)
            for key, cell in cells.items():
                if column := self.features.get(key):
                    column.read_into(x, line, cell)
            task: Any = count // options.every + 1 if isinstance(options.every, int) else None
            if options.task:
                task = tasks.first(tidied(str(cells.get(self._task_key, ""))))
            elif time and options.every:
                if (when := x.pop(time.name) if self.hides_time else x[time.name]) is None:
                    raise InputError(NO_TASK, line, time.name)
                task = when.strftime(PERIODS[str(options.every)])
            count += 1
            yield x, y, task


def _look_like_classes(counts: collections.Counter[Any]) -> bool:
    """Two whole numbers, or a short run of them from 0 or 1 with no thin tail, as counts have."""
    if not counts or not all(type(value) is int for value in counts):
        return False
    is_run = min(counts) in (0, 1) and max(counts) - min(counts) == len(counts) - 1
    is_even = min(counts.values()) >= max(5, 0.1 * counts.total() / len(counts))
    return len(counts) == 2 or (2 < len(counts) <= MAX_NUMBERED_CLASSES and is_run and is_even)
