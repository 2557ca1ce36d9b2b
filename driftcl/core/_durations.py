"""Lengths of time in seconds, whatever their type and unit."""

from __future__ import annotations

import datetime
import math
import struct
from typing import Any

import numpy as np

DAY = 86_400
DURATIONS = (datetime.timedelta, np.timedelta64)

# NumPy's units as (seconds, per so many ticks). Whole numbers make all units round alike.
UNITS = {
    "Y": (31_556_952, 1),  # the Gregorian mean
    "M": (2_629_746, 1),
    "W": (604_800, 1),
    "D": (DAY, 1),
    "h": (3600, 1),
    "m": (60, 1),
    "s": (1, 1),
    "generic": (1, 1),
    "ms": (1, 10**3),
    "us": (1, 10**6),
    "ns": (1, 10**9),
    "ps": (1, 10**12),
    "fs": (1, 10**15),
    "as": (1, 10**18),
}
NAT = -(2**63)
# The ticks of a NumPy date or duration, in a tuple. Its own `item` is many times slower.
unpack_ticks = struct.Struct("q").unpack


def seconds(duration: Any) -> float:
    """The length of one of `DURATIONS`. NaT gives NaN."""
    if isinstance(duration, datetime.timedelta):
        if type(duration) is datetime.timedelta or not hasattr(duration, "to_timedelta64"):
            return duration.total_seconds()
        duration = duration.to_timedelta64()  # pandas, whose `total_seconds` drops nanoseconds
    (ticks,) = unpack_ticks(duration)
    unit, count = np.datetime_data(duration.dtype)
    numerator, denominator = UNITS[unit]
    return math.nan if ticks == NAT else ticks * count * numerator / denominator
