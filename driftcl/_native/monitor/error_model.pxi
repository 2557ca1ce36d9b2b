cdef const double FEW_ERRORS = 4.0  # they may all be small by chance
cdef const double SCALE_DECAY_ROWS = 1500.0  # after which the scale's steps shrink
cdef const double MIN_SCALE_RATE = 0.2
# Each task's width is steered to cover 90% of its own targets, quickly for its first rows.
cdef const double WIDTH_RATE = 0.15
cdef const double WIDTH_DECAY_ROWS = 100.0
cdef const double MIN_WIDTH_RATE = 0.1
cdef const double MAX_LOG_WIDTH = 2.0
# If errors have grown this many times since a late row was issued, the history has already taken
# that in. The scale must not learn it again from each row that is still to come.
cdef const double OUTDATED = 8.0


@cython.final
cdef class ErrorModel:
    """The errors of one kind of prediction. `own` is a task's history, or None for the stream's.

    Any model of the `scale` would do: the `tracker` makes the coverage right, and a better scale
    only makes the intervals narrower.
    """

    cdef readonly ScaleModel scale
    cdef readonly QuantileTracker tracker
    cdef readonly DelayedTable history

    def __init__(self, bint is_steady=False):
        self.scale, self.history = ScaleModel(), new_history()
        self.tracker = QuantileTracker(is_steady)

    cdef inline double rows(self) noexcept nogil:
        return (<ErrorHistory*>self.history.data).rows

    cpdef double quantile(
        self,
        FeatureVector x,
        StandardRow z,
        DelayedTable own,
        double prediction,
        double probability,
    ) noexcept nogil:
        """Of the target less the prediction."""
        cdef ScaleInputs inputs
        stream, scaled = <ErrorHistory*>self.history.data, self.tracker.quantile(probability)
        scale = 0.0
        history = stream if own is None else <ErrorHistory*>own.data
        if describe_row(&inputs, history, stream, prediction):
            scale = self.scale.predict(&inputs, x, z, scaled > 0, False)
        if stream.rows < FEW_ERRORS or (scale == 0 and stream.rows < 2 * FEW_ERRORS):
            scale = max(scale, fabs(prediction), fabs(stream.last_target)) or INFINITY
        return scaled * scale if scaled else 0.0

    cpdef int update(
        self,
        FeatureVector x,
        StandardRow z,
        DelayedTable own,
        double prediction,
        double target,
        DelayClock clock,
        double weight=1.0,
    ) except -1:
        """Learn from a prediction as it was issued, and so from the histories as they then were.

        The `weight` slows what the scale learns.
        """
        cdef bint is_miss
        cdef ScaleInputs inputs
        cdef bint delayed = clock.epoch != 0
        if delayed:
            self.history.snapshot(clock.epoch, 1)
        stream, error = <ErrorHistory*>self.history.view(delayed), target - prediction
        issued = stream if own is None else <ErrorHistory*>own.view(delayed)
        latest = <ErrorHistory*>(self.history.data if own is None else own.data)
        if describe_row(&inputs, issued, stream, prediction):
            if delayed:
                self.scale.weights.snapshot(clock.epoch, 2)
                self.tracker.quantiles.snapshot(clock.epoch, 1)
            scale = self.scale.predict(&inputs, x, z, error > 0, delayed)
            is_miss = self.tracker.update(error / scale, delayed, clock.lag)
            if own is not None:
                rate = max(WIDTH_DECAY_ROWS / (WIDTH_DECAY_ROWS + latest.rows), MIN_WIDTH_RATE)
                step = WIDTH_RATE * rate * (is_miss - 0.1) / (1.0 + latest.rows - issued.rows)
                latest.log_width = clip(latest.log_width + step, -MAX_LOG_WIDTH, MAX_LOG_WIDTH)
            rate = sqrt(SCALE_DECAY_ROWS / (SCALE_DECAY_ROWS + self.tracker.rows))
            rate = weight * max(rate, MIN_SCALE_RATE)
            if delayed:
                scale = self.scale.predict(&inputs, x, z, error > 0, False)
            if not delayed or latest.medium <= OUTDATED * issued.medium:
                self.scale.update(&inputs, x, z, error > 0, fabs(error) / scale, rate, clock.lag)
        update_history(<ErrorHistory*>self.history.data, error, target)
        if own is not None:
            update_history(latest, error, target)
        return 0
