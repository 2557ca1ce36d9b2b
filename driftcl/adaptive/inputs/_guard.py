"""Tell a freak target, which must do no harm, from a large one that keeps coming, which is real."""

from __future__ import annotations

from typing import Any

import cython

# An error is suspect if it is this many times the largest of late. Where that is itself many times
# the typical error the tail is heavy, and the same multiple applies, up to a limit.
REACH = 6.0
LONGEST_REACH = cython.declare(cython.double, 100.0)
TYPICAL_WINDOW = cython.declare(cython.double, 1000.0)  # long, so that rare large errors stand out
YOUNG = cython.declare(cython.double, 8.0)  # rows before which nothing is known of the errors
ALIKE = 100.0  # suspects within this factor of each other are of one kind
# Nothing that real streams measure is this many times the limit, unless the level itself has moved.
ABSURD = 1e5
# rows over which the largest error fades at first
FIRST_MEMORY = cython.declare(cython.double, 30.0)
# of the forecast: smaller errors say nothing of the noise
ROUNDING = cython.declare(cython.double, 1e-9)
LEAST_CREDENCE = 1e-120  # weights are divided by


class Guard:
    """Two suspects hardly count. The third of their kind is believed, and makes up for them."""

    def __init__(self) -> None:
        self.arrears = 0.0  # after `credence`: what is owed to the mean for earlier suspects
        self._rows = self._largest = self._typical = 0.0
        self._suspects = []  # type: list[list[float]]

    def prime(self, largest: float) -> cython.void:
        """Start from a known size of error."""
        self._rows, self._largest, self._typical = YOUNG, largest, largest

    def credence(self, target: float, forecast: float) -> float:
        """Take in a row, and return the share of its weight that it should get."""
        error, limit = target - forecast, REACH * self._largest
        if abs(error) > limit and self._largest > REACH * self._typical:
            limit = self._largest * min(self._largest / (self._typical + 1e-300), LONGEST_REACH)
        self._rows += 1.0
        self.arrears = 0.0
        # A forecast that has been exact so far gives no scale to judge by.
        if abs(error) > limit > ROUNDING * abs(forecast) and self._rows > YOUNG:
            credence = self._doubt(error, limit)
            if credence < 1:
                return credence
        # The largest fades with the stream's length, so that a rare event is known when it recurs.
        fading = 1.0 - 1.0 / (self._rows + FIRST_MEMORY)
        self._largest = max(abs(error), self._largest * fading)
        self._typical += (abs(error) - self._typical) / min(self._rows, TYPICAL_WINDOW)
        return 1.0

    def _doubt(self, error: float, limit: float) -> float:
        is_absurd = abs(error) > ABSURD * limit
        alike = []
        for earlier, row in self._suspects:
            is_near = abs(earlier) < ALIKE * abs(error) and abs(error) < ALIKE * abs(earlier)
            if is_near and not (is_absurd and self._rows - row > YOUNG):
                alike.append(earlier)
        if len(alike) == 2:
            self.arrears, self._suspects = sum(alike), []
            return 1.0
        self._suspects = [[float(error), self._rows], *self._suspects[:1]]
        return max((limit / error) * (limit / error), LEAST_CREDENCE)

    def get_state(self) -> list:
        suspects = [list(suspect) for suspect in self._suspects]
        return [self._rows, float(self._largest), float(self._typical), suspects]

    def set_state(self, state: Any) -> None:
        self._rows, self._largest, self._typical, suspects = state
        self._suspects = [[float(error), float(row)] for error, row in suspects[:2]]
