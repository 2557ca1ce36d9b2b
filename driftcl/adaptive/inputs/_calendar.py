"""A moment as four categories. Their levels are numbered in one run, and called cells."""

from __future__ import annotations

import datetime
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t

from driftcl.core._durations import NAT, UNITS, unpack_ticks

MOMENTS = (datetime.date, datetime.time, np.datetime64)

# Spelt out, because the `calendar` module's names follow the locale.
_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_HOURS = [f"{hour:02}" for hour in range(24)]
# Each cell's category and level. Saved states hold positions in this list.
CELLS = [
    *[("hour", hour) for hour in _HOURS],
    *[("weekday", day) for day in _WEEKDAYS],
    *[("month", month) for month in _MONTHS],
    *[("week_hour", f"{day} {hour}") for day in _WEEKDAYS for hour in _HOURS],
]
FIRST_WEEKDAY = cython.declare(Py_ssize_t, 24)
FIRST_MONTH = cython.declare(Py_ssize_t, 24 + 7)
FIRST_WEEK_HOUR = cython.declare(Py_ssize_t, 24 + 7 + 12)

# The calendar repeats every 400 years, weekdays and all.
_MONTHS_IN_CYCLE = 400 * 12
_HOURS_IN_CYCLE = 146_097 * 24
_EPOCH = datetime.date(1970, 1, 1).toordinal()
_day_of = datetime.date.fromordinal
_unit_of = np.datetime_data
DATE = cython.declare(type, datetime.date)
DATETIME = cython.declare(type, datetime.datetime)
TIME = cython.declare(type, datetime.time)


def find_cells(value: Any, cells: cython.pointer[Py_ssize_t]) -> cython.bint:
    """Write the four cells of one of `MOMENTS`, with -1 for one it lacks. False for NaT."""
    day: Any = value
    clock: Any = 0
    if isinstance(value, DATETIME):
        clock = day.hour
        if clock != clock:  # pandas' NaT is a datetime
            return False
    elif isinstance(value, TIME):
        cells[0] = day.hour
        cells[1] = cells[2] = cells[3] = -1
        return True
    elif not isinstance(value, DATE):
        (ticks,) = unpack_ticks(value)
        if ticks == NAT:
            return False
        day, clock = _day_and_hour(ticks, value.dtype)
    hour: Py_ssize_t = clock
    weekday: Py_ssize_t = day.weekday()
    month: Py_ssize_t = day.month
    if not (0 <= hour < 24 and 0 <= weekday < 7 and 1 <= month <= 12):  # a subclass can say so
        raise ValueError(f"{value!r} has no place in the calendar")
    cells[0] = hour
    cells[1] = FIRST_WEEKDAY + weekday
    cells[2] = FIRST_MONTH + month - 1
    cells[3] = FIRST_WEEK_HOUR + 24 * weekday + hour
    return True


def number_in_part(cell: Py_ssize_t) -> int:
    return cell - max(
        [first for first in (0, FIRST_WEEKDAY, FIRST_MONTH, FIRST_WEEK_HOUR) if first <= cell]
    )


def is_week_hour(cell: Py_ssize_t) -> bool:
    return cell >= FIRST_WEEK_HOUR


@cython.cfunc
def _day_and_hour(ticks: Any, dtype: Any) -> tuple:
    """A NumPy date, moved by whole cycles of the calendar into the range of Python's dates."""
    unit, count = _unit_of(dtype)
    if unit in ("Y", "M"):
        months = ticks * count * (12 if unit == "Y" else 1) % _MONTHS_IN_CYCLE
        return datetime.date(1970 + months // 12, 1 + months % 12, 1), 0
    numerator, denominator = UNITS[unit]
    hours: Py_ssize_t = ticks * count * numerator // (denominator * 3600) % _HOURS_IN_CYCLE
    return _day_of(_EPOCH + hours // 24), hours % 24
