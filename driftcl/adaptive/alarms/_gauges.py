"""Sequential tests of whether the mean of a bounded statistic has moved.

Rows are summed in blocks. If the terms of a block have mean zero and variance V, their sum is S and
the sum of their squares Q, then exp(λS − λ²(Q + 2nV)/6) has a mean of at most one, whatever their
distribution (Delyon 2009, Exponential Inequalities for Sums of Weakly Dependent Variables). The
*evidence* is the CUSUM of that exponent, so it passes h about once in exp(h) blocks at most.

Real statistics wander. So each gauge learns how much more its blocks vary than independent rows
would, and how far that lasts from block to block. The first tempers the evidence. The second sets a
band within which the mean may move for nothing.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import sqrt

from driftcl.core._checks import checked_array
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._pointers import at

    # A gauge's record. The evidence each way; the reference, its blocks, and the last block's sum;
    RISE, FALL, MEAN, AGE, LAST = range(5)
    # λ, the share of the evidence that counts, and the band;
    BET, TEMPER, BAND = range(5, 8)
    # the means of Q, S² and S × the last S, each for a row, and the number of their blocks;
    VARIANCE, DISPERSION, LAGGED, HISTORY = range(8, 12)
    # and the same as sums, over blocks that may yet prove to be part of a change.
    NEW_VARIANCE, NEW_DISPERSION, NEW_LAGGED, NEW_HISTORY, FIELDS = range(12, 17)

# λ is this over the standard deviation: a move of half as many deviations can just be found.
STAKE = cython.declare(cython.double, 0.4)
BOLDEST = cython.declare(cython.double, 0.6)  # so that the largest term, 4, is still a gain
WANDER = cython.declare(cython.double, 2.5)  # the band, in deviations of what lasts between blocks
CALM_EVIDENCE = 2.0  # with more, a gauge may be in the middle of a change
CALM = cython.declare(cython.double, CALM_EVIDENCE)
SETTLING = cython.declare(cython.double, 8.0)  # blocks, before a gauge bets
UNTRIED = cython.declare(cython.double, 12.0)  # blocks, in which wander may well have gone unseen
LONGEST_MEMORY = cython.declare(cython.double, 2048.0)  # blocks


class Gauges:
    """`n_groups` × `size` gauges, whose owner adds each row's terms to `sums` and `squares`.

    If they are centred, each is tested against its own running mean, and else against zero.
    """

    def __init__(self, is_centred: cython.bint, n_groups: Py_ssize_t = 1) -> None:
        self._is_centred, self.n_groups, self.size = is_centred, n_groups, 1
        self.sums, self.squares = Table(n_groups), Table(n_groups)
        self.records = Table(n_groups, FIELDS)

    def resize(self, n_groups: Py_ssize_t, size: Py_ssize_t) -> cython.void:
        self.n_groups, self.size = n_groups, size
        for table, width in (
            (self.sums, size),
            (self.squares, size),
            (self.records, size * FIELDS),
        ):
            table.widen(width)
            table.reserve(n_groups)

    def close(
        self,
        group: Py_ssize_t,
        index: Py_ssize_t,
        rows: float,
        rise_slack: float,
        fall_slack: float,
        least_variance: float,
    ) -> float:
        """End a gauge's block of `rows`, and return its evidence. A slack widens the band."""
        cell = group * self.size + index
        record = at(self.records.data, cell * FIELDS)
        total, square = self.sums.data[cell], self.squares.data[cell]
        self.sums.data[cell] = self.squares.data[cell] = 0.0
        if rows == 0:
            return max(record[RISE], record[FALL])
        age, per_row = record[AGE] + 1.0, 1.0 / rows
        record[AGE] = age
        if self._is_centred:
            mean = record[MEAN]
            square = max(square - mean * (2.0 * total - rows * mean), 0.0)
            total -= rows * mean
            record[MEAN] = mean + total * per_row / min(age, LONGEST_MEMORY)
        if age <= 2:  # the reference is still a guess
            return 0.0
        rise = fall = 0.0
        if age > SETTLING:
            bet, temper = record[BET], record[TEMPER]
            variance = max(record[VARIANCE], least_variance)
            cost = bet * (square + 2.0 * rows * variance) * (1.0 / 6.0) + sqrt(rows) * record[BAND]
            rise = max(record[RISE] + temper * bet * (total - cost - rows * rise_slack), 0.0)
            fall = max(record[FALL] - temper * bet * (total + cost + rows * fall_slack), 0.0)
            record[RISE], record[FALL] = rise, fall
        # A change must not be explained away by its own first blocks.
        evidence = max(rise, fall)
        if record[NEW_HISTORY] >= SETTLING - 3.0 and (evidence < CALM or record[HISTORY] < UNTRIED):
            self._commit(record)
        record[NEW_VARIANCE] += square * per_row
        record[NEW_DISPERSION] += total * total * per_row
        record[NEW_LAGGED] += total * record[LAST] * per_row
        record[NEW_HISTORY] += 1.0
        record[LAST] = total
        return evidence

    def is_idle(self, group: Py_ssize_t, index: Py_ssize_t) -> cython.bint:
        """Whether a gauge has never been closed. It need not be, while all its terms are zero."""
        record = at(self.records.data, (group * self.size + index) * FIELDS)
        return record[AGE] == 0 and record[HISTORY] == 0

    def wake(self, group: Py_ssize_t, index: Py_ssize_t, blocks: float) -> cython.void:
        """Give an idle gauge a past of this many blocks of zeros."""
        if blocks > SETTLING:
            record = at(self.records.data, (group * self.size + index) * FIELDS)
            record[AGE] = record[NEW_HISTORY] = min(blocks, LONGEST_MEMORY)
            self._commit(record)

    def _commit(self, record: p_double) -> cython.void:
        """Add the new blocks to the history, and set the terms of the bets from it."""
        blocks = record[NEW_HISTORY]
        fresh = record[NEW_VARIANCE] / blocks
        if self._is_centred and record[AGE] <= SETTLING and fresh > record[VARIANCE]:
            # After a change the statistic may vary more than it ever did.
            growth = fresh / record[VARIANCE] if record[VARIANCE] > 0 else 0.0
            record[VARIANCE] = fresh
            record[DISPERSION] *= growth
            record[LAGGED] *= growth
        history = record[HISTORY] = min(record[HISTORY], LONGEST_MEMORY) + blocks
        for field in range(3):
            old = record[VARIANCE + field]
            record[VARIANCE + field] = old + (record[NEW_VARIANCE + field] - blocks * old) / history
            record[NEW_VARIANCE + field] = 0.0
        record[NEW_HISTORY] = 0.0
        variance, doubt = record[VARIANCE] + 0.25 / history, sqrt(2.0 / history)
        # Excess dispersion counts once it is beyond chance, and then with a margin for its error.
        excess = max(record[DISPERSION] - variance * (1.0 + 2.0 * doubt), 0.0) * (1.0 + 4.0 * doubt)
        record[BET] = min(STAKE / sqrt(variance), BOLDEST)
        record[TEMPER] = variance / (
            variance * (1.0 + UNTRIED * UNTRIED / (history * history)) + excess
        )
        record[BAND] = WANDER * sqrt(max(min(record[LAGGED], excess), 0.0))

    def variance_at(self, group: Py_ssize_t, index: Py_ssize_t) -> float:
        return self.records.data[(group * self.size + index) * FIELDS + VARIANCE]

    def evidence_at(self, group: Py_ssize_t, index: Py_ssize_t) -> float:
        record = at(self.records.data, (group * self.size + index) * FIELDS)
        return max(record[RISE], record[FALL])

    def evidence(self) -> Any:
        """An array of [group, index], which is negative where the mean has fallen."""
        records = self.records.array[: self.n_groups].reshape(self.n_groups, self.size, FIELDS)
        rise, fall = records[:, :, RISE], records[:, :, FALL]
        return np.where(rise >= fall, rise, -fall)

    def rescale(self, group: Py_ssize_t, index: Py_ssize_t, factor: float) -> cython.void:
        """Hear that a gauge's terms will be `factor` times what they were."""
        record = at(self.records.data, (group * self.size + index) * FIELDS)
        growth = min(factor * factor, 4.0 / (record[VARIANCE] + 1e-12))  # terms are bounded
        for field in range(3):
            record[VARIANCE + field] *= growth
            record[NEW_VARIANCE + field] *= growth

    def restart_at(
        self, group: Py_ssize_t, index: Py_ssize_t, is_habit: cython.bint
    ) -> cython.void:
        """Take the present as the reference. A habit is a change to be counted as wander."""
        record = at(self.records.data, (group * self.size + index) * FIELDS)
        if is_habit and record[NEW_HISTORY] > 0:
            self._commit(record)
        for field in range(4):
            record[NEW_VARIANCE + field] = 0.0
        record[RISE] = record[FALL] = record[AGE] = record[LAST] = 0.0

    def restart(self, least: float, is_habit: cython.bint) -> cython.void:
        """Restart every gauge that has this much evidence."""
        for group in range(self.n_groups):
            for index in range(self.size):
                if self.evidence_at(group, index) >= least:
                    self.restart_at(group, index, is_habit)

    def get_state(self) -> list:
        return [table.dump(self.n_groups) for table in (self.sums, self.squares, self.records)]

    def set_state(self, state: Any) -> None:
        """Fill gauges that have their size already."""
        for table, array in zip((self.sums, self.squares, self.records), state, strict=True):
            table.load(array, self.n_groups)
        records = checked_array(state[2], (None, None)).reshape(-1, FIELDS)
        if not (records[:, [AGE, VARIANCE, HISTORY, NEW_VARIANCE, NEW_HISTORY]] >= 0).all():
            raise ValueError("a stored gauge has a negative count or variance")
