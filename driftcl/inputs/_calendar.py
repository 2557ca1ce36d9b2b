"""A date as five categories and a flag for a missing one, whose levels are numbered in one run."""

# Spelt out, because the `calendar` module's names follow the locale.
_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_HOURS = [f"{hour:02}" for hour in range(24)]

# Each level's part of the calendar, and its text. Saved states hold positions in this list.
LEVELS = [
    *[("hour", hour) for hour in _HOURS],
    *[("weekday", day) for day in _WEEKDAYS],
    *[("month", month) for month in _MONTHS],
    *[("week_hour", f"{day} {hour}") for day in _WEEKDAYS for hour in _HOURS],
    *[("day", f"{day:02}") for day in range(1, 32)],
    ("missing", "True"),
]
FIRST_LEVEL = {part: level for level, (part, _) in reversed(list(enumerate(LEVELS)))}
