"""What the errors and the targets of a task, or of the stream, have been of late."""

from __future__ import annotations

import cython
from cython import p_double

if not cython.compiled:
    # A history's fields. The mean size of the errors, at three memories; the last error and target;
    ROWS, LASTING, RECENT, QUICK, LAST_ERROR, LAST_TARGET = range(6)
    # the targets' mean and mean deviation; and the logarithm of the factor that steers coverage.
    LEVEL, DEVIATION, STRETCH, N_FIELDS = range(6, 10)

LASTING_SHARE = cython.declare(cython.double, 0.0005)
RECENT_SHARE = cython.declare(cython.double, 0.05)
QUICK_SHARE = cython.declare(cython.double, 0.3)
# The lasting size is dragged along once the recent one is this many times larger or smaller.
LEASH = cython.declare(cython.double, 6.0)
FREAK = cython.declare(cython.double, 100.0)  # an error counts as at most this many recent ones


def note_error(history: p_double, error: float, target: float) -> cython.void:
    rows, lasting, recent = history[ROWS] + 1.0, history[LASTING], history[RECENT]
    size, share = abs(error), max(2.0 / (rows + 1.0), LASTING_SHARE)
    most = FREAK * max(lasting, recent)
    is_freak: cython.bint = size > most > 0 and rows > 4
    if is_freak:
        size = most
    recent += max(share, RECENT_SHARE) * (size - recent)
    lasting += share * (size - lasting)
    history[ROWS], history[RECENT] = rows, recent
    history[LASTING] = min(max(lasting, recent * (1.0 / LEASH)), recent * LEASH)
    history[QUICK] += max(share, QUICK_SHARE) * (size - history[QUICK])
    history[LAST_ERROR], history[LAST_TARGET] = error, target
    if not is_freak:
        history[LEVEL] += share * (target - history[LEVEL])
        history[DEVIATION] += share * (abs(target - history[LEVEL]) - history[DEVIATION])
