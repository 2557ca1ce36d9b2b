cdef enum:
    N_QUANTILES = 13
    LOW_QUANTILE = 3  # these two bound the 90% interval
    HIGH_QUANTILE = 9

cdef const double QUANTILE_RATE = 0.003
cdef const double FIRST_QUANTILE_RATE = 0.3  # over the number of rows
cdef const double INTEGRAL_ROWS = 2000.0
cdef const double MAX_INTEGRAL = 0.7  # as a share of a quantile's tail
# A late prediction is only made again roughly as it was issued, so the tails aim this much lower.
cdef const double LATE_MARGIN = 0.08
cdef const double STEADY_RATE = 2.0  # over the number of rows, up to the window
cdef const double STEADY_WINDOW = 6000.0
cdef const double ROWS_PER_STEP = 16.0
cdef const double MAX_QUANTILE = 1e6

cdef double[N_QUANTILES] LEVELS, LOG_ODDS, GAINS  # a gain is larger where a miss is rare
for _i in range(N_QUANTILES):
    LEVELS[_i] = PROBABILITIES[_i]
    LOG_ODDS[_i] = log(LEVELS[_i] / (1.0 - LEVELS[_i]))
    GAINS[_i] = 1.0 / sqrt(min(LEVELS[_i], 1.0 - LEVELS[_i]))


@cython.final
cdef class QuantileTracker:
    """`quantiles` of the scaled error at fixed probabilities, each steered to its own coverage.

    One moves up when too few errors fall below it, and down when too many do. An integral term
    makes up for what has been missed, so that coverage also holds on average while the errors keep
    changing (Angelopoulos, Candès and Tibshirani 2023, Conformal PID Control for Time Series
    Prediction). `below` counts among the `pending` rows since the last step.

    A tracker that `is_steady` only estimates the quantiles. That suits forecasts, where a day's
    shock would steer the intervals of the next weeks.
    """

    cdef readonly DelayedTable quantiles
    cdef readonly Table below, integrals
    cdef public double rows, pending
    cdef readonly bint is_steady

    def __init__(self, bint is_steady=False):
        self.is_steady = is_steady
        self.quantiles = DelayedTable(1, N_QUANTILES)
        self.below, self.integrals = Table(N_QUANTILES), Table(N_QUANTILES)
        self.quantiles.array[0] = FIRST_QUANTILES

    cpdef double quantile(self, double probability) noexcept nogil:
        return interpolate(self.quantiles.data, probability, self.rows + 1.0)

    cpdef bint update(self, double z, bint delayed, double lag) noexcept nogil:
        """Count an error against the quantiles as issued. Return whether it was outside 90%."""
        issued, below = self.quantiles.view(delayed and not self.is_steady), self.below.data
        cdef bint is_miss = not issued[<int>LOW_QUANTILE] <= z <= issued[<int>HIGH_QUANTILE]
        for i in range(<Py_ssize_t>N_QUANTILES):
            below[i] += 1.0 if z <= issued[i] else 0.0
        self.rows += 1.0
        self.pending += 1.0
        if self.pending >= ROWS_PER_STEP:
            self._step(lag)
        return is_miss

    cdef void _step(self, double lag) noexcept nogil:
        quantiles, below, integrals = self.quantiles.data, self.below.data, self.integrals.data
        rows, self.pending = self.pending, 0.0
        # Late errors are heard of late, and come in runs. Steering hard by them would overshoot.
        rate = max(QUANTILE_RATE / sqrt(1.0 + 0.1 * lag), FIRST_QUANTILE_RATE / (self.rows + 20.0))
        integral_share = MAX_INTEGRAL
        if self.is_steady:
            rate = STEADY_RATE / min(self.rows + 200.0, STEADY_WINDOW)
            lag = integral_share = 0.0
        for i in range(<Py_ssize_t>N_QUANTILES):
            level, tail = LEVELS[i], min(LEVELS[i], 1.0 - LEVELS[i])
            if lag:
                level += LATE_MARGIN * max(1.0 - 4.0 * tail, 0.0) * (tail if level > 0.5 else -tail)
            shortfall, below[i], most = rows * level - below[i], 0.0, integral_share * tail
            integrals[i] = clip(integrals[i] + shortfall / INTEGRAL_ROWS, -most, most)
            step = rate * GAINS[i] * (1.0 + fabs(quantiles[i])) * (shortfall + rows * integrals[i])
            moved, place = clip(quantiles[i] + step, -MAX_QUANTILE, MAX_QUANTILE), i
            while place and quantiles[place - 1] > moved:  # sorted, so that quantiles never cross
                quantiles[place], place = quantiles[place - 1], place - 1
            quantiles[place] = moved


cdef double interpolate(const double* quantiles, double probability, double rows) noexcept nogil:
    """The quantile at any probability, from those that were learnt on this many rows.

    It is linear in the log-odds, so the tails beyond them are exponential. A tail in which few of
    those rows can have fallen is stretched away from the median.
    """
    cdef Py_ssize_t upper = 1
    log_odds = log(probability / (1.0 - probability))
    while upper < N_QUANTILES - 1 and LOG_ODDS[upper] < log_odds:
        upper += 1
    share = (log_odds - LOG_ODDS[upper - 1]) / (LOG_ODDS[upper] - LOG_ODDS[upper - 1])
    value = quantiles[upper - 1] + share * (quantiles[upper] - quantiles[upper - 1])
    median = quantiles[N_QUANTILES // 2]
    seen = max(rows * min(probability, 1.0 - probability), 1e-12)
    return median + (value - median) * (1.0 + 4.0 / rows) * sqrt(sqrt(1.0 + 0.5 / (seen * seen)))
