# A tracker is a rule for one correction to a base prediction, with a memory of its own length.
# adaptive/_params.py lists the trackers, and says what their settings mean.

# Relevant slopes are few and share one step, so their window grows more slowly than the others.
cdef const double RELEVANT_GROWTH = 0.3
cdef const double RELEVANCE_WINDOW = 5000.0  # which slopes vary changes slowly


@cython.final
cdef class TrackerState:
    """What the trackers of a bank have learnt from `rows` rows, of the stream or of one task.

    `slopes` is [feature, output, tracker], for the trackers that have slopes. `levels` is
    [output, 2, tracker]: each one's level, and then its trend, or its share of a class.
    """

    cdef readonly DelayedTable slopes, levels
    cdef public double rows

    def __init__(self, TrackerBank bank):
        untrack(self)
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


# The rows of a bank's settings. A rate is one over a window, and zero for a part that is absent.
cdef enum:
    LEVEL
    SLOPES
    RELEVANT
    TREND
    GROWTH
    GROWTH_ROWS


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
    cdef Table _windows, _rates, _replaces_base
    cdef Py_ssize_t _first_relevant
    cdef bint _grows
    cdef Table _residuals, _gradients, _hessians, _slope_steps, _relevant_steps

    def __init__(self, Loss loss, dict trackers, Moments moments):
        self._loss, self.names, self.size = loss, list(trackers), len(trackers)
        self._windows, self._rates = Table(GROWTH_ROWS + 1, self.size), Table(TREND + 1, self.size)
        self._replaces_base, self._first_relevant = Table(self.size), self.size
        for k in range(self.size):
            tracker = trackers[self.names[k]]
            self._windows.array[:, k] = tracker[: GROWTH_ROWS + 1]
            self._replaces_base.data[k] = tracker.replaces_base
            if tracker.slopes < INFINITY and k > self.n_sloped:
                raise ValueError("the trackers with slopes must come first")
            self.n_sloped += self._windows.row(SLOPES)[k] < INFINITY
            self._grows |= self._windows.row(GROWTH)[k] > 0
            if self._windows.row(RELEVANT)[k] < INFINITY:
                self._first_relevant = min(self._first_relevant, k)
        self._rates.array[:] = 1.0 / self._windows.array[: TREND + 1]
        self.relevance, self._residuals = SlopeRelevance(moments), Table()
        self._gradients, self._hessians = Table(1, self.n_sloped), Table(self.n_sloped)
        self._slope_steps, self._relevant_steps = Table(1, self.n_sloped), Table(1, self.n_sloped)
        fill(self._hessians.data, 1.0, self.n_sloped)
        self.resize(1)

    cpdef int resize(self, Py_ssize_t n_dense) except -1:
        self.n_outputs = self._loss.n_outputs
        self.relevance.relevance.reserve(n_dense)
        self.relevance.steps.reserve(n_dense)
        self._gradients.reserve(self.n_outputs)
        self._slope_steps.reserve(self.n_outputs)
        self._relevant_steps.reserve(self.n_outputs)
        return self._residuals.reserve(self.n_outputs)

    cpdef void start(self, TrackerState state, double level) noexcept nogil:
        """Before the first row of a regression, hear roughly how large the target is."""
        for k in range(self.size):
            if self._replaces_base.data[k]:
                state.levels.data[k] = level

    cdef void shift_whole_predictions(
        self, TrackerState state, Py_ssize_t output, double step
    ) noexcept:
        for k in range(self.size):
            state.levels.row(output)[k] += self._replaces_base.data[k] * step

    cpdef void predict(
        self, TrackerState state, FeatureVector x, Indices rows, bint delayed, Corrections out
    ) noexcept nogil:
        """Given the base, fill in the first `size` corrections."""
        slopes, width, n = state.slopes.view(delayed), state.slopes.width, self.n_sloped
        levels, replaces_base = state.levels.view(delayed), self._replaces_base.data
        size = self.size
        for o in range(self.n_outputs):
            corrections, base = out.values.row(o), out.base.data[o]
            sum_rows(corrections, n, slopes + o * n, width, rows.data, x.values.data, x.size)
            add_levels(corrections, n, size, levels + 2 * size * o, replaces_base, base)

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
        slopes, width, n = state.slopes.data, state.slopes.width, self.n_sloped
        rate = y.weight * direction.rate
        cdef TrackerStep step = TrackerStep(rate, direction.leverage, 0.0, y.max_step)
        self._loss.residuals(latest.base.data, y.value, self._residuals.data)
        if self._first_relevant < n:
            step.relevant_leverage = self.relevance.set_steps(x)
            for o in range(self.n_outputs):
                residual = y.weight * self._residuals.data[o]
                self.relevance.update(x, slopes + o * n, width, rows.data, residual)
        if self._grows:
            grow_windows(self._windows.data, self.size, n, state.rows, self._rates.data)
        self._step_levels(state, latest, y, &step)
        self._update_averages(state, y)

        steps = direction.steps.data
        move_rows(
            self._slope_steps.data, self.n_outputs * n, slopes, width, rows.data, steps, x.size
        )
        for k in range(self._first_relevant, n):
            for o in range(self.n_outputs):
                size, steps = self._relevant_steps.row(o)[k], self.relevance.steps.data
                move_column(size, slopes + o * n + k, width, rows.data, steps, x.n_dense)
        state.rows += 1.0

    cdef inline void _step_levels(
        self, TrackerState state, Corrections latest, WeightedTarget y, TrackerStep* step
    ) noexcept nogil:
        """Move the levels of the trackers with slopes, and set how far their slopes should move."""
        # For squared error, a tracker's residual is the base's less its own correction.
        offset, gradients = self._residuals.data[0], latest.values.data
        if not self._loss.is_regression:
            offset, gradients = 0.0, self._gradients.data
            self._loss.gradients(latest, self.n_sloped, y.value, gradients, self._hessians.data)
        for o in range(self.n_outputs):
            step_levels(
                step, self._rates.data, self.size, self.n_sloped,
                offset, gradients + o * self.n_sloped, self._hessians.data,
                state.levels.row(o), self._slope_steps.row(o), self._relevant_steps.row(o),
            )

    cdef inline void _update_averages(self, TrackerState state, WeightedTarget y) noexcept nogil:
        levels, rates, of_target = state.levels.data, self._rates.data, self._replaces_base.data
        weight, target, residual = y.weight, y.value, self._residuals.data[0]
        least = 1.0 / (state.rows + 1.0)  # the first targets are a plain mean
        for k in range(self.n_sloped, self.size):
            rate = min(weight * max(rates[k], of_target[k] * least), 1.0)
            if self._loss.is_regression:
                step = rate * ((target if of_target[k] else residual) - levels[k])
                levels[k] += clip(step, -y.max_step, y.max_step)
            else:
                self._update_class_average(state, k, rate, target)

    cdef void _update_class_average(
        self, TrackerState state, Py_ssize_t k, double rate, double label
    ) noexcept nogil:
        levels, width, shares = state.levels.data + k, state.levels.width, self._loss.raw.data
        if not self._replaces_base.data[k]:
            for o in range(self.n_outputs):
                levels[o * width] += rate * (self._residuals.data[o] - levels[o * width])
            return
        means = levels + self.size
        for o in range(self.n_outputs):
            means[o * width] += rate * ((label == o + 1) - means[o * width])
            shares[o] = means[o * width]
        self._loss.link(shares)
        for o in range(self.n_outputs):
            levels[o * width] = shares[o]


cdef struct TrackerStep:
    double rate
    double leverage
    double relevant_leverage
    double most


cdef inline void add_levels(
    restrict_double corrections,
    Py_ssize_t n_sloped,
    Py_ssize_t size,
    restrict_double levels,
    restrict_double replaces_base,
    double base,
) noexcept nogil:
    for k in range(n_sloped):
        corrections[k] += levels[k] - replaces_base[k] * base
    for k in range(n_sloped, size):
        corrections[k] = levels[k] - replaces_base[k] * base


cdef simd_void grow_windows(
    restrict_double windows, Py_ssize_t size, Py_ssize_t n, double rows, restrict_double rates
) noexcept nogil:
    """Set the first n trackers' rates, for a state that has had this many rows."""
    level, slopes, relevant = rates, rates + SLOPES * size, rates + RELEVANT * size
    for k in range(n):
        grown = windows[GROWTH * size + k] * min(rows, windows[GROWTH_ROWS * size + k])
        level[k] = 1.0 / (windows[k] + grown)
        slopes[k] = 1.0 / (windows[SLOPES * size + k] + grown)
        relevant[k] = 1.0 / (windows[RELEVANT * size + k] + RELEVANT_GROWTH * grown)


cdef simd_void step_levels(
    TrackerStep* step,
    restrict_double rates,
    Py_ssize_t size,
    Py_ssize_t n,
    double offset,
    restrict_double gradients,
    restrict_double hessians,
    restrict_double levels,
    restrict_double slope_steps,
    restrict_double relevant_steps,
) noexcept nogil:
    """One output of the first n trackers, whose residuals are `offset` less their gradients."""
    rate, leverage, relevant_leverage = step.rate, step.leverage, step.relevant_leverage
    for k in range(n):
        of_level, of_slopes = rates[k], rates[SLOPES * size + k]
        of_relevant = rates[RELEVANT * size + k]
        # An implicit step cannot overshoot. A unit step would move the prediction by `reach`.
        reach = of_level + of_slopes * leverage + of_relevant * relevant_leverage
        moved = rate * (offset - gradients[k]) / (1.0 + rate * hessians[k] * reach)
        most = step.most / reach
        moved = min(max(moved, -most), most)
        slope_steps[k], relevant_steps[k] = of_slopes * moved, of_relevant * moved
        trend = levels[size + k] + rates[TREND * size + k] * of_level * moved
        levels[k], levels[size + k] = levels[k] + of_level * moved + trend, trend
