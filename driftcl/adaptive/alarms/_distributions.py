"""Watch each feature's own distribution: its centre, its spread and its share of gaps."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._standard import StandardRow
from driftcl.adaptive.alarms._gauges import CALM_EVIDENCE, Gauges
from driftcl.adaptive.inputs._design import Design
from driftcl.core._vectors import Indices, Table

if not cython.compiled:
    CENTRE, SPREAD, GAPS = range(3)  # the groups of gauges: of z, |z| and whether it is missing

CALM = cython.declare(cython.double, CALM_EVIDENCE)
SURGE = cython.declare(cython.double, 3.0)


class InputWatch:
    """`evidence` is the most that any gauge had at the end of the last block.

    `surges` has the mean of z² in that block for a feature that stayed far out, as a month does
    while it lasts, and else zero.
    """

    def __init__(self) -> None:
        self.gauges, self.evidence = Gauges(True, 3), 0.0
        self.is_clock, self.surges = Indices(1), Table(1)

    def grow(self, are_clocks: list) -> None:
        """Add features. The calendar is a clock: that December has come is no news."""
        first, size = self.gauges.size, self.gauges.size + len(are_clocks)
        self.gauges.resize(3, size)
        self.surges.reserve(size)
        self.is_clock.reserve(size)
        self.is_clock.array[first:size] = are_clocks

    def take(self, row: StandardRow, design: Design) -> cython.void:
        z, size, gauges = row.values.data, row.size, self.gauges
        sums, squares = gauges.sums.data, gauges.squares.data
        spreads = gauges.sums.row(SPREAD)
        for i in range(size):
            value = z[i]
            sums[i] += value
            spreads[i] += abs(value)
            squares[i] += value * value
        if row.n_gaps:
            gaps, given = gauges.sums.row(GAPS), design.given.data
            for i in range(size):
                gaps[i] += 1.0 - given[i]

    def close(self, row: StandardRow, rows: float) -> cython.void:
        gauges, evidence = self.gauges, 0.0
        squares, gaps = gauges.squares.data, gauges.sums.row(GAPS)
        for i in range(1, gauges.size):
            squares[SPREAD * gauges.size + i] = squares[i]
            self.surges.data[i] = squares[i] / rows if squares[i] > SURGE * rows else 0.0
            tested = 0.0 if self.is_clock.data[i] else rows - gaps[i]
            evidence = max(evidence, gauges.close(CENTRE, i, tested, 0.0, 0.0, 0.0))
            evidence = max(evidence, gauges.close(SPREAD, i, tested, 0.0, 0.0, 0.0))
            if gauges.is_idle(GAPS, i):
                if gaps[i] == 0:
                    continue
                gauges.wake(GAPS, i, row.moments.counts[i] / rows)
            squares[GAPS * gauges.size + i] = gaps[i]
            evidence = max(evidence, gauges.close(GAPS, i, rows, 0.0, 0.0, 0.0))
        gauges.sums.data[0] = gauges.sums.data[gauges.size] = squares[0] = 0.0  # the intercept's
        self.evidence = evidence

    def is_calm(self, position: Py_ssize_t) -> cython.bint:
        gauges = self.gauges
        return (
            max(gauges.evidence_at(CENTRE, position), gauges.evidence_at(SPREAD, position)) < CALM
        )

    def rebase(self, position: Py_ssize_t, factor: float) -> cython.void:
        """Hear that a feature's z has a new centre, and is `factor` times as large."""
        for group in range(GAPS):
            self.gauges.rescale(group, position, factor)
            self.gauges.restart_at(group, position, False)

    def restart(self, is_habit: bool) -> None:
        """Take the present as the reference for all: a change may have parts not yet seen."""
        self.gauges.restart(0.0, is_habit)
        self.evidence = 0.0

    def get_state(self) -> list:
        return [self.gauges.get_state(), self.surges.dump(self.gauges.size), float(self.evidence)]

    def set_state(self, state: Any) -> None:
        gauges, surges, self.evidence = state
        self.surges.load(surges, self.gauges.size)
        self.gauges.set_state(gauges)
