# Trees are regrown half as often for each doubling of the stream past so many rows.
cdef const double SHORT_STREAM = 32_768.0
cdef const double MAX_SLOWDOWN = 16.0
cdef const double LOSS_MEMORY = 4096.0
cdef const double WORTHWHILE_GAIN = 0.02  # of the loss, at which the windows keep their full rate
cdef const double PROMPT_LAG = 160.0  # at n times this lag, new trees are used n times as late
# A CUSUM of the loss over its mean finds a rise. It allows for this ratio, and clips at the next.
cdef const double USUAL_LOSS = 1.5
cdef const double MAX_LOSS = 6.0
cdef const double RISE_THRESHOLD = 40.0
cdef const double URGENT_ROWS = 4096.0  # after a rise, in which the windows keep their full rate


@cython.final
cdef class RegrowthSchedule:
    """Says how many times less often than at first the window forests need to be regrown.

    The latest rows always change, but that matters only as far as those forests `gain` on the
    `loss` of their base, or for some `urgent_rows` after that loss has risen.
    """

    cdef public double rows, loss, gain, cusum, urgent_rows

    cpdef void update(self, double base_loss, double boosted_loss, double lag) noexcept:
        """Take in the losses of a row as it was issued."""
        self.rows, self.urgent_rows = self.rows + 1.0, max(self.urgent_rows - 1.0, 0.0)
        rate, ratio = 1.0 / min(self.rows, LOSS_MEMORY), boosted_loss / (self.loss or INFINITY)
        self.loss += rate * (boosted_loss - self.loss)
        self.gain += rate * (base_loss - boosted_loss - self.gain)
        step = late_row_weight(lag) * (min(ratio, MAX_LOSS) - USUAL_LOSS)
        self.cusum = max(self.cusum + step, 0.0)
        if self.cusum > RISE_THRESHOLD:
            self.cusum, self.urgent_rows = 0.0, URGENT_ROWS

    cpdef double of_windows(self, double lag) noexcept:
        idle = 1.0 if self.urgent_rows else WORTHWHILE_GAIN * self.loss / max(self.gain, 1e-300)
        return clip(max(min(idle, slowdown_after(self.rows)), lag / PROMPT_LAG), 1.0, MAX_SLOWDOWN)


cdef inline double slowdown_after(double rows) noexcept:
    """That of a sample of so many rows, which changes ever more slowly."""
    return clip(rows / SHORT_STREAM, 1.0, MAX_SLOWDOWN)
