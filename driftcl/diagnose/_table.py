"""A file as `evaluate` sees it: the role of each column, the rows' order, and samples of them."""

from __future__ import annotations

import array
import dataclasses
import datetime
import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from river.datasets.base import BINARY_CLF, REG

from driftcl.core._checks import LARGEST, shown
from driftcl.core._identity import folded
from driftcl.core._progress import with_progress
from driftcl.core._text import counted
from driftcl.diagnose import DEFAULT_TASKS
from driftcl.inputs._roles import as_words
from driftcl.inputs._time_order import find_unsorted_time
from driftcl.streams._base import TaskRow
from driftcl.streams._column import DATES, MAX_DISTINCT, Column
from driftcl.streams._file import FileStream
from driftcl.streams._frame import no_such_column
from driftcl.streams._lines import InputError

MAX_TASKS = 10_000
MAX_CLASSES = 256
MIN_SAMPLED_TASKS = 20
ORDER_ROWS = 20_000  # that are looked at to see how the file is sorted
RARE = 0.25  # a class is rare with fewer rows than this, over those of the commonest
MAX_TESTED_ROWS, MAX_TESTED_CELLS = 100_000, 1_500_000
MAX_KEPT_CELLS = 1_000_000  # of a file that stays in memory, and so is read once less
# The test wants to see every part of the file, and GE and FE want long unbroken runs all over it.
TESTED_RUNS, HELD_OUT_RUNS, HELD_OUT_ROWS = 1000, 8, 2000
CLEAR_Z_SCORE = 3.0
IDS = "Left out, as nearly every value differs"


@dataclasses.dataclass
class RowSample:
    """Rows in the stream's order. `places` are their positions in the whole of it, from 0."""

    rows: list[TaskRow]
    places: Any
    task_share: float  # of all rows, those whose tasks were kept
    description: str  # empty if these are all the rows


class InputTable:
    """Free text is split into words, and columns of unique ids are left out.

    With two classes, a row's target is whether it has the label `positive`, as River needs, and
    its `offset` is the probability of that. `time` is the column that the rows are put in order of,
    and `clock` is that or one in whose order they are.
    """

    def __init__(
        self,
        source: FileStream,
        text: Sequence[str] = (),
        offset: str | None = None,
        monotone: Mapping[str, int] | None = None,
    ) -> None:
        self.source, self.options, self.kind = source, source.options, source.task
        self.n_rows: int = source.n_samples
        self.labels = source.labels
        if self.kind != REG and len(self.labels) > MAX_CLASSES:
            problem = f"there are more than the limit of {MAX_CLASSES} classes"
            raise InputError(f"{problem}; for a quantity use --regress", column=source.target.name)
        counts = self.labels.values()
        self.is_imbalanced = self.kind != REG and min(counts) < RARE * max(counts)
        self.positive = None
        if self.kind == BINARY_CLF:
            rarer = self.labels.most_common()[-1][0]
            self.positive = rarer if self.is_imbalanced else max(self.labels)
        roles = ("Numbers", "Categories", "Times", "Tags", "Text", IDS)
        self.columns: dict[str, list[str]] = {role: [] for role in roles}
        text = [self._name("--text", name, "category", "code") for name in text]
        for column in source.features.values():
            self.columns["Text" if column.name in text else _role(column)].append(column.name)
        self.offset = offset and self._name("--offset", offset, "number")
        signs = (monotone or {}).items()
        self.monotone = {self._name("--monotone", n, "number", "boolean"): it for n, it in signs}
        if (offset or monotone) and self.kind not in (REG, BINARY_CLF):
            raise InputError("--offset and --monotone are for a quantity, or for two classes")
        self.is_second_positive = self.positive is None or self.positive == max(self.labels)
        self.width = len(source.features) + 30 * len(self.columns["Text"])
        self.has_task_ids = bool(self.options.task or self.options.every)
        self.part = max(math.ceil(self.n_rows / DEFAULT_TASKS), 10)  # rows, if there are no ids
        source.hides_time = False
        self._kept = list(source._rows()) if self.n_rows * self.width <= MAX_KEPT_CELLS else None
        self.time = source.features[source.time_key].name if self.options.time else self._own_time()
        self.clock = self.time
        self._find_order()

    def _name(self, flag: str, name: str, *kinds: str) -> str:
        features = self.source.features
        if (column := features.get(folded(name))) is None:
            raise InputError(
                f"{flag}: {no_such_column(name, [it.name for it in features.values()])}"
            )
        if column.kind not in kinds:
            raise InputError(
                f"{flag} needs {'text' if 'code' in kinds else 'numbers'}", column=name
            )
        return column.name

    def _read(self) -> Iterable[TaskRow]:
        return self.source._rows() if self._kept is None else self._kept

    def _own_time(self) -> Any:
        """A column of times by which the file is sorted store by store, or newest first.

        In such an order the step from one store to the next would pass for drift.
        """
        if not self.columns["Times"] or self.options.every:
            return None
        head = list(itertools.islice(self._read(), ORDER_ROWS))
        target = self.source.target
        n_seen = target.counts.total() - target.counts["missing"]  # also where the target is NA
        times: dict[Hashable, list[float]] = {
            column.name: [seconds(x[column.name]) for x, _, _ in head]
            for column in self.source.features.values()
            if column.kind == "time" and column.count(*DATES) >= n_seen
        }
        return find_unsorted_time(times, [task for _, _, task in head])

    def _find_order(self) -> None:
        numbers: dict[Hashable, int] = {}
        tasks, times = array.array("i"), array.array("d")
        rows = self._read() if self.has_task_ids or self.time else ()
        for x, _, task in with_progress(rows, "Finding the tasks", self.n_rows):
            tasks.append(numbers.setdefault(task, len(numbers)))
            times.extend([seconds(x[self.time])] if self.time else [])
            if len(numbers) > MAX_TASKS:
                problem = f"there are over {MAX_TASKS:,} tasks, the limit"
                raise InputError(f"{problem}; choose a coarser --task or --every")
        self.was_sorted = bool((np.diff(times) < 0).any())  # by us
        self._order = np.argsort(times, kind="stable") if self.was_sorted else slice(None)
        self._tasks = np.asarray(tasks)[self._order]
        self.n_tasks = len(numbers) if self.has_task_ids else math.ceil(self.n_rows / self.part)
        visits = 1 + np.count_nonzero(np.diff(self._tasks))
        # Tasks that run side by side, as stores do, and not one after another, as weeks do.
        self.is_panel = bool(self.options.task) and bool(visits > 2 * self.n_tasks)

    def samples(self, *plans: tuple[int, int]) -> list[RowSample]:
        """A sample for each (most rows, number of unbroken runs), from one pass over the file."""
        samples = [self._plan(*plan) for plan in plans]
        wanted = np.unique(np.concatenate([sample.places for sample in samples]))
        in_file = wanted if isinstance(self._order, slice) else self._order[wanted]
        places, rows = dict(zip(in_file.tolist(), wanted.tolist(), strict=True)), {}
        for i, (x, y, task) in enumerate(with_progress(self._rows(), "Reading", self.n_rows)):
            if (place := places.get(i)) is not None:
                task = task if self.has_task_ids else place // self.part + 1
                rows[place] = (self._with_words(x), y, task)
        if len(rows) < len(places):
            raise InputError(f"{self.source.path} was changed while it was being read")
        for sample in samples:
            sample.rows = [rows[place] for place in sample.places.tolist()]
        in_order = [rows[place][0] for place in wanted.tolist()]
        for name in self.columns["Times"] if self.clock is None else ():
            times = [seconds(x[name]) if x.get(name) else math.nan for x in in_order]
            if (np.diff(times) >= 0).all() and times[0] < times[-1]:
                self.clock = self.clock or name
        if self.offset and self.kind != REG:
            self._check_offset_class(list(rows.values()))
        self._kept = None
        return samples

    def _check_offset_class(self, rows: list[TaskRow]) -> None:
        """The probability of the other class would make the user's model seem very bad."""
        pairs = [(x[self.offset], y) for x, y, _ in rows if x.get(self.offset) is not None]
        chances, outcomes = np.array(pairs, float).reshape(-1, 2).T
        if not (len(pairs) and chances.std() and outcomes.std()):
            return
        if np.corrcoef(chances, outcomes)[0, 1] * math.sqrt(len(pairs)) < -CLEAR_Z_SCORE:
            first, second = map(shown, sorted(self.labels))
            problem = f"--offset must be the probability of {second}, the class that sorts second"
            problem += f", but it is higher for {first}. Give one minus it"
            raise InputError(problem, column=self.offset)

    def _plan(self, limit: int, n_runs: int) -> RowSample:
        """Of a panel, whole tasks are kept if they can be, since each needs its own history."""
        places, ways, share = np.arange(self.n_rows), [], 1.0
        if self.is_panel and self.n_rows > limit and self.n_tasks > MIN_SAMPLED_TASKS:
            drawn = np.random.default_rng(0).permutation(self.n_tasks)
            fitting = np.searchsorted(np.bincount(self._tasks)[drawn].cumsum(), limit, "right")
            kept = drawn[: max(int(fitting) + 1, MIN_SAMPLED_TASKS)]
            places = places[np.isin(self._tasks, kept)]
            share = len(places) / self.n_rows
            ways.append(f"{len(kept):,} tasks drawn at random")
        if len(places) > limit * (1.1 if ways else 1):
            length = max(1, limit // n_runs)
            starts = np.linspace(len(places) - length, 0, limit // length).astype(int)[::-1]
            places = places[(starts[:, None] + np.arange(length)).ravel()]
            runs = f"{len(starts):,} evenly spaced runs of {counted(length, 'row')}"
            ways.insert(0, runs if len(starts) > 1 else "the latest")
        size = f"{len(places):,} of the {self.n_rows:,} rows: "
        return RowSample([], places, share, size + ", of ".join(ways) if ways else "")

    def _rows(self) -> Iterator[TaskRow]:
        for x, y, task in self._read():
            if self.offset and not self.is_second_positive and x.get(self.offset) is not None:
                x[self.offset] = 1 - x[self.offset]
            if self.kind == REG:
                y = max(-LARGEST, min(y, LARGEST))  # as learners read it; its square is finite
            yield x, y if self.positive is None else y == self.positive, task

    def _with_words(self, x: dict[Any, Any]) -> dict[Any, Any]:
        for name in self.columns[IDS]:
            x.pop(name, None)
        for name in self.columns["Text"]:
            x.update(((name, word), True) for word in as_words(name, x.pop(name, None)))
        return x


def _role(column: Column) -> str:
    if column.kind not in ("category", "code"):
        return {"time": "Times", "tags": "Tags"}.get(column.kind, "Numbers")
    mostly_once = len(column.values) >= 0.9 * column.values.total() >= 45
    if column.is_declared_category or not (mostly_once or len(column.values) >= MAX_DISTINCT):
        return "Categories"
    if sum(str(value).count(" ") for value in column.values) >= 2 * len(column.values):
        return "Text"
    return IDS if mostly_once else "Categories"


def seconds(moment: datetime.datetime) -> float:
    """Since 1970. A time with no zone counts as UTC, so that the machine's own has no say."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)).timestamp()


def draw_samples(table: InputTable, max_rows: int | None, delay: int | None) -> list[RowSample]:
    """For the drift test, for the comparison of models, and for GE and FE."""
    if delay and 2 * delay > table.n_rows:
        raise InputError(f"--delay must be at most half of the {table.n_rows:,} rows")
    # A label tells less than a number does, so more rows are needed.
    usual = 8_000 if table.kind == REG else 12_000
    most = min(MAX_TESTED_ROWS, MAX_TESTED_CELLS // max(table.width, 1), table.n_rows // 3)
    compared = max_rows or max(usual, most // 2, 20 * (delay or 0))
    plans = [(max_rows or max(usual, most), TESTED_RUNS), (max(compared, 4 * (delay or 0)), 1)]
    return table.samples(*plans, (min(compared, HELD_OUT_ROWS), HELD_OUT_RUNS))
