cdef type DATE = datetime.date
cdef type DATETIME = datetime.datetime
cdef type TIME = datetime.time
cdef Py_ssize_t FIRST_WEEKDAY = _calendar.FIRST_LEVEL["weekday"]
cdef Py_ssize_t FIRST_MONTH = _calendar.FIRST_LEVEL["month"]
cdef Py_ssize_t FIRST_WEEK_HOUR = _calendar.FIRST_LEVEL["week_hour"]

# The calendar repeats every 400 years, weekdays and all.
cdef object MONTHS_IN_CYCLE = 400 * 12
cdef object HOURS_IN_CYCLE = 146_097 * 24
cdef object UNIX_EPOCH = datetime.date(1970, 1, 1).toordinal()


cdef bint find_calendar_levels(value, Py_ssize_t* levels) except -1:
    """Write a date's four positions in `_calendar.LEVELS`, with −1 for one it lacks.

    Return False for NaT.
    """
    day, clock = value, 0
    if isinstance(value, DATETIME):
        clock = value.hour
        if clock != clock:  # pandas' NaT is a datetime
            return False
    elif isinstance(value, TIME):
        day, clock = None, value.hour
    elif not isinstance(value, DATE):
        ticks = _durations.unpack_ticks(value)[0]
        if ticks == _durations.NAT:
            return False
        day, clock = day_and_hour(ticks, value.dtype)
    cdef Py_ssize_t hour = clock
    cdef Py_ssize_t weekday = 0 if day is None else day.weekday()
    cdef Py_ssize_t month = 1 if day is None else day.month
    if not (0 <= hour < 24 and 0 <= weekday < 7 and 1 <= month <= 12):  # a subclass can say so
        raise ValueError(f"{value!r} has no place in the calendar")
    levels[0] = hour
    levels[1] = -1 if day is None else FIRST_WEEKDAY + weekday
    levels[2] = -1 if day is None else FIRST_MONTH + month - 1
    levels[3] = -1 if day is None else FIRST_WEEK_HOUR + 24 * weekday + hour
    return True


cdef tuple day_and_hour(ticks, dtype):
    """A NumPy date, moved by whole cycles of the calendar into the range of Python's dates."""
    unit, count = np.datetime_data(dtype)
    if unit in ("Y", "M"):
        months = ticks * count * (12 if unit == "Y" else 1) % MONTHS_IN_CYCLE
        return DATE(1970 + months // 12, 1 + months % 12, 1), 0
    numerator, denominator = _durations.UNITS[unit]
    cdef Py_ssize_t hours = ticks * count * numerator // (denominator * 3600) % HOURS_IN_CYCLE
    return DATE.fromordinal(UNIX_EPOCH + hours // 24), hours % 24
