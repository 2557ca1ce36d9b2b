"""Quantiles of the scaled error, at a ladder of chances, each steered to its own coverage.

A rung moves up when too few errors fall below it, and down when too many do (Angelopoulos, Candès
and Tibshirani 2023, Conformal PID Control for Time Series Prediction). A second, slower term pays
back what has been missed, so that coverage also holds on average while the errors keep changing.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import log, sqrt

from driftcl.adaptive._aged import Aged
from driftcl.core._checks import check_range
from driftcl.core._vectors import Table

if not cython.compiled:
    N_RUNGS = 13

_TAILS = np.array([0.001, 0.005, 0.025, 0.05, 0.1, 0.25])
CHANCES = np.concatenate([_TAILS, [0.5], 1 - _TAILS[::-1]])
# The rungs start at the quantiles of Student's t with four degrees of freedom. Its mean size is 1.
_ROOTS = np.sqrt(4 * CHANCES * (1 - CHANCES))
FIRST_RUNGS = (
    2 * np.sign(CHANCES - 0.5) * np.sqrt(np.cos(np.arccos(_ROOTS) / 3) / _ROOTS - 1).round(9)
)

_CHANCES = cython.declare(Table, Table(N_RUNGS))
_LOG_ODDS = cython.declare(Table, Table(N_RUNGS))
_GAINS = cython.declare(Table, Table(N_RUNGS))  # larger where a miss is rare
_CHANCES.array[:, 0], _LOG_ODDS.array[:, 0] = CHANCES, np.log(CHANCES / (1 - CHANCES))
_GAINS.array[:, 0] = np.minimum(CHANCES, 1 - CHANCES) ** -0.5

RATE = cython.declare(cython.double, 0.003)
FIRST_RATE = cython.declare(cython.double, 0.3)  # over the number of rows
REPAYMENT = cython.declare(cython.double, 2000.0)  # rows
LARGEST_DEBT = cython.declare(cython.double, 0.7)  # as a share of a rung's tail
# A late forecast is only made again roughly as it was issued, so the tails aim this much lower.
CAUTION = cython.declare(cython.double, 0.08)
BATCH = cython.declare(cython.double, 16.0)  # rows between moves
FARTHEST = cython.declare(cython.double, 1e6)
# The rungs that bound the 90% interval.
LOW = cython.declare(Py_ssize_t, 3)
HIGH = cython.declare(Py_ssize_t, 9)


def between(rungs: p_double, chance: float, rows: float) -> float:
    """The quantile at any chance, from rungs that were learnt on this many rows.

    It is linear in the log-odds, so the tails beyond the ladder are exponential. A tail in which
    few of those rows can have fallen is stretched away from the median.
    """
    odds, log_odds = log(chance / (1.0 - chance)), _LOG_ODDS.data
    upper: Py_ssize_t = 1
    while upper < N_RUNGS - 1 and log_odds[upper] < odds:
        upper += 1
    share = (odds - log_odds[upper - 1]) / (log_odds[upper] - log_odds[upper - 1])
    value, median = (
        rungs[upper - 1] + share * (rungs[upper] - rungs[upper - 1]),
        rungs[N_RUNGS // 2],
    )
    seen = max(rows * min(chance, 1.0 - chance), 1e-12)
    return median + (value - median) * (1.0 + 4.0 / rows) * sqrt(sqrt(1.0 + 0.5 / (seen * seen)))


class Ladder:
    def __init__(self) -> None:
        self._rungs, self._below, self._debts = Aged(1, N_RUNGS), Table(N_RUNGS), Table(N_RUNGS)
        self._rungs.array[0] = FIRST_RUNGS
        self.rows = self._pending = 0.0

    def quantile(self, chance: float) -> float:
        return between(self._rungs.data, chance, self.rows + 1.0)

    def take(self, z: float, epoch: float, lag: float) -> float:
        """Count an error against the rungs as issued. Return 1 if it was outside 90%, or else 0."""
        rungs, below = self._rungs.first_as_of(epoch, 1), self._below.data
        for i in range(N_RUNGS):
            below[i] += 1.0 if z <= rungs[i] else 0.0
        missed = 0.0 if rungs[LOW] <= z <= rungs[HIGH] else 1.0
        self.rows += 1.0
        self._pending += 1.0
        if self._pending >= BATCH:
            self._steer(lag)
        return missed

    def _steer(self, lag: float) -> cython.void:
        rungs, below, debts = self._rungs.data, self._below.data, self._debts.data
        rows, self._pending = self._pending, 0.0
        # Late errors are heard of late, and come in runs. Steering hard by them would overshoot.
        rate = max(RATE / sqrt(1.0 + 0.1 * lag), FIRST_RATE / (self.rows + 20.0))
        for i in range(N_RUNGS):
            chance = _CHANCES.data[i]
            tail = min(chance, 1.0 - chance)
            if lag:
                chance += CAUTION * max(1.0 - 4.0 * tail, 0.0) * (tail if chance > 0.5 else -tail)
            short, most = rows * chance - below[i], LARGEST_DEBT * tail
            below[i], debts[i] = 0.0, min(max(debts[i] + short / REPAYMENT, -most), most)
            step = rate * _GAINS.data[i] * (1.0 + abs(rungs[i])) * (short + rows * debts[i])
            rung = min(max(rungs[i] + step, -FARTHEST), FARTHEST)
            place = i
            while place and rungs[place - 1] > rung:  # sorted, so that quantiles never cross
                rungs[place] = rungs[place - 1]
                place -= 1
            rungs[place] = rung

    def get_state(self) -> list:
        tables = [self._below.dump(N_RUNGS), self._debts.dump(N_RUNGS)]
        return [self._rungs.get_state(1), *tables, self.rows, self._pending]

    def set_state(self, state: Any) -> None:
        rungs, below, debts, rows, pending = state
        self._rungs.set_state(rungs, 1)
        self._below.load(below, N_RUNGS)
        self._debts.load(debts, N_RUNGS)
        self.rows = check_range("the number of stored errors", rows)
        self._pending = check_range("the number of errors in hand", pending, 0, BATCH)
        if not (np.diff(self._rungs.array[0]) >= 0).all():
            raise ValueError("the stored quantiles are out of order")
