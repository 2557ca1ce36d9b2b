"""Sample weights, of which only the ratios matter."""

from __future__ import annotations

from typing import Any

import cython

from driftcl.core._checks import check_positive

RANGE = cython.declare(cython.double, 1e6)  # a row weighs at most this many units, or this few
WINDOW = cython.declare(cython.double, 2000.0)  # long enough to hold several rare, heavy rows
HEAVIEST = cython.declare(cython.double, 100.0)  # so that one freak weight does not stall the rest


class Weighting:
    """`unit` is the first rows' median weight."""

    def __init__(self) -> None:
        self.unit = self._mean = self.unevenness = 1.0
        self._rows = 0.0

    def scaled(self, weight: float) -> float:
        """The weight on one scale for all time, as the centre needs it."""
        return min(max(weight / self.unit, 1.0 / RANGE), RANGE)

    def relative(self, scaled: float) -> float:
        """Take in a scaled weight, and return how many rows of evidence it is worth.

        Uneven weights hold less evidence than they sum to (Kish's effective sample size). Taken at
        face value, a run of light rows would swing every quick forecast just before each heavy one.
        """
        self._rows += 1.0
        if scaled == self._mean and self.unevenness == 1:
            return 1.0
        self._mean += (scaled - self._mean) / self._rows
        ratio = scaled / self._mean
        square = min(ratio, HEAVIEST) * min(ratio, HEAVIEST)
        self.unevenness += (square - self.unevenness) / min(self._rows, WINDOW)
        return ratio / max(self.unevenness, 1.0)

    def get_state(self) -> list:
        return [self.unit, float(self._mean), self._rows, float(self.unevenness)]

    def set_state(self, state: Any) -> None:
        unit, self._mean, self._rows, self.unevenness = state
        self.unit = check_positive("the unit of weight", unit)
