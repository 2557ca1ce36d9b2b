# When labels are late, the weights that combine predictions must be learnt from the predictions
# that were made at the time. Those are not stored: they are made again, from older weights.
#
# Time is cut into epochs of two thirds of the delay. The weights at the start of the previous
# epoch are between two and four thirds of the delay old, so two copies serve any delay.

# An untrained model's predictions would teach nothing, so the lag is at most this share of the
# rows.
cdef const double MAX_LAG_SHARE = 0.5
# Clip bounds double with each value beyond them. So a scale that grows for this many rows, with
# no longer pause than this, has grown up to a thousandfold.
cdef const double ROWS_OF_GROWTH = 10.0
cdef const double MAX_PAUSE = 4.0


@cython.final
cdef class DelayClock:
    """Counts the rows learnt, and the epochs.

    `lag` is the age that the old weights should have, in rows. `epoch` is zero while labels are
    prompt.
    """

    cpdef void tick(self, double delay) noexcept:
        """Move on by one row."""
        cdef bint was_prompt = self.lag == 0
        self.rows += 1.0
        self.lag, self.epoch = min(delay, MAX_LAG_SHARE * (self.rows + 1.0)), 0.0
        if self.lag == 0:
            return
        self.rows_in_epoch += 1.0
        if was_prompt or 3.0 * self.rows_in_epoch >= 2.0 * self.lag:
            self.last_epoch += 2.0 if was_prompt else 1.0  # skipping one discards the old copies
            self.rows_in_epoch = 0.0
        self.epoch = self.last_epoch

    cpdef void tick_in_batch(self, double delay, bint is_first) noexcept:
        """Move on among rows that were all predicted just before the first of them is learnt.

        The batch is one epoch, whose old weights are exactly those that made the predictions.
        """
        if is_first:
            self.lag = 0.0
        self.rows_in_epoch = -1.0
        self.tick(delay)

    cpdef void note_scale_growth(self) noexcept:
        """Record that a feature's scale has grown in the row that is about to be learnt.

        If that goes on for some rows, its unit has changed. The old slopes would then give wild
        predictions for values that were clipped at the time, so the copies start afresh.
        """
        if self.rows > self.last_growth + MAX_PAUSE:
            self.first_growth = self.rows
        self.last_growth = self.rows
        if self.rows - self.first_growth >= ROWS_OF_GROWTH:
            self.lag = 0.0


@cython.final
cdef class DelayedTable(Table):
    """A table with a `newer` and an `older` copy, which exist only once labels are late.

    Rows are copied lazily, so those that are not used cost no time. An update takes a snapshot of
    the rows that it will use before it changes any. `view(True)` then has those rows as they were
    at the start of the previous epoch. `stamps` has the epoch of each row's last snapshot.
    """

    cpdef int allocate_copies(self) except -1:
        if self.stamps is None:
            self.newer, self.older, self.stamps = Table(), Table(), Table()
        for copy in (self.newer, self.older):
            copy.widen(self.width)
            copy.reserve(self.capacity)
        return self.stamps.reserve(self.capacity)

    cdef inline void _copy_row(self, double epoch, Py_ssize_t row) noexcept:
        cdef bint follows = self.stamps.data[row] == epoch - 1.0
        cdef double* newer = self.newer.data
        cdef double* older = self.older.data
        self.stamps.data[row] = epoch
        for cell in range(row * self.width, (row + 1) * self.width):
            older[cell] = newer[cell] if follows else self.data[cell]
            newer[cell] = self.data[cell]

    cpdef int snapshot(self, double epoch, Py_ssize_t n_rows) except -1:
        """Bring the copies of the first rows up to this epoch."""
        if (
            self.stamps is None
            or self.older.width != self.width
            or min(self.older.capacity, self.stamps.capacity) < self.capacity
        ):
            self.allocate_copies()
        for row in range(n_rows):
            if self.stamps.data[row] != epoch:
                self._copy_row(epoch, row)
        return 0

    cdef int snapshot_rows(self, double epoch, const Py_ssize_t* rows, Py_ssize_t n) except -1:
        """Bring the copies of these rows up to this epoch."""
        self.snapshot(epoch, 0)
        cdef const double* stamps = self.stamps.data
        for i in range(n):
            if stamps[rows[i]] != epoch:
                self._copy_row(epoch, rows[i])
        return 0

    cpdef void clear(self, Py_ssize_t row) noexcept:
        """Zero a row, and outdate its copies."""
        for cell in range(row * self.width, (row + 1) * self.width):
            self.data[cell] = 0.0
        if self.stamps is not None and row < self.stamps.capacity:
            self.stamps.data[row] = -1.0

    cpdef void shrink(self, Py_ssize_t row, double factor, double pivot) noexcept:
        """Scale a feature's weights. Row 0, the intercepts, makes up for it at `pivot`."""
        cdef double* weights = self.row(row)
        for cell in range(self.width):
            self.data[cell] += pivot * (1.0 - factor) * weights[cell]
            weights[cell] *= factor
