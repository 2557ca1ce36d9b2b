cpdef enum:
    REPEAT_CELLS = 1024

cdef const double MIN_REPEAT_RUN = 4.0
# Where rows recur by chance more often than this, or are this few, new rows will be like them.
cdef const double MAX_CHANCE_REPEATS = 0.2
cdef const double MIN_DISTINCT_ROWS = 256.0
cdef const double MIN_DISTINCT_CONTINUOUS_ROWS = 24.0
cdef const double REPEAT_WINDOW = 64.0


@cython.final
cdef class RepeatDetector:
    """Tells when labelled rows come for a second time, as they do if a frame is learnt twice.

    A model has seen their labels, so its errors on them are no evidence. Each cell of `hashes`
    keeps the largest that has fallen into it, which is a uniform sample of any number of rows. A
    row with a smaller hash leaves the verdict as it is. `chance` is the recent share of repeats.
    """

    cdef readonly Table hashes
    cdef public double run, distinct, chance
    cdef public bint is_repeating

    def __init__(self):
        self.hashes = Table(REPEAT_CELLS)

    cpdef bint update(self, Row row, double key, double target) noexcept:
        """Take in a row with the `key` of its values, task and time. Return whether it repeats."""
        cdef uint64_t bits, other
        memcpy(&bits, &target, sizeof(double))
        memcpy(&other, &key, sizeof(double))
        bits = mix_bits(mix_bits(bits) + other)
        cell, code = self.hashes.data + bits % <uint64_t>REPEAT_CELLS, <double>(bits >> 12)
        if code > cell[0]:
            cell[0], self.run, self.is_repeating = code, 0.0, False
            self.distinct += 1.0
            self.chance *= 1.0 - 1.0 / REPEAT_WINDOW
        elif code == cell[0] and not self.is_repeating:
            self.run += 1.0
            self.chance += (1.0 - self.chance) / REPEAT_WINDOW
            least = MIN_DISTINCT_CONTINUOUS_ROWS if is_continuous(row) else MIN_DISTINCT_ROWS
            if self.run >= MIN_REPEAT_RUN and self.distinct >= least:
                self.is_repeating = self.chance < MAX_CHANCE_REPEATS
        return self.is_repeating


cdef bint is_continuous(Row row) noexcept:
    """Whether it has three fractions, and so is hardly one of a few possible rows."""
    cdef Py_ssize_t n_fractions = 0
    for i in range(row.size):
        n_fractions += fabs(fmod(row.values.data[i], 1.0)) > 0
    return n_fractions >= 3
