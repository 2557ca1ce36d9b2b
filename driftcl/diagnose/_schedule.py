"""Which labels have come by the time that each row is predicted."""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from driftcl.core._durations import DAY
from driftcl.core._text import counted
from driftcl.diagnose._table import InputTable, RowSample, seconds
from driftcl.streams._lines import InputError

N_PARTS = 20
BATCH_ROWS = 4  # with fewer to a time, labels are all but prompt


class Schedule:
    """`known` has, for each row, how many of the first rows have their labels.

    Rows that share a time are all predicted before any is learnt. With a `horizon`, so are the rows
    of that many times. The rows from `first` on are scored, so no model is judged on its start,
    except those that lack the user's own prediction: `is_scored` has a flag for each.
    """

    def __init__(
        self, table: InputTable, sample: RowSample, delay: int | None, horizon: int | None
    ) -> None:
        n, self.horizon = len(sample.rows), horizon
        self.moments = [x[table.clock] for x, _, _ in sample.rows] if table.clock else None
        self.times = np.array([*map(seconds, self.moments)] if self.moments else range(n), float)
        self.distinct, periods = np.unique(self.times, return_inverse=True)
        if table.options.time and n > 1 and len(self.distinct) <= (horizon or 1):
            found = f"the rows have only {counted(len(self.distinct), 'time')}"
            remedy = "shorten --horizon, or raise --max-rows" if horizon else "leave out --time"
            raise InputError(f"{found}, so none could be learnt before it is scored; {remedy}")
        batches = (periods - len(self.distinct)) // (horizon or 1)
        starts = np.searchsorted(batches, batches)
        self.delay = math.ceil((delay or 0) * sample.task_share)  # other tasks' rows are not here
        self.known = np.clip(np.arange(n) + 1 - self.delay, 0, starts)
        self.first = int(starts[n // 2] or next(iter(starts[starts > 0]), 0))
        self.has_batches = bool(horizon) or n > BATCH_ROWS * len(np.unique(batches))
        self._starts, later = starts, sample.rows[self.first :]
        self.is_scored = np.array(
            [not table.offset or x.get(table.offset) is not None for x, *_ in later]
        )
        if not self.is_scored.any():
            raise InputError("--offset is empty in all the rows to be scored", column=table.offset)

    def turns(self) -> Iterator[tuple[int, int, int]]:
        """(labels known, start, stop) for each run of rows between which none is learnt."""
        starts = np.flatnonzero(np.diff(self.known, prepend=-1)).tolist()
        return zip(self.known[starts].tolist(), starts, [*starts[1:], len(self.known)], strict=True)

    def parts(self, count: int = N_PARTS) -> Any:
        """Where each of up to so many parts of the scored rows starts. None splits a batch."""
        places = np.linspace(self.first, len(self.known), count, endpoint=False).astype(int)
        return np.unique(self._starts[places])

    def season(self) -> tuple[str, Callable[[datetime.datetime], Hashable]] | None:
        """Its length in words, and what gives a time's place in it. None for too few rows."""
        if self.moments is None or len(self.distinct) < 3:
            return None
        days = np.median(np.diff(self.distinct)) / DAY
        span = (self.distinct[-1] - self.distinct[0]) / DAY
        if days < 4 and span >= 21:
            return "week", lambda time: (time.weekday(), time.hour * (days < 0.9))
        if days < 0.9 and span >= 3:
            return "day", lambda time: time.hour
        if days < 100 and span >= 700:
            return "year", lambda time: time.month if days > 20 else time.isocalendar().week
        return None
