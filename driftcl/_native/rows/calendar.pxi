cdef type DATE = datetime.date
cdef type DATETIME = datetime.datetime
cdef type TIME = datetime.time
cdef Py_ssize_t FIRST_WEEKDAY = _calendar.FIRST_LEVEL["weekday"]
cdef Py_ssize_t FIRST_MONTH = _calendar.FIRST_LEVEL["month"]
cdef Py_ssize_t FIRST_WEEK_HOUR = _calendar.FIRST_LEVEL["week_hour"]
cdef Py_ssize_t FIRST_DAY = _calendar.FIRST_LEVEL["day"]
cdef Py_ssize_t MISSING_DATE = _calendar.FIRST_LEVEL["missing"]

# The calendar repeats every 400 years, weekdays and all.
cdef object MONTHS_IN_CYCLE = 400 * 12
cdef object HOURS_IN_CYCLE = 146_097 * 24
cdef object UNIX_EPOCH = datetime.date(1970, 1, 1).toordinal()


cdef bint read_calendar(value, Py_ssize_t* levels, double* seconds) except -1:
    """Write a date's five positions in `_calendar.LEVELS`, with −1 for one it lacks, and its time.

    That is in seconds since 1970 by its own clock, so that days stay 24 hours long, and NaN for a
    time of day. Return False for NaT.
    """
    day, clock, seconds[0] = value, 0, NAN
    if isinstance(value, DATETIME):
        clock = value.hour
        if clock != clock:  # pandas' NaT is a datetime
            return False
        seconds[0] = (
            3600.0 * datetime_hour(value) + 60.0 * datetime_minute(value) + datetime_second(value)
            + 1e-6 * datetime_microsecond(value)
        )
    elif isinstance(value, TIME):
        day, clock = None, value.hour
    elif isinstance(value, DATE):
        seconds[0] = 0.0
    else:
        ticks = _durations.unpack_ticks(value)[0]
        if ticks == _durations.NAT:
            return False
        day, clock = day_and_hour(ticks, value.dtype)
        seconds[0] = _durations.seconds(value)
    cdef Py_ssize_t hour = clock, ordinal = 0, month = 1, day_of_month = 1
    if day is not None:
        ordinal, month, day_of_month = DATE.toordinal(day), date_month(day), date_day(day)
    if day is value:
        seconds[0] += 86_400.0 * (ordinal - <Py_ssize_t>UNIX_EPOCH)
    if not 0 <= hour < 24:  # a subclass can say so
        raise ValueError(f"{value!r} has no place in the calendar")
    cdef Py_ssize_t weekday = (ordinal + 6) % 7
    levels[0], levels[1], levels[2] = hour, FIRST_WEEKDAY + weekday, FIRST_MONTH + month - 1
    levels[3], levels[4] = FIRST_WEEK_HOUR + 24 * weekday + hour, FIRST_DAY + day_of_month - 1
    if day is None:
        levels[1] = levels[2] = levels[3] = levels[4] = -1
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
