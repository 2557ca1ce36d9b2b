# The forest sees these columns, then each naive forecast less the stacked one, and then the row's
# own. With many classes they are of the leading one. Saved states know them by name.
cdef enum HistoryColumn:
    FORECAST_CLASS  # a category
    AGE
    DAY_OF_MONTH
    ENTRIES
    UNIT
    LAST_LEVEL
    STACKED_STEP  # from the last label
    STREAM_LAST  # the stream's last entry and last cycle, over its last four cycles
    STREAM_CYCLE
    FIRST_NAIVE_COLUMN
    N_HISTORY_COLUMNS = FIRST_NAIVE_COLUMN + N_NAIVE

HISTORY_NAMES = [
    "leading class", "age", "day of month", "entries", "unit", "last level", "stacked step",
    "stream last", "stream cycle", *NAIVE_NAMES,
]

cpdef enum:
    N_STACKERS = 4  # for ages up to 1.5, 6 and 24 periods, and beyond

cdef const double MIN_STACKER_ROWS = 32.0
cdef const double MAX_NAIVE_STEP = 20.0  # in units
cdef const double EXPECTED_SHARE = 0.1  # of a forecast of a class, which may else be 0 or 1
cdef const double YOUNG_ENTRIES = 8.0  # a history of so many counts half, since its unit is unsure
cdef const double FORECAST_ROW_WEIGHT = 0.5  # forecasts from one origin share their errors
cdef const double HUBER_THRESHOLD = 1.25  # in standard deviations
cdef const double FIRST_FOREST_WEIGHT = 0.3
cdef const double FOREST_WEIGHT_NOISE = 1e-5  # high, since the forest keeps getting better


@cython.final
cdef class Forecast(Corrections):
    """A `DirectForecaster`'s output. Its `prediction` is `level` + `unit` × (`raw` + the trees).

    For regression the level is the last label, and the unit the series' typical change. For classes
    they are 0 and 1, and the base is the shared prediction. `age` is in periods.
    """

    cdef readonly Table naive, prediction, expected
    cdef readonly TreeRow row
    cdef readonly LeafOutputs trees
    cdef readonly Corrections boosted
    cdef readonly double age, level, unit, stream_unit
    cdef Py_ssize_t age_group, n_entries
    cdef bint is_trained

    def __init__(self, Py_ssize_t n_outputs, DirectForecaster forecaster):
        Corrections.__init__(self, n_outputs, N_NAIVE)
        self.naive, self.prediction = Table(n_outputs, N_NAIVE), Table(n_outputs)
        self.expected = Table(n_outputs + 1)
        if forecaster.forest is not None:
            self.row = TreeRow(N_HISTORY_COLUMNS + forecaster.columns.max_size)
            self.trees, self.boosted = forecaster.forest.new_output(), Corrections(n_outputs, 1)


@cython.final
cdef class DirectForecaster:
    """Forecasts a row from its series' history as of an origin, at any age.

    One of the `stackers` combines the naive forecasts, and in a boosted model a `forest` corrects
    that, as far as `tree_weight` finds it right. All series share them, since each is measured in
    its own unit.
    """

    cdef readonly Seasons seasons
    cdef readonly list stackers
    cdef readonly Forest forest
    cdef readonly KalmanStacker tree_weight
    cdef TreeColumns columns
    cdef Loss _loss
    cdef WeightedTarget _y

    def __init__(self, Loss loss, Forest forest, TreeColumns columns):
        self._loss, self.forest, self.columns = loss, forest, columns
        self.seasons, self._y = Seasons(), WeightedTarget()
        self._y.process_noise_scale = 1.0
        self.stackers = [ForecastStacker(loss) for _ in range(N_STACKERS)]
        self.tree_weight = KalmanStacker(loss, [FIRST_FOREST_WEIGHT], 0.1, FOREST_WEIGHT_NOISE)

    cdef inline PyObject* _stacker(self, Py_ssize_t number) noexcept nogil:
        return list_item(<PyObject*>self.stackers, number)

    cpdef bint predict(
        self,
        LabelHistory history,
        LabelHistory stream,
        double time,
        double origin,
        Output model,
        double scale,
        bint delayed,
        Forecast out,
    ) noexcept nogil:
        """Draw on the labels before `time`, up to `origin`. False if the series has none."""
        cdef HistorySpans spans
        cdef FixedLabel fixed
        period, n_outputs = self.seasons.period, self._loss.n_outputs
        origin = min(origin, nextafter(time, -INFINITY))
        last, last_of_stream = history.find(origin, period), stream.find(origin, period)
        if last == 0:
            return False
        find_spans(history, self.seasons, time, last, &spans)
        expected = out.expected.data + (not self._loss.is_regression)
        self._loss.scores(model.shared, out.expected.data)
        for o in range(n_outputs):
            forecasts = out.naive.row(o)
            naive_forecasts(history, &spans, self.seasons.cycle, o, expected[o], scale, forecasts)
        out.age, out.level, out.unit, out.n_entries = spans.age, 0.0, 1.0, last
        out.age_group = (spans.age > 1.5) + (spans.age > 6.0) + (spans.age > 24.0)
        if self._loss.is_regression:
            pooled = stream.mean(last_entries(last_of_stream, LONG_RUN), CHANGE_SUM)
            pooled = pooled if pooled > 0 else 0.0
            out.level, out.unit = out.naive.data[0], unit_of(history, last, pooled)
            out.stream_unit = sqrt(pooled) or out.unit
            if not (out.unit > 1e-100 and fabs(out.level) < INFINITY):
                return False
        for o in range(n_outputs):
            out.base.data[o] = 0.0 if self._loss.is_regression else model.shared[o]
            self._set_corrections(out, o, expected[o])
        self._stack(out, delayed)
        copy(out.prediction.data, out.raw.data, n_outputs)
        if self.forest is not None:
            out.row.put(DAY_OF_MONTH, day_of_month(time) if self.seasons.has_dates else NAN, False)
            self._set_columns(out, stream, last_of_stream, model.row)
            self.forest.predict(out.row, None, delayed, out.trees)
            for o in range(n_outputs):
                out.boosted.base.data[o] = out.raw.data[o]
                out.boosted.values.row(o)[0] = out.trees.total.data[o]
            self.tree_weight.predict(out.boosted, False)
            copy(out.prediction.data, out.boosted.raw.data, n_outputs)
        value = out.level + out.unit * out.prediction.data[0]
        if self._loss.is_regression:
            fixed = fixed_label(history, &spans, expected[0] / scale, out.unit)
            value += fixed.chance * (fixed.label - value)
        out.prediction.data[0] = value
        return True

    cdef inline void _stack(self, Forecast out, bint delayed) noexcept nogil:
        """A stacker that has had too few rows gives way to one for smaller ages."""
        group = out.age_group
        while group >= 0 and (<ForecastStacker>self._stacker(group)).rows < MIN_STACKER_ROWS:
            group -= 1
        out.is_trained, group = group >= 0, group if group >= 0 else out.age_group
        (<ForecastStacker>self._stacker(group)).stacker.predict(out, delayed)

    cdef void _set_corrections(
        self, Forecast out, Py_ssize_t output, double expected
    ) noexcept nogil:
        """Put each naive forecast on the scale of the raw prediction, in place.

        For the stacker, a season that a series has not yet seen is like the next shorter one.
        """
        steps, corrections = out.naive.row(output), out.values.row(output)
        for k in range(<Py_ssize_t>N_NAIVE):
            if steps[k] != steps[k]:
                season = (k - FIRST_SEASONAL) // PER_SEASON
                if k < FIRST_SEASONAL or not self.seasons.lengths[season]:
                    corrections[k] = 0.0
                elif season and self.seasons.refines(season):
                    corrections[k] = corrections[k - PER_SEASON]
                else:
                    corrections[k] = corrections[<int>LAST_CYCLE]
                continue
            if self._loss.is_regression:
                steps[k] = (steps[k] - out.level) / out.unit
            else:
                p = EXPECTED_SHARE * expected + (1.0 - EXPECTED_SHARE) * clip(steps[k], 0.0, 1.0)
                steps[k] = 0.5 * log(p * (1.0 - expected) / ((1.0 - p) * expected))
            corrections[k] = clip(steps[k], -MAX_NAIVE_STEP, MAX_NAIVE_STEP)

    cdef void _set_columns(
        self, Forecast out, LabelHistory stream, Py_ssize_t last, TreeRow features
    ) noexcept nogil:
        """Trees cannot subtract, so each naive forecast is given as a step from the stacked one."""
        raw, cycle = out.raw.data, self.seasons.cycle
        leader = argmax(raw, self._loss.n_outputs)
        step = raw[leader] - out.base.data[leader]
        out.row.put(FORECAST_CLASS, leader, True)
        out.row.put(AGE, out.age, False)
        out.row.put(ENTRIES, min(out.n_entries, 4 * cycle), False)
        out.row.put(UNIT, out.unit, False)
        out.row.put(LAST_LEVEL, out.level / out.unit + raw[leader], False)
        out.row.put(STACKED_STEP, step, False)
        usual = stream.last_labels(last, 4 * cycle, leader) or NAN
        out.row.put(STREAM_LAST, stream.last_labels(last, 1, leader) / usual, False)
        out.row.put(STREAM_CYCLE, stream.last_labels(last, cycle, leader) / usual, False)
        for k in range(<Py_ssize_t>N_NAIVE):
            out.row.put(FIRST_NAIVE_COLUMN + k, out.naive.row(leader)[k] - step, False)
        size = self.columns.size * sizeof(features.cells[0])
        memcpy(out.row.cells + <int>N_HISTORY_COLUMNS, features.cells, size)

    cdef int snapshot(self, double epoch) except -1:
        for stacker in self.stackers:
            (<ForecastStacker>stacker).stacker.weights.snapshot(epoch, 1)
        return 0 if self.forest is None else self.forest.snapshot(epoch)

    cdef int update(self, Forecast issued, WeightedTarget y, double weight) except -1:
        """Learn from a forecast, with this sample weight. Its leaves are overwritten."""
        cdef ForecastStacker stacker = <ForecastStacker>self._stacker(issued.age_group)
        cdef WeightedTarget own = self._y
        share = issued.n_entries / (issued.n_entries + YOUNG_ENTRIES)
        own.value, own.absolute_weight = (y.value - issued.level) / issued.unit, share * weight
        own.weight = FORECAST_ROW_WEIGHT * share * y.unfiltered_weight
        stacker.measure(issued, own)
        if self.forest is None:
            stacker.update(issued, own)
            return 0
        self.tree_weight.update(issued.boosted, own, 0.0)
        if self._loss.is_regression:  # Huber's weights, whose bias the forest makes up for
            error = fabs(own.value - issued.raw.data[0]) / sqrt(own.variance)
            own.weight /= max(1.0, error / HUBER_THRESHOLD)
        stacker.update(issued, own)
        return self.forest.update(issued.row, None, issued.trees, issued.raw, own)


cdef inline double day_of_month(double seconds) noexcept nogil:
    """From 0, in years that start on 1 March, whose months have 153 days to each five."""
    day = floor(seconds / DAY) + 719_468.0  # since 1 March of the year 0
    day -= 146_097.0 * floor(day / 146_097.0)
    day -= 36_524.0 * min(floor(day / 36_524.0), 3.0)
    day = fmod(day, 1461.0)
    day -= 365.0 * min(floor(day / 365.0), 3.0)
    return day - floor((153.0 * floor((5.0 * day + 2.0) / 153.0) + 2.0) / 5.0)


cdef double unit_of(LabelHistory history, Py_ssize_t last, double pooled) noexcept nogil:
    """The root mean square change of a series. A short or constant one leans on the stream's."""
    span, newness = last_entries(last, LONG_RUN), 1.0 / (1.0 + last)
    own, level = history.mean(span, CHANGE_SUM), history.label(span, 0)
    young = newness * newness * newness
    return sqrt((own + young * pooled if own > 0 else pooled) + young * level * level)
