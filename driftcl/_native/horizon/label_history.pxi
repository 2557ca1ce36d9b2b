cdef enum:  # the fields of an entry; all but the first are cumulative sums
    ENTRY_TIME
    WEIGHT_SUM
    CHANGE_SUM  # of the squared change from the entry before
    FIRST_SUM  # then, for each output, the sum of the labels and that of their expected values


# The entries after `start`, up to and including `end`.
cdef struct Span:
    Py_ssize_t start, end


@cython.final
cdef class LabelHistory:
    """The labels of one series in order of time, with one entry for each time.

    Entries hold cumulative sums, so the mean of any span is one subtraction, and no entry depends
    on a later label. Deleting an entry merges it into the next, which is how old entries are
    thinned; that has happened up to the time `thinned_until`. Row 0 of `entries` stands before the
    first. Sums are of the labels less `offset`, which keeps their digits.

    A series `is_backfilled` if it began with old rows, as in a table that is sorted by series. It
    then keeps its first row with a label other than zero as its `reference`.
    """

    cdef readonly Table entries
    cdef public Py_ssize_t size
    cdef public double thinned_until, offset
    cdef public bint is_backfilled
    cdef public StoredExample reference

    def __init__(self, Py_ssize_t n_outputs):
        untrack(self)
        self.entries, self.thinned_until = Table(4, FIRST_SUM + 2 * n_outputs), -INFINITY
        self.entries.data[<int>ENTRY_TIME] = -INFINITY

    cdef inline double time(self, Py_ssize_t entry) noexcept nogil:
        return self.entries.row(entry)[<int>ENTRY_TIME]

    cpdef Py_ssize_t find(self, double time, double period) noexcept nogil:
        """The last entry at or before a time, or 0. It is quick if entries are `period` apart."""
        back = (self.time(self.size) - time) / period
        if not back > 0:
            return self.size
        return self._search(time, self.size - 1 - <Py_ssize_t>min(back, self.size - 1.0))

    cdef inline Py_ssize_t find_from(
        self, double time, double period, Py_ssize_t* last_found
    ) noexcept nogil:
        """For a run of nearby times. Among thinned entries, each is the best guess at the next."""
        if not time < min(self.thinned_until, self.time(self.size)):
            return self.find(time, period)
        last_found[0] = self._search(time, min(last_found[0], self.size - 1))
        return last_found[0]

    cdef inline Py_ssize_t _search(self, double time, Py_ssize_t low) noexcept nogil:
        """Outwards from a guess, for a time before the last entry's."""
        cdef Py_ssize_t high = low + 1, step = 1
        while low > 0 and self.time(low) > time:
            low, high, step = max(low - step, 0), low, 2 * step
        while high < self.size and self.time(high) <= time:
            low, high, step = high, min(high + step, self.size), 2 * step
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.time(middle) <= time else (low, middle)
        return low

    cdef inline Span around(
        self, double time, double width, double period, Py_ssize_t* last_found
    ) noexcept nogil:
        """The entries within half of `width` of a time, or the merged entry that covers it."""
        start = self.find_from(time - 0.5 * width, period, last_found)
        end = self.find_from(time + 0.5 * width, period, last_found)
        if start == end and start > 0 and time < self.thinned_until:
            end = min(end + 1, self.size)
        return Span(start, end)

    cdef inline double mean(self, Span span, Py_ssize_t field) noexcept nogil:
        """Of a field, as it is stored. NaN if the span is empty."""
        start, end = self.entries.row(span.start), self.entries.row(span.end)
        weight = end[<int>WEIGHT_SUM] - start[<int>WEIGHT_SUM]
        return (end[field] - start[field]) / weight if weight > 0 else NAN

    cdef inline double label(self, Span span, Py_ssize_t output) noexcept nogil:
        return self.offset + self.mean(span, FIRST_SUM + 2 * output)

    cdef inline double expected(self, Span span, Py_ssize_t output) noexcept nogil:
        return self.mean(span, FIRST_SUM + 2 * output + 1)

    cdef inline double last_labels(
        self, Py_ssize_t end, Py_ssize_t n, Py_ssize_t output
    ) noexcept nogil:
        """The mean of the n entries up to `end`."""
        return self.label(last_entries(end, n), output)

    def recent_labels(self):
        """The times and the mean labels of the first output, for entries that are not merged."""
        entries = self.entries.array[: self.size + 1]
        sums, times = np.diff(entries[:, 1:], axis=0), entries[1:, <int>ENTRY_TIME]
        weights, labels = sums[:, WEIGHT_SUM - 1], sums[:, FIRST_SUM - 1]
        is_kept = times > self.thinned_until
        return times[is_kept], labels[is_kept] / np.maximum(weights[is_kept], 1e-300)

    cpdef double change(self, double time, double label, double period) noexcept nogil:
        """From the last label before this time, or else from the first of all, or zero."""
        entry = self.find(nextafter(time, -INFINITY), period) or min(self.size, 1)
        change = label - self.last_labels(entry, 1, 0)
        return min(fabs(change), MAX_ERROR) if change == change else 0.0

    cpdef int add(
        self,
        double time,
        Table values,
        double change,
        double weight,
        double period,
        Py_ssize_t capacity,
    ) except -1:
        """`values` has a row for each output: the label, and its expected value."""
        entry, width = self.find(time, period), self.entries.width
        if self.time(entry) != time:
            if self.size + 2 > self.entries.capacity:
                self._keep(self.entries.array[: self.size + 1], min(2 * self.size, capacity))
            rows = self.entries.row(entry)
            memmove(rows + width, rows, (self.size + 1 - entry) * width * sizeof(double))
            entry, self.size = entry + 1, self.size + 1
            self.entries.row(entry)[<int>ENTRY_TIME] = time
        for later in range(entry, self.size + 1):
            sums = self.entries.row(later)
            sums[<int>WEIGHT_SUM] += weight
            sums[<int>CHANGE_SUM] += weight * change * change
            for k in range(width - FIRST_SUM):
                sums[FIRST_SUM + k] += weight * (values.data[k] - (0.0 if k % 2 else self.offset))
        return self.thin(capacity)

    cdef int _keep(self, entries, Py_ssize_t room) except -1:
        self.size = len(entries) - 1
        self.entries = Table(max(room, self.size) + 2, self.entries.width)
        self.entries.array[: self.size + 1] = entries
        return 0

    cpdef int thin(self, Py_ssize_t capacity) except -1:
        """If it is over its capacity, keep the newest half of that, and a quarter from the rest.

        The older entries that are kept lie at evenly spaced logarithms of their age.
        """
        if self.size <= capacity:
            return 0
        entries, boundary = self.entries.array[: self.size + 1], self.size - capacity // 2
        # Not from the newest entry, whose time may be a mistake.
        now = 2.0 * self.time(boundary + max(capacity // 4, 1)) - self.time(boundary)
        ages = np.log(now - entries[1 : boundary + 1, <int>ENTRY_TIME])
        cells = (ages - ages.min()) * (capacity // 4) // (np.ptp(ages) or 1.0)
        is_kept = np.ones(self.size + 1, bool)
        is_kept[2:boundary] = cells[1 : boundary - 1] != cells[2:]
        self.thinned_until = max(self.thinned_until, self.time(boundary))
        return self._keep(entries[is_kept], capacity)


cdef inline Span last_entries(Py_ssize_t end, Py_ssize_t n) noexcept nogil:
    return Span(max(end - n, 0), end)
