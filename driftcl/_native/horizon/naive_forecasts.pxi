# Simple forecasts of a row from the history of its series, for a model to combine. An "expected"
# value is the shared prediction, which knows the row's features and not its series. So the
# forecasts "by difference" and "by ratio" correct a row's expected value as past ones needed.

cdef enum:
    N_WINDOWS = 5  # the last entry, the last three, one cycle, four cycles, and a long run
    N_SEASONS = 3
    N_CYCLES = 4  # of each season, that are looked back on
    PER_SEASON = 10
    LAST_CYCLE = 2
    EXPECTED = 3 * N_WINDOWS
    TREND_LINE
    FIRST_SEASONAL
    N_NAIVE = FIRST_SEASONAL + N_SEASONS * PER_SEASON


# The `lag` is the label at the row's own point of the last cycle, and the `mean` that of the last
# few. Those "from" the last label or the last cycle's level move with it since then. The `step` is
# the last label plus the usual seasonal change from there, without the trend.
cdef struct SeasonalForecasts:
    double lag, mean, lag_from_last, mean_from_last, lag_from_level, mean_from_level
    double mean_by_difference, lag_by_ratio, mean_by_ratio, step


NAIVE_NAMES = [
    *[
        f"{window}{form}"
        for form in ("", " by difference", " by ratio")
        for window in ("last", "last 3", "last cycle", "last 4 cycles", "long run")
    ],
    "expected",
    "trend",
    *[
        f"{season} {form.replace('_', ' ')}"
        for season in ("day", "week", "year")
        for form in <dict>SeasonalForecasts(0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
    ],
]

cdef const double DAY = 86_400.0
cdef const Py_ssize_t LONG_RUN = 1024
cdef const Py_ssize_t PLAIN_CYCLE = 13  # entries, where no season has between 4 and 48
cdef const double RATIO_OFFSET = 0.05  # of the usual expected value, so that zeros can be divided
cdef const double MAX_RATIO = 8.0
cdef const double MAX_SLOPE = 2.0  # times the series' usual one, so that no surprise is scaled up
cdef const double FIXED_LABEL_ODDS = 300.0  # against, before the lags are seen
cdef const double FIRST_SEARCH = 12.0
cdef const double MAX_SEARCH_GAP = 1024.0

cpdef enum:
    GAP_BINS = 128  # from a microsecond


@cython.final
cdef class Seasons:
    """The `period` between a series' times, and the seasons that are at least two periods long.

    A season that is too short has a length of zero. Its lag is the mean over its `width`. Dates
    have days, weeks and years. Times that are plain numbers have seasons of so many `steps`,
    which are looked for again at the `next_search`, as the stream's `n_times` grows.
    """

    cdef readonly RunningMedian gaps
    cdef readonly double period
    cdef readonly Py_ssize_t cycle
    cdef public bint has_dates
    cdef readonly Table steps
    cdef public double n_times, next_search
    cdef double[N_SEASONS] lengths, widths

    def __init__(self):
        self.gaps, self.has_dates = RunningMedian(GAP_BINS, 1e-6), True
        self.steps, self.next_search = Table(N_SEASONS), FIRST_SEARCH
        self.steps.flat[:] = USUAL_SEASONS
        self.refresh()

    cpdef void update(self, double gap) noexcept nogil:
        self.gaps.add(gap)
        self.refresh()

    cdef int count_time(self, LabelHistory stream, double time) except -1:
        """Hear that the stream has a new time."""
        self.n_times += 1.0
        if not self.has_dates and self.n_times >= self.next_search:
            self.next_search = self.n_times + min(self.n_times / 8.0, MAX_SEARCH_GAP)
            times, labels = stream.recent_labels()
            is_past = times <= time  # a later time may be a mistake
            if is_past.any():
                self.steps.flat[:] = find_seasons(times[is_past], labels[is_past], self.period)
                self.refresh()
        return 0

    cdef inline bint refines(self, Py_ssize_t season) noexcept nogil:
        """Whether the next shorter season is in use, with lags as wide as this one's."""
        return self.lengths[season - 1] > 0 and self.widths[season - 1] == self.widths[season]

    cpdef void refresh(self) noexcept nogil:
        period = self.period = self.gaps.median(0) or 1.0
        # A year is 52 weeks where weekdays matter.
        self.lengths[:] = [DAY, 7.0 * DAY, 365.25 * DAY if period > 20.0 * DAY else 364.0 * DAY]
        self.widths[:] = [max(period, DAY / 48.0), max(period, DAY / 48.0), max(period, DAY)]
        if not self.has_dates:
            for s in range(<Py_ssize_t>N_SEASONS):
                self.lengths[s], self.widths[s] = self.steps.data[s] * period, period
        self.cycle = PLAIN_CYCLE
        for s in range(N_SEASONS - 1, -1, -1):
            steps = self.lengths[s] / period
            self.lengths[s] *= steps > 1.9
            self.cycle = <Py_ssize_t>(steps + 0.5) if 3.5 < steps < 48.5 else self.cycle


# Where a row's forecasts lie in its history. Take a weekly season, a row on Thursday and a last
# entry on Monday. The `lags` are the last four Thursdays, and the `origins` the entries that stood
# as far before those as the last one does before the row. The `ends` are the last five Mondays.
# Each Thursday lies between two of them, 3/7 of the way, which is the phase.
cdef struct HistorySpans:
    Span[N_WINDOWS] windows
    Span[N_SEASONS][N_CYCLES] lags
    Py_ssize_t[N_SEASONS][N_CYCLES] origins
    Py_ssize_t[N_SEASONS][N_CYCLES + 1] ends
    double[N_SEASONS] phases
    double age  # of the last entry, in periods


cdef void find_spans(
    LabelHistory history, Seasons seasons, double time, Py_ssize_t last, HistorySpans* spans
) noexcept nogil:
    """For a row at this time, which may draw on the entries up to `last`."""
    cdef Py_ssize_t[N_WINDOWS] sizes = [1, 3, seasons.cycle, 4 * seasons.cycle, LONG_RUN]
    cdef Py_ssize_t found = history.size // 3
    period, origin = seasons.period, history.time(last)
    memset(spans, 0, sizeof(HistorySpans))
    spans.age, nearby = min((time - origin) / period, MAX_ERROR), origin + 0.5 * period
    for k in range(<Py_ssize_t>N_WINDOWS):
        spans.windows[k] = last_entries(last, sizes[k])
    for s in range(<Py_ssize_t>N_SEASONS):
        length = seasons.lengths[s]
        nearest = max(ceil((time - nearby) / length), 1.0) if length else 0.0
        for k in range(<Py_ssize_t>N_CYCLES if length else 0):
            lag = (nearest + k) * length
            if time - lag + period <= history.time(1):
                break
            span = history.around(time - lag, seasons.widths[s], period, &found)
            spans.lags[s][k] = Span(min(span.start, last), min(span.end, last))
            spans.origins[s][k] = min(history.find_from(nearby - lag, period, &found), last)
            end = history.find_from(nearby - (k + 1) * length, period, &found)
            spans.ends[s][k + 1] = min(end, last)
            spans.ends[s][0] = last
            spans.phases[s] = min((time - origin) / length - nearest + 1.0, 1.0)


cdef struct Scaling:
    double offset, max_slope


cdef void naive_forecasts(
    LabelHistory history,
    HistorySpans* spans,
    Py_ssize_t cycle,
    Py_ssize_t output,
    double expected,
    double scale,
    double* forecasts,
) noexcept nogil:
    """Write the forecasts of one output, in the order of `NAIVE_NAMES`. Some may be NaN.

    The history's expected values are in units of `scale`.
    """
    cdef Scaling scaling, of_levels
    usual = fabs(scale * history.expected(spans.windows[N_WINDOWS - 1], output))
    size = fabs(history.label(spans.windows[N_WINDOWS - 1], output))
    scaling = Scaling(RATIO_OFFSET * usual, MAX_SLOPE * size / usual if usual else INFINITY)
    of_levels = Scaling(scaling.offset, INFINITY)
    for k in range(<Py_ssize_t>N_WINDOWS):
        label = forecasts[k] = history.label(spans.windows[k], output)
        past = scale * history.expected(spans.windows[k], output)
        forecasts[N_WINDOWS + k] = label + expected - past
        forecasts[2 * N_WINDOWS + k] = by_ratio(label, expected, past, scaling)
    last, level, end = forecasts[0], forecasts[<int>LAST_CYCLE], spans.windows[0].end
    earlier = history.last_labels(max(end - cycle, 0), 1, output)
    forecasts[<int>EXPECTED] = expected
    forecasts[<int>TREND_LINE] = last + (last - earlier) * min(spans.age / cycle, 1.0)

    for s in range(<Py_ssize_t>N_SEASONS):
        own = <SeasonalForecasts*>(forecasts + FIRST_SEASONAL + s * PER_SEASON)
        fill(<double*>own, NAN, PER_SEASON)
        n = labels = pasts = n_steps = from_last = from_level = steps = 0.0
        for k in range(<Py_ssize_t>N_CYCLES):
            label, origin = history.label(spans.lags[s][k], output), spans.origins[s][k]
            if label != label:
                continue
            past = scale * history.expected(spans.lags[s][k], output)
            n, labels, pasts = n + 1.0, labels + label, pasts + past
            if n == 1:
                own.lag, own.lag_by_ratio = label, by_ratio(label, expected, past, scaling)
            if origin == 0:
                continue
            before = history.last_labels(spans.ends[s][k + 1], 1, output)
            after = history.last_labels(spans.ends[s][k], 1, output)
            past_level = history.last_labels(origin, cycle, output)
            n_steps, from_level = n_steps + 1.0, from_level + label - past_level
            from_last += label - history.last_labels(origin, 1, output)
            steps += label - before - spans.phases[s] * (after - before)
            if n_steps == 1:
                own.lag_from_last = last + from_last
                own.lag_from_level = by_ratio(label, level, past_level, of_levels)
        if n:
            own.mean, own.mean_by_difference = labels / n, expected + (labels - pasts) / n
            own.mean_by_ratio = by_ratio(labels / n, expected, pasts / n, scaling)
        if n_steps:
            own.mean_from_last, own.step = last + from_last / n_steps, last + steps / n_steps
            own.mean_from_level = level + from_level / n_steps


cdef inline double by_ratio(
    double label, double expected, double past, Scaling scaling
) noexcept nogil:
    """A past label, scaled by how much more is expected now than was then."""
    now, then = max(expected, 0.0) + scaling.offset, max(past, 0.0) + scaling.offset
    if not then > 0:
        return label
    if now > then and label > scaling.max_slope * then:
        return label + scaling.max_slope * (min(now, MAX_RATIO * then) - then)
    return label * min(now / then, MAX_RATIO)


cdef struct FixedLabel:
    double label, chance


cdef FixedLabel fixed_label(
    LabelHistory history, HistorySpans* spans, double expected, double unit
) noexcept nogil:
    """The label of a point of the season that never varies, such as a day when a shop is shut.

    Equal lags may also be chance. That is judged as for zeros among Poisson counts, whose mean is
    twice the square of their level in units. A row whose features differ from the lags' is exempt.
    """
    for s in range(<Py_ssize_t>N_SEASONS):
        label, past = history.label(spans.lags[s][0], 0), 0.0
        for k in range(<Py_ssize_t>N_CYCLES):
            if not fabs(history.label(spans.lags[s][k], 0) - label) < 1e-6 * unit:
                break
            past += history.expected(spans.lags[s][k], 0) / <int>N_CYCLES
        else:
            gap = (history.label(spans.windows[N_WINDOWS - 2], 0) - label) / unit
            chance = 1.0 / (1.0 + FIXED_LABEL_ODDS * exp(-2.0 * <int>N_CYCLES * gap * gap))
            difference = fabs(expected - past) / max(fabs(expected), fabs(past), 1e-300)
            return FixedLabel(label, chance * clip(3.0 - 8.0 * difference, 0.0, 1.0))
    return FixedLabel(0.0, 0.0)
