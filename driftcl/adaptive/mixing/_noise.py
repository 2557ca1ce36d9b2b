"""The variance against which the mixers judge a quantity's errors."""

from __future__ import annotations

import statistics
from typing import Any

import cython

if not cython.compiled:
    from driftcl.adaptive.families._family import pace_for

RECENT_WINDOW = cython.declare(cython.double, 25.0)  # short, so that a shock soon fades
LASTING_SHARE = 0.7  # under 1, so that it binds only in a real lull
TYPICAL_WINDOW = cython.declare(cython.double, 2000.0)  # of the mean absolute error
# Enough blocks for a median. The longest holds several targets that come once in a thousand rows.
N_BLOCKS, FIRST_BLOCK, LONGEST_BLOCK = 8, 64.0, 8192.0
LEAST_BLOCKS = 3  # for a median that can outvote one shock
# E[|e|]² / E[e²] is about the share of the rows that hold the error: 0.64 for normal errors, and
# above this for any ordinary heavy tail.
ORDINARY_SHARE = cython.declare(cython.double, 0.1)
LARGEST_ERROR = cython.declare(cython.double, 1e100)  # so that sums of squares stay finite
LEAST_VARIANCE = cython.declare(cython.double, 1e-150)  # it is divided by


class Noise:
    """The recent mean squared error, but never much less than the lasting one.

    Between rare large targets the recent error is tiny, and a forecast that ignores them would look
    best. The lasting error is the median over blocks of rows, which double in length as the stream
    grows: errors that keep coming are in most blocks, and a single shock is in one.
    """

    def __init__(self) -> None:
        self._rows = self._recent = self._lasting = self._block_sum = self._block_rows = 0.0
        self._typical, self._block_size = 0.0, FIRST_BLOCK
        self._suddenness = 0.0  # the squared errors that came out of the blue, less the others
        self._blocks = []  # type: list[float]

    def update(self, error: float, credence: float) -> float:
        """Take in an error that is believed this far, and return the variance."""
        size = min(abs(error), LARGEST_ERROR)
        square = credence * size * size
        self._rows += 1.0
        self._suddenness += square if square > RECENT_WINDOW * self._recent else -square
        self._recent += (square - self._recent) / min(self._rows, RECENT_WINDOW)
        self._recent = max(self._recent, LEAST_VARIANCE)
        self._typical += (credence * size - self._typical) / min(self._rows, TYPICAL_WINDOW)
        self._block_sum += square
        self._block_rows += 1.0
        if self._block_rows >= self._block_size:
            self._close_block()
        # Nor may a rare large error set its own variance, and so count for little.
        return max(self.pace() * self._recent, LASTING_SHARE * self._lasting)

    def pace(self) -> float:
        """The `Truth.pace`: less than one if under a tenth of the rows hold all the error.

        Errors that come in runs are breaks, not rare targets, and leave it at one.
        """
        square, ordinary = self._typical * self._typical, ORDINARY_SHARE * self._lasting
        return 1.0 if self._suddenness <= 0 or square >= ordinary else pace_for(square / ordinary)

    def _close_block(self) -> cython.void:
        blocks = [*self._blocks, float(self._block_sum / self._block_rows)]
        self._block_sum = self._block_rows = 0.0
        if len(blocks) == N_BLOCKS:
            if self._block_size < LONGEST_BLOCK:
                blocks = [0.5 * (blocks[i] + blocks[i + 1]) for i in range(0, N_BLOCKS, 2)]
                self._block_size *= 2.0
            else:
                del blocks[0]
        self._blocks = blocks
        self._lasting = statistics.median_low(blocks) if len(blocks) >= LEAST_BLOCKS else 0.0

    def get_state(self) -> dict:
        return {
            "errors": [self._rows, float(self._recent), float(self._typical), self._lasting],
            "suddenness": float(self._suddenness),
            "block": [float(self._block_sum), self._block_rows, self._block_size],
            "blocks": [*self._blocks, *[-1.0] * N_BLOCKS][:N_BLOCKS],  # of one size throughout
        }

    def set_state(self, state: Any) -> None:
        self._rows, self._recent, self._typical, self._lasting = state["errors"]
        self._suddenness = state["suddenness"]
        self._block_sum, self._block_rows, self._block_size = state["block"]
        self._blocks = [float(mean) for mean in state["blocks"][: N_BLOCKS - 1] if mean >= 0]
