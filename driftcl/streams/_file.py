"""A file as a stream: one pass to understand it, and then as many as are wanted to read it."""

from __future__ import annotations

import collections
import os
import re
import warnings
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

from river.datasets import base

from driftcl.core._checks import is_missing, shown
from driftcl.core._text import with_progress
from driftcl.streams._base import TaskRow, TaskStream
from driftcl.streams._cells import tidied
from driftcl.streams._column import MAX_DISTINCT, Column
from driftcl.streams._dates import Dates, period_of
from driftcl.streams._lines import InputError, Lines
from driftcl.streams._options import FileOptions
from driftcl.streams._records import MAX_COLUMNS, Parquet, Records, folded, text_records

MAX_NUMBERED_CLASSES = 50
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum):?")


def from_file(
    path: str | os.PathLike[str], target: str, task: str | None = None, **options: Any
) -> TaskStream:
    """Stream the rows of a CSV, TSV or JSON Lines file, gzipped or not, or of a Parquet file.

    The file is read through once now, so whatever is broken or ambiguous raises `InputError`
    before any row is learnt. Its messages spell options as the command line does: `--dates dmy`
    is `dates="dmy"`. Numbers become floats, categories strings, and missing values `None`. Rows
    without a target are skipped, with a warning that counts them.

    Parameters
    ----------
    path
        The file. Its format is told from its content.
    target
        The column to predict. Spaces and letter case do not matter in a column's name.
    task
        The column of task ids, which stay text: `007` is not `7`.
    **options
        `time`, `every`: make a task of each `"day"`, `"week"` or `"month"` of the `time` column,
        or, with a number and no `time`, of every so many rows.

        `kind`: `"regression"` or `"classification"`, in place of a guess from the target.

        `drop`, `categorical`: columns to leave out, and columns to keep as text.

        `missing`: more spellings of a missing value.

        `delimiter`, `encoding`, `decimal` (`"."` or `","`), `dates` (`"dmy"` or `"mdy"`): for
        when these cannot be told from the file.

        `skip_bad_rows`: count and skip rows of the wrong length, or that are not JSON.
    """
    stream = FileStream(Path(path), FileOptions(target, task, **options))
    for note in stream.notes:
        warnings.warn(note, stacklevel=2)
    return stream


class FileStream(TaskStream):
    """The rows of a file."""

    def __init__(self, path: Path, options: FileOptions) -> None:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file, and it has to be read twice")
        self.path, self.options = path, options
        self.features: dict[str, Column] = {}
        self.notes: list[str] = []
        self.without_target = self.bad_rows = 0
        self._names: dict[str, str] = {}  # each column's first spelling, by its folded name
        self._spellings: dict[str, str] = {}
        self._target_key, self._dropped = folded(options.target), set(map(folded, options.drop))
        self._task_key = folded(options.task or options.time or "") or None
        self._dates = Dates(options.time, options.dates) if options.time else None
        self._total_line: int | None = None
        self._delimiter: str | None = None
        self.target = Column(options.target, False, options.missing)
        self._scan()
        self._settle()
        super().__init__(self._kind(), len(self.features), self._count_labelled())

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """(line, cells by folded name)."""
        options, self.bad_rows = self.options, 0
        with self.path.open("rb") as binary:
            records: Records | None
            if binary.peek(4)[:4] == b"PAR1":
                records = Parquet(self.path)
            else:
                lines = Lines(binary, options.encoding)
                records = text_records(lines, options.target, options.delimiter, options.drop)
            if records is None:
                raise InputError(f"{self.path} is empty")
            self._delimiter = records.delimiter
            if records.columns is not None:
                self.options.check_names(records.columns)
            for line, raw in records:
                try:
                    cells = records.cells(line, raw)
                except InputError as error:
                    if not options.skip_bad_rows or isinstance(raw, InputError):
                        advice = (
                            ""
                            if isinstance(raw, InputError)
                            else "; mend it, or use --skip-bad-rows"
                        )
                        raise InputError(f"{error}{advice}") from None
                    self.bad_rows += 1
                    continue
                if line != self._total_line:
                    yield line, self._by_key(line, cells)

    def _by_key(self, line: int, cells: dict[str, Any]) -> dict[str, Any]:
        result = {}
        for name, cell in cells.items():
            if (key := self._spellings.get(name)) is None:
                key = self._spellings[name] = folded(name)
                self._names.setdefault(key, name.strip())
                if len(self._spellings) > MAX_COLUMNS:
                    raise InputError(
                        f"there are more than the limit of {MAX_COLUMNS:,} columns", line
                    )
            if key in result:
                raise InputError(f"this name appears twice; use --drop {shown(name)}", line, name)
            if key not in self._dropped:
                result[key] = cell
        return result

    def _scan(self) -> None:
        categorical, self._rows_read = set(map(folded, self.options.categorical)), 0
        no_task: int | None = None
        for line, cells in with_progress(self._without_total(), "Checking the file"):
            self._rows_read += 1
            self.target.observe(line, cells.pop(self._target_key, None))
            task = cells.pop(self._task_key, None) if self._task_key else ""
            if self._task_key and (is_missing(task) or task == "" or isinstance(task, list | dict)):
                no_task = no_task or line
            elif self._dates:
                self._dates.observe(line, task)
            for key, cell in cells.items():
                if key not in self.features:
                    self.features[key] = Column(
                        self._names[key], key in categorical, self.options.missing
                    )
                self.features[key].observe(line, cell)
        if not self._rows_read:
            raise InputError(f"{self.path} has no rows")
        self.options.check_names(list(self._names.values()))
        if no_task:
            problem = "the row has no usable value here, so it belongs to no task"
            raise InputError(problem, no_task, self.options.task or self.options.time)

    def _without_total(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """A spreadsheet's last row may be a sum, which is no example."""
        held: tuple[int, dict[str, Any]] | None = None
        seen_before = False
        for line, cells in self._records():
            if held:
                seen_before = True
                yield held
            first = next(iter(cells.values()), None)
            held = (line, cells) if isinstance(first, str) and _TOTAL.fullmatch(first) else None
            if not held:
                yield line, cells
        if held and seen_before:
            yield held
        elif held:
            self._total_line = held[0]
            self.notes.append(f"line {held[0]} is a row of totals, and is skipped")

    def _settle(self) -> None:
        options, target = self.options, self.target
        target.is_declared_category = self._target_key in map(folded, options.categorical)
        try:
            target.settle_kind(options.kind == "regression", "--classify")
        except InputError:
            if options.kind != "classification":  # labels such as 1, 2 and "3+" stay text
                raise
        for column in self.features.values():
            column.settle_kind(False, f"--categorical {shown(column.name)}")
        columns = [target, *self.features.values()]
        marks = set().union(*(column.decimal_marks for column in columns))
        for column in columns:
            column.settle_decimal(options.decimal, marks, self._delimiter)
        if self._dates:
            self._dates.settle()

    def _count_labelled(self) -> int:
        self.without_target = self.target.count_missing()
        if self.without_target == self._rows_read:
            raise InputError("no row has a value here", column=self.options.target)
        if self.without_target:
            count = f"{self.without_target:,} of {self._rows_read:,} rows"
            self.notes.append(f"{count} have no {shown(self.options.target)}, and are skipped")
        if self.bad_rows:
            self.notes.append(f"{self.bad_rows:,} bad rows are skipped")
        return self._rows_read - self.without_target

    def _kind(self) -> str:
        labels: collections.Counter[Any] = collections.Counter()
        for cell, count in self.target.values.items():
            if (label := self.target.read(cell)) is not None:
                labels[label] += count
        self.labels = labels
        if self.options.kind is None and self.target.kind == "number":
            are_classes = len(self.target.values) < MAX_DISTINCT and _look_like_classes(labels)
        else:
            are_classes = self.options.kind != "regression"
        return (
            base.REG if not are_classes else base.BINARY_CLF if len(labels) == 2 else base.MULTI_CLF
        )

    def _rows(self) -> Iterator[TaskRow]:
        # A key that most JSON rows have is missing where it is left out. A rarer one is sparse.
        usual = {c.name: None for c in self.features.values() if 2 * c.present >= self._rows_read}
        count = 0
        for line, cells in self._records():
            y = self.target.read(cells.pop(self._target_key, None))
            if y is None:
                continue
            if self.task != base.REG and isinstance(y, float) and y.is_integer():
                y = int(y)
            task = self._task_of(line, cells.pop(self._task_key or "", None), count)
            x = dict(usual)
            for key, cell in cells.items():
                if column := self.features.get(key):
                    x[column.name] = column.read(cell)
            count += 1
            yield x, y, task

    def count_tasks(self, most: int) -> int:
        tasks = set()
        for line, cells in self._records():
            if self.target.read(cells.get(self._target_key)) is not None:
                tasks.add(self._task_of(line, cells.get(self._task_key or ""), 0))
                if len(tasks) == most:
                    break
        return len(tasks)

    def _task_of(self, line: int, cell: Any, count: int) -> Hashable:
        every = self.options.every
        if self._dates:
            return period_of(self._dates.day(line, cell), str(every))
        if self._task_key:
            return tidied(str(cell))
        return None if every is None else count // int(every) + 1


def _look_like_classes(counts: collections.Counter[Any]) -> bool:
    """Two whole numbers, or a short run of them from 0 or 1 with no thin tail, as counts have."""
    if not counts or not all(value.is_integer() for value in counts):
        return False
    is_run = min(counts) in (0, 1) and max(counts) - min(counts) == len(counts) - 1
    is_even = min(counts.values()) >= max(5, 0.1 * counts.total() / len(counts))
    return len(counts) == 2 or (2 < len(counts) <= MAX_NUMBERED_CLASSES and is_run and is_even)
