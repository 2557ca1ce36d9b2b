"""Weights as they were about `delay` rows ago, from which a forecast can be made again as issued.

An epoch of zero asks for the weights as they are now. Hot paths then read `data` directly.

Time is cut into epochs of two thirds of the delay. The weights at the start of the epoch before
this one are between two and four thirds of the delay old. So two copies serve any delay.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_double

from driftcl.core._vectors import Table

# A fence doubles with each value that is beyond it. So a scale that grows for this many rows, with
# no longer pause than this, has grown up to a thousandfold.
ROWS_OF_GROWTH, LONGEST_PAUSE = 10, 4
# An untrained model's forecasts would teach nothing, so the lag is at most this share of the rows.
LONGEST_LAG = cython.declare(cython.double, 0.5)


class Timeline:
    """Counts the rows learnt, and the epochs. `lag` is the age that is aimed at."""

    def __init__(self) -> None:
        self.rows = self.epoch = self.lag = self._rows_in_epoch = 0.0
        self._first_growth = self._last_growth = 0.0

    def tick(self, delay: float) -> float:
        """Move on by a row. Return the epoch to ask for, or zero if labels are prompt."""
        self.rows += 1.0
        is_fresh = self.lag == 0
        self.lag = min(delay, LONGEST_LAG * (self.rows + 1.0))
        if self.lag == 0:
            return 0.0
        self._rows_in_epoch += 1.0
        if is_fresh or 3.0 * self._rows_in_epoch >= 2.0 * self.lag:
            self.epoch += 2.0 if is_fresh else 1.0  # a gap discards the old copies
            self._rows_in_epoch = 0.0
        return self.epoch

    def note_growth(self) -> None:
        """Hear that a feature's scale has grown in the row that is about to be learnt.

        If that goes on for some rows its unit has changed. The copies' slopes would then give wild
        forecasts for values that, as issued, were fenced. So they start afresh.
        """
        if self.rows > self._last_growth + LONGEST_PAUSE:
            self._first_growth = self.rows
        self._last_growth = self.rows
        if self.rows - self._first_growth >= ROWS_OF_GROWTH:
            self.lag = 0.0

    def get_state(self) -> list:
        growth = [self._first_growth, self._last_growth]
        return [self.rows, self.epoch, self.lag, self._rows_in_epoch, growth]

    def set_state(self, state: Any) -> None:
        self.rows, self.epoch, self.lag, self._rows_in_epoch, growth = state
        self._first_growth, self._last_growth = growth


class Aged(Table):
    """A table with two older copies, which exist only once labels are late.

    A row is copied when it is first asked for in an epoch, so rows that are not used cost no time.
    A row must therefore be asked for before it is changed, as happens when a stage forecasts a row
    as issued and then learns it.
    """

    def __init__(self, rows: Py_ssize_t, width: Py_ssize_t = 1) -> None:
        Table.__init__(self, rows, width)
        self._newer = self._older = self._stamps = None  # type: Any

    def _fit(self) -> cython.void:
        if self._stamps is None:
            self._newer, self._older, self._stamps = Table(1), Table(1), Table(1)
        for copy in (self._newer, self._older):
            copy.widen(self.width)
            copy.reserve(self.capacity)
        self._stamps.reserve(self.capacity)

    def _settle(self, epoch: float, row: Py_ssize_t) -> cython.void:
        follows = self._stamps.data[row] == epoch - 1.0
        self._stamps.data[row] = epoch
        latest, newer, older = self.data, self._newer.data, self._older.data
        for cell in range(row * self.width, (row + 1) * self.width):
            older[cell] = newer[cell] if follows else latest[cell]
            newer[cell] = latest[cell]

    def as_of(self, epoch: float, rows: cython.pointer[Py_ssize_t], n: Py_ssize_t) -> p_double:
        """The table's cells, of which these rows are as the epoch before `epoch` found them."""
        if epoch == 0:
            return self.data
        self.first_as_of(epoch, 0)
        stamps = self._stamps.data
        for i in range(n):
            if stamps[rows[i]] != epoch:
                self._settle(epoch, rows[i])
        return self._older.data

    def first_as_of(self, epoch: float, n: Py_ssize_t) -> p_double:
        """Do as `as_of` for the first n rows."""
        if epoch == 0:
            return self.data
        if (
            self._stamps is None
            or self._older.width != self.width
            or self._older.capacity < self.capacity
        ):
            self._fit()
        for row in range(n):
            if self._stamps.data[row] != epoch:
                self._settle(epoch, row)
        return self._older.data

    def cells(self, n_rows: Py_ssize_t) -> Py_ssize_t:
        return n_rows * (self.width if self._stamps is None else 3 * self.width + 1)

    def shrink(self, row: Py_ssize_t, factor: float, pivot: float) -> cython.void:
        """Scale a feature's weights. Row 0, the intercepts, makes up for it at `pivot`."""
        weights = self.row(row)
        for cell in range(self.width):
            self.data[cell] += pivot * (1.0 - factor) * weights[cell]
            weights[cell] *= factor

    def get_state(self, n_rows: Py_ssize_t) -> list:
        if self._stamps is None:
            return [self.dump(n_rows)]
        self._fit()
        return [table.dump(n_rows) for table in (self, self._newer, self._older, self._stamps)]

    def set_state(self, state: Any, n_rows: Py_ssize_t) -> None:
        self.load(state[0], n_rows)
        if len(state) > 1:
            self._fit()
            tables = (self._newer, self._older, self._stamps)
            for table, array in zip(tables, state[1:], strict=True):
                table.load(array, n_rows)
