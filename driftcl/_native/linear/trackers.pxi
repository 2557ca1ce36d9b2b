# A tracker is a rule for one correction to a base prediction, with a memory of its own length.
# adaptive/_params.py lists the trackers, and says what their settings mean.

# Relevant slopes are few and share one step, so their window grows more slowly than the others.
cdef const double RELEVANT_GROWTH = 0.3
cdef const double RELEVANCE_WINDOW = 5000.0  # which slopes vary changes slowly


@cython.final
cdef class TrackerState:
    """What the trackers of a bank have learnt from `rows` rows, of the stream or of one task.

    `slopes` is [feature, output, tracker], for the trackers that have slopes. `levels` is
    [output, 2, tracker]: each one's level, and then its trend or its mean target.
    """

    cdef readonly DelayedTable slopes, levels
    cdef public double rows

    def __init__(self, TrackerBank bank):
        self.slopes, self.levels = DelayedTable(2), DelayedTable(1, 2 * bank.size)
        self.resize(bank, 2)

    cpdef int resize(self, TrackerBank bank, Py_ssize_t n_features) except -1:
        self.slopes.widen(bank.n_outputs * bank.n_sloped)
        self.slopes.reserve(n_features)
        return self.levels.reserve(bank.n_outputs)

    cdef int snapshot(
        self, double epoch, const Py_ssize_t* rows, Py_ssize_t n, Py_ssize_t n_outputs
    ) except -1:
        self.slopes.snapshot_rows(epoch, rows, n)
        return self.levels.snapshot(epoch, n_outputs)

    cdef inline Py_ssize_t n_cells(self, Py_ssize_t n_features) noexcept nogil:
        return self.slopes.n_cells(n_features) + self.levels.n_cells(self.levels.capacity)


@cython.final
cdef class SlopeRelevance:
    """A direction, in `steps`, that moves only those dense slopes which have been seen to vary.

    A feature's `relevance` is the mean of (its slope's correction) × (its centred value) × (the
    base's residual). That is above zero only if its slope really varies.
    """

    cdef readonly Table relevance, steps
    cdef Moments _moments

    def __init__(self, Moments moments):
        self._moments, self.relevance, self.steps = moments, Table(), Table()

    cpdef double set_steps(self, FeatureVector x) noexcept nogil:
        """Let the relevances decay, set the direction for this row, and return its leverage."""
        cdef double leverage = 0.0
        share_steps(
            self.relevance.data, x.values.data, self._moments.means, self._moments.variances,
            x.n_dense, self.steps.data, &leverage,
        )
        return leverage

    cdef inline void update(
        self,
        FeatureVector x,
        const double* slopes,
        Py_ssize_t width,
        const Py_ssize_t* rows,
        double residual,
    ) noexcept nogil:
        """Count one output's residual. Entry i's correction is `slopes[rows[i] * width]`."""
        relevance, u, means = self.relevance.data, x.values.data, self._moments.means
        for i in range(1, x.n_dense):
            relevance[i] += slopes[rows[i] * width] * residual * (u[i] - means[i])


cdef simd_void share_steps(
    restrict_double relevance,
    restrict_double u,
    restrict_double means,
    restrict_double variances,
    Py_ssize_t n,
    restrict_double steps,
    restrict_double leverage,
) noexcept nogil:
    """Share one standardised step among the features whose relevance is above zero."""
    total = shift = product = 0.0
    for i in range(1, n):
        relevance[i] *= 1.0 - 1.0 / RELEVANCE_WINDOW
        total += max(relevance[i], 0.0)
    share = 1.0 / total if total > 1e-250 else 0.0
    for i in range(1, n):
        offset = u[i] - means[i]
        steps[i] = max(relevance[i], 0.0) * share * offset / variances[i]
        shift += steps[i] * means[i]
        product += steps[i] * offset
    steps[0], leverage[0] = -shift, product


# A tracker's settings. A rate is one over a window, and zero for a part that it does not have.
cdef struct Tracker:
    double level_window, slope_window, relevant_window, growth, growth_rows
    double level_rate, slope_rate, relevant_rate, trend_rate
    double replaces_base


@cython.final
cdef class TrackerBank:
    """Runs trackers side by side, with one pass over the row for all of their slopes.

    Those with slopes are least mean squares along the preconditioned row. They come first, and the
    very first shows which slopes are relevant. The others average the target or the residual. The
    bank holds the rules, so it serves any number of tasks. `rows` gives the row of a state's slopes
    for each entry of the vector.
    """

    cdef readonly list names
    cdef readonly Py_ssize_t size, n_sloped, n_outputs
    cdef readonly SlopeRelevance relevance
    cdef Loss _loss
    cdef Buffer _settings
    cdef Tracker* _trackers
    cdef Py_ssize_t _first_relevant
    cdef bint _grows
    cdef Table _residuals, _slope_steps, _relevant_steps, _step_sizes

    def __init__(self, Loss loss, dict trackers, Moments moments):
        self._loss, self.names, self.size = loss, list(trackers), len(trackers)
        self._settings = Buffer(self.size, sizeof(Tracker), np.uint8)
        self._trackers = <Tracker*>self._settings.cells
        self._first_relevant = self.size
        for k, given in enumerate(trackers.values()):
            self._trackers[<Py_ssize_t>k] = Tracker(
                given.level, given.slopes, given.relevant, given.growth, given.growth_rows,
                1 / given.level, 1 / given.slopes, 1 / given.relevant, 1 / given.trend,
                given.replaces_base,
            )
        for j in range(self.size):
            if self._trackers[j].slope_rate and j > self.n_sloped:
                raise ValueError("the trackers with slopes must come first")
            self.n_sloped += self._trackers[j].slope_rate > 0
            self._grows |= self._trackers[j].growth > 0
            if self._trackers[j].relevant_rate:
                self._first_relevant = min(self._first_relevant, j)
        self.relevance, self._step_sizes = SlopeRelevance(moments), Table(self.n_sloped)
        self._slope_steps, self._relevant_steps = Table(1, self.n_sloped), Table(1, self.n_sloped)
        self._residuals = Table()
        self.resize(1)

    cpdef int resize(self, Py_ssize_t n_dense) except -1:
        self.n_outputs = self._loss.n_outputs
        self.relevance.relevance.reserve(n_dense)
        self.relevance.steps.reserve(n_dense)
        self._slope_steps.reserve(self.n_outputs)
        self._relevant_steps.reserve(self.n_outputs)
        return self._residuals.reserve(self.n_outputs)

    cpdef void start(self, TrackerState state, double level) noexcept nogil:
        """Before the first row of a regression, hear roughly how large the target is."""
        for k in range(self.size):
            if self._trackers[k].replaces_base:
                state.levels.data[k] = level
                state.levels.data[self.size + k] = 0.0 if k < self.n_sloped else level

    cpdef void predict(
        self, TrackerState state, FeatureVector x, Indices rows, bint delayed, Corrections out
    ) noexcept nogil:
        """Given the base, fill in the first `size` corrections."""
        slopes, width, n_sloped = state.slopes.view(delayed), state.slopes.width, self.n_sloped
        for o in range(self.n_outputs):
            corrections, base = out.values.row(o), out.base.data[o]
            levels = state.levels.view(delayed) + 2 * self.size * o
            sum_rows(
                corrections, n_sloped, slopes + o * n_sloped, width, rows.data, x.values.data, x.size
            )
            for k in range(n_sloped):
                corrections[k] += levels[k] - self._trackers[k].replaces_base * base
            for k in range(n_sloped, self.size):
                corrections[k] = levels[k] - self._trackers[k].replaces_base * base

    cpdef void update(
        self,
        TrackerState state,
        FeatureVector x,
        Indices rows,
        Corrections latest,
        WeightedTarget y,
        UpdateDirection direction,
    ) noexcept nogil:
        """Learn the row for which the latest state gave these corrections."""
        slopes, width, first = state.slopes.data, state.slopes.width, self._first_relevant
        n_columns, relevant_leverage = self.n_outputs * self.n_sloped, 0.0
        self._loss.residuals(latest.base.data, y.value, self._residuals.data)
        if first < self.n_sloped:
            relevant_leverage = self.relevance.set_steps(x)
            for o in range(self.n_outputs):
                residual = y.weight * self._residuals.data[o]
                self.relevance.update(x, slopes + o * self.n_sloped, width, rows.data, residual)
        self._step_levels(state, latest, y, direction, relevant_leverage)
        self._update_averages(state, y)
        steps = self._slope_steps.data
        move_rows(steps, n_columns, slopes, width, rows.data, direction.steps.data, x.size)
        if first < self.n_sloped:
            move_rows(
                self._relevant_steps.data + first, n_columns - first, slopes + first, width,
                rows.data, self.relevance.steps.data, x.n_dense,
            )
        state.rows += 1.0

    cdef inline void _step_levels(
        self,
        TrackerState state,
        Corrections latest,
        WeightedTarget y,
        UpdateDirection direction,
        double relevant_leverage,
    ) noexcept nogil:
        """Move the levels of the trackers with slopes, and set how far their slopes should move."""
        n, sizes, rate = self.n_sloped, self._step_sizes.data, y.weight * direction.rate
        for o in range(self.n_outputs):
            predictions, corrections = self._slope_steps.row(o), latest.values.row(o)
            for k in range(n):
                predictions[k] = latest.base.data[o] + corrections[k]
        self._loss.to_residuals(self._slope_steps, n, y.value, sizes)
        for k in range(n):
            tracker = self._trackers + k
            if self._grows:
                set_rates(tracker, state.rows)
            # An implicit step cannot overshoot. A unit step would move the prediction by `reach`.
            reach = tracker.level_rate + tracker.slope_rate * direction.leverage
            reach += tracker.relevant_rate * relevant_leverage
            sizes[k] = rate / (1.0 + rate * sizes[k] * reach)
        for o in range(self.n_outputs):
            steps, relevant_steps = self._slope_steps.row(o), self._relevant_steps.row(o)
            levels, trends = state.levels.row(o), state.levels.row(o) + self.size
            for k in range(n):
                tracker, step = self._trackers + k, sizes[k] * steps[k]
                steps[k], relevant_steps[k] = tracker.slope_rate * step, tracker.relevant_rate * step
                step *= tracker.level_rate
                trends[k] += tracker.trend_rate * step
                levels[k] += step + trends[k]

    cdef inline void _update_averages(self, TrackerState state, WeightedTarget y) noexcept nogil:
        levels, width, shares = state.levels.data, state.levels.width, self._loss.raw.data
        for k in range(self.n_sloped, self.size):
            rate = self._trackers[k].level_rate
            if not self._trackers[k].replaces_base:
                rate = min(y.weight * rate, 1.0)
                for o in range(self.n_outputs):
                    levels[o * width + k] += rate * (self._residuals.data[o] - levels[o * width + k])
                continue
            if rate * (state.rows + 1.0) < 1.0:
                rate = 1.0 / (state.rows + 1.0)
            rate, means = min(y.weight * rate, 1.0), levels + self.size + k
            if self._loss.is_regression:
                levels[k] = means[0] = means[0] + rate * (y.value - means[0])
                continue
            for o in range(self.n_outputs):
                means[o * width] += rate * ((y.value == o + 1) - means[o * width])
                shares[o] = means[o * width]
            self._loss.link(shares)
            for o in range(self.n_outputs):
                levels[o * width + k] = shares[o]


cdef inline void set_rates(Tracker* tracker, double rows) noexcept nogil:
    """Set the rates of a tracker whose windows grow, for a state that has had this many rows."""
    grown = tracker.growth * min(rows, tracker.growth_rows)
    tracker.level_rate = 1.0 / (tracker.level_window + grown)
    tracker.slope_rate = 1.0 / (tracker.slope_window + grown)
    if tracker.relevant_rate:
        tracker.relevant_rate = 1.0 / (tracker.relevant_window + RELEVANT_GROWTH * grown)
