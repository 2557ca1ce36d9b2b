"""Flatten the linear centre in a feature's long tail, as far as the stored rows ask for it.

Trees see all the largest amounts as one value. Where an amount's effect levels off, they cannot
stop the centre's slope from running on. So past a knot, a share of that slope is taken back.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from scipy.special import softmax

from driftcl.adaptive.inputs._design import Design
from driftcl.core._checks import checked_array
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._vectors import add_scaled

TAIL, FEWEST_ROWS = 0.03, 10  # the share of the rows at each end, and their least number
SAMPLE_ROWS = 4096  # that knots are placed by
# A tail is long if it reaches this many times as far as its knot is from the median. A normal one
# reaches about once as far.
LONG = 1.5
PRIOR_VARIANCE, LONGEST_STEP = 0.25, 0.5  # of a share


class Tails:
    """Each slot has a line: the low knot and its share, and then the high ones."""

    def __init__(self) -> None:
        self.lines, self.is_active = Table(1, 4), False

    def taken_back(self, slot: Py_ssize_t, value: float) -> float:
        """The part of a value that the centre should not act on."""
        if slot >= self.lines.capacity or value == 0:  # a zero may be left out of a row
            return 0.0
        line = self.lines.row(slot)
        return line[1] * min(value - line[0], 0.0) + line[3] * max(value - line[2], 0.0)

    def correct(self, design: Design, weights: Table, margins: Table) -> cython.void:
        for i in range(design.size if self.is_active else 0):
            slot = design.slots.data[i]
            excess = self.taken_back(slot, design.values.data[i])
            if excess != 0:
                add_scaled(margins.data, weights.row(slot), -excess, weights.width)

    def place_knots(self, slot: Py_ssize_t, values: Any) -> list:
        """Return (side, rows, their excess) for each long tail. `values` are in random order."""
        sample = values[:SAMPLE_ROWS]
        known = np.sort(sample[sample == sample])
        if len(known) * TAIL < FEWEST_ROWS:
            return []
        middle, found = known[len(known) // 2], []
        for side, inwards in enumerate((known, np.flip(known))):
            end, knot = inwards[0], inwards[int(len(known) * TAIL)]
            rows: Any = ()
            if abs(end - knot) > LONG * abs(knot - middle):
                rows = np.flatnonzero((values > knot if side else values < knot) & (values != 0))
            if len(rows):  # a tail of nothing but zeros has none
                self.lines.reserve(slot + 1)
                self.lines.array[slot, 2 * side] = knot
                found.append((side, rows, values[rows] - knot))
            elif slot < self.lines.capacity:
                self._set_share(slot, side, 0.0)
        return found

    def move(
        self, slot: Py_ssize_t, side: Py_ssize_t, excess: Any, slopes: Any, curvatures: Any
    ) -> None:
        """Take a Newton step, given the log-likelihood's derivatives in each row's value.

        The tail's own level is left to the trees.
        """
        if not (total := curvatures.sum()) > 0:
            return
        centred, share = excess - excess @ curvatures / total, self.lines.array[slot, 2 * side + 1]
        step = -(centred @ slopes + share / PRIOR_VARIANCE)
        step /= centred**2 @ curvatures + 1.0 / PRIOR_VARIANCE
        if np.isfinite(step):
            share += min(max(step, -LONGEST_STEP), LONGEST_STEP)
            self._set_share(slot, side, min(max(share, 0.0), 1.0))

    def _set_share(self, slot: Py_ssize_t, side: Py_ssize_t, share: float) -> None:
        if share != self.lines.array[slot, 2 * side + 1]:
            self.lines.array[slot, 2 * side + 1] = share
            self.is_active = bool(self.lines.array[:, 1::2].any())

    def get_state(self) -> Any:
        used = np.flatnonzero(self.lines.array.any(axis=1))
        return self.lines.dump(used.max(initial=0) + 1)

    def set_state(self, state: Any) -> None:
        self.lines.load(state, len(checked_array(state, (None, 4))))
        self.is_active = bool(state[:, 1::2].any())


def derivatives(slope: Any, margins: Any, targets: Any, is_quantity: bool) -> tuple:
    """The slope and curvature of each row's log-likelihood, in a value with this `slope`."""
    if is_quantity:
        errors = targets - margins[:, 0]
        scaled = slope[0] / np.mean(errors**2)
        return scaled * errors, np.full(len(errors), scaled * slope[0])
    # Scores sum to zero, and the first class has no margin of its own.
    slope, scores = np.r_[-slope.sum(), slope], np.c_[-margins.sum(axis=1), margins]
    chances = softmax(scores, axis=1)
    mean = chances @ slope
    return slope[targets.astype(int)] - mean, np.maximum(chances @ slope**2 - mean**2, 0.0)
