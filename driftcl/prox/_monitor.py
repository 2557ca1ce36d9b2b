"""Running measures of the stream: the usual size of a quantity, and a rise in the loss."""

from __future__ import annotations

import copy
from typing import Any

import cython
from river import base

WINDOW = cython.declare(cython.double, 500.0)
SHARE = cython.declare(cython.double, 1.0 / WINDOW)
LARGEST_RATIO = cython.declare(cython.double, 25.0)
# A cumulative sum tuned for a loss that rises 2.5-fold, if it is a squared Gaussian error.
SLACK = cython.declare(cython.double, 1.55)
ALARM = cython.declare(cython.double, 30.0)
LARGEST_EXCESS = cython.declare(cython.double, 10.0)
SETTLING_ROWS = cython.declare(cython.double, 100.0)


class Level:
    """The recent mean of a quantity that is never negative. One freak value hardly moves it."""

    def __init__(self) -> None:
        self.mean = 0.0
        self.count = 0.0

    def update(self, value: float) -> cython.void:
        if self.mean > 0 and self.count >= 10:
            value = min(value, LARGEST_RATIO * self.mean)
        if self.count < WINDOW:
            self.count += 1.0
            self.mean += (value - self.mean) / self.count
        else:
            self.mean += (value - self.mean) * SHARE

    def get_state(self) -> list:
        return [float(self.mean), self.count]

    def set_state(self, state: Any) -> None:
        self.mean, self.count = state


class ChangeDetector:
    """Says when the loss has risen: by a cumulative sum, or by the user's River detector."""

    def __init__(self, custom: Any) -> None:
        self.usual = Level()
        self.excess = 0.0
        self.custom = None if custom is None else custom.clone()
        self.binary = isinstance(custom, base.BinaryDriftDetector)

    def detects(self, loss: float) -> cython.bint:
        found: cython.bint = False
        if self.custom is not None:
            self.custom.update(bool(loss > self.usual.mean) if self.binary else float(loss))
            found = self.custom.drift_detected
        elif self.usual.count >= SETTLING_ROWS and self.usual.mean > 0:
            ratio = min(loss, LARGEST_EXCESS * self.usual.mean) / self.usual.mean
            self.excess = max(0.0, self.excess + ratio - SLACK)
            found = self.excess > ALARM
        if found:
            self.excess = self.usual.mean = self.usual.count = 0.0
        self.usual.update(loss)
        return found

    def get_state(self) -> list:
        return [self.usual.get_state(), float(self.excess), copy.deepcopy(self.custom)]

    def set_state(self, state: Any) -> None:
        usual, self.excess, custom = state
        if type(custom) is type(self.custom):  # a clone may have been given another
            self.custom = custom
        self.usual.set_state(usual)
