"""Watch what the rows of each rare class look like.

A rare class leaves little trace in the errors, and the fit moves towards each of its rows. The mean
of z over its own rows shows a change sooner, and nothing takes that change up.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._standard import StandardRow
from driftcl.adaptive.alarms._gauges import Gauges
from driftcl.core._vectors import Indices, Table

RARE = cython.declare(cython.double, 0.02)  # of the rows


class Profiles:
    """`gauges` has a group for each class, and each row of a rare class is a block of its own."""

    def __init__(self) -> None:
        self.gauges, self._counts, self.evidence = Gauges(True), Table(1), 0.0

    def resize(self, n_classes: Py_ssize_t, size: Py_ssize_t) -> None:
        self.gauges.resize(n_classes, size)
        self._counts.reserve(n_classes)

    def take(
        self, row: StandardRow, is_clock: Indices, label: Py_ssize_t, rows: float
    ) -> cython.void:
        self._counts.data[label] += 1.0
        if self._counts.data[label] > RARE * rows:
            return
        gauges, z, self.evidence = self.gauges, row.values.data, 0.0
        sums, squares = gauges.sums.row(label), gauges.squares.row(label)
        for i in range(1, row.size):
            if not is_clock.data[i]:
                sums[i], squares[i] = z[i], z[i] * z[i]
                self.evidence = max(self.evidence, gauges.close(label, i, 1.0, 0.0, 0.0, 0.0))

    def rebase(self, position: Py_ssize_t, factor: float) -> cython.void:
        """Hear that a feature's z has a new centre, and is `factor` times as large."""
        for label in range(self.gauges.n_groups):
            self.gauges.rescale(label, position, factor)
            self.gauges.restart_at(label, position, False)

    def restart(self, is_habit: bool) -> None:
        self.gauges.restart(0.0, is_habit)
        self.evidence = 0.0

    def get_state(self) -> list:
        counts = self._counts.dump(self.gauges.n_groups)
        return [self.gauges.get_state(), counts, float(self.evidence)]

    def set_state(self, state: Any) -> None:
        gauges, counts, self.evidence = state
        self.gauges.set_state(gauges)
        self._counts.load(counts, self.gauges.n_groups)
