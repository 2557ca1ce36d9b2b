"""Make predictions sum to the targets where a few large targets are most of that sum."""

from __future__ import annotations

from typing import Any

import cython

# A debt is paid back over this share of the stream's age: sooner would make the answer swing.
HORIZON = 1.0 / 12.0
FORGIVEN = cython.declare(cython.double, 0.01)  # in each row, while the errors are ordinary


class Balance:
    """`shift` pays back the summed error, and is added to the answer for the present.

    Between insurance claims, say, there is too little to learn from for the mixers to stay
    unbiased, and even a running mean is off by a fifth over the first hundred claims. With ordinary
    errors the shift is zero: what a break or a rough start has cost should not be paid back.
    """

    def __init__(self) -> None:
        self.shift = self._owed = self._rows = 0.0

    def learn(self, error: float, weight: float, pace: float) -> cython.void:
        """Take in the answer's error. `pace` is below one if large errors are rare."""
        self._rows += 1.0
        self._owed = (1.0 - FORGIVEN * (pace == 1)) * self._owed + weight * error
        self.shift = (1.0 - pace) * self._owed / (1.0 + HORIZON * self._rows)

    def get_state(self) -> list:
        return [float(self.shift), float(self._owed), self._rows]

    def set_state(self, state: Any) -> None:
        self.shift, self._owed, self._rows = state
