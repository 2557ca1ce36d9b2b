# The factor starts as if there had been half a miss in this many rows. Late labels tell of misses
# late, so with them it starts near 1, as if this share of the rows that wait had been misses.
cdef const double PRIOR_EXPOSURE = 100.0
cdef const double LATE_PRIOR_SHARE = 0.2
cdef const double FLOOR_WINDOW_SHARE = 0.5  # of the rows, so that a rough start is forgotten
cdef const double MAX_EXPOSURE = 2000.0
# A class that nearly always comes true would else keep the factor at 1, and flatten a rare one.
cdef const double MAX_FLOOR_SHARE = 0.8
cdef const double SHARE_WINDOW = 5000.0
cdef const double SHARE_DELAYS = 32.0  # at least, or it would follow bursts that are already over


@cython.final
cdef class ProbabilityFloor:
    """No class is given less than `factor` times its recent share of the labels.

    A model that is right for hundreds of rows in a run grows surer than the end of the run
    warrants. So that as many raised probabilities come true as they promise, the factor is about
    the `misses`, those that did, over the `exposure`, the sum of their shares. `counts` has the
    recent labels by class, which sum to `rows`.
    """

    cdef readonly Table counts
    cdef public double factor, misses, exposure, rows, all_rows

    def __init__(self):
        self.counts = Table(2)

    cdef inline double _least(self, Py_ssize_t label, Py_ssize_t n_classes) noexcept nogil:
        return self.factor * min(self.counts.data[label] / (self.rows + n_classes), MAX_FLOOR_SHARE)

    cdef double apply(self, double* p, Py_ssize_t n_classes) noexcept nogil:
        """Raise probabilities to the floor, at the others' cost. Return the sum of those raised."""
        raised = added = spare = 0.0
        for c in range(n_classes):
            least = self._least(c, n_classes)
            if p[c] < least:
                raised, added = raised + least, added + least - p[c]
            else:
                spare += p[c] - least
        for c in range(n_classes if raised else 0):
            least = self._least(c, n_classes)
            p[c] = least + max(p[c] - least, 0.0) * max(1.0 - added / (spare + 1e-300), 0.0)
        return raised

    cdef void update(
        self, double* issued, Py_ssize_t n_classes, Py_ssize_t label, double weight, double delay
    ) noexcept nogil:
        """Learn from the probabilities as they were issued, but for the floor. It raises them."""
        cdef bint is_raised = issued[label] < self._least(label, n_classes)
        raised = self.apply(issued, n_classes)
        kept = 1.0 - 1.0 / (FLOOR_WINDOW_SHARE * self.all_rows + 16.0)
        kept = min(kept, MAX_EXPOSURE / (self.exposure or 1.0))
        self.misses = kept * self.misses + weight * is_raised
        self.exposure = kept * self.exposure + (weight * raised / self.factor if raised else 0.0)
        late = LATE_PRIOR_SHARE * delay * delay / (delay + self.all_rows + 1.0)
        exposure = self.exposure + late + PRIOR_EXPOSURE / (1.0 + delay)
        self.factor = min((self.misses + late + 0.5) / exposure, 1.0)
        counts = self.counts.data
        counts[label] += weight
        self.rows, self.all_rows = self.rows + weight, self.all_rows + weight
        if self.rows >= 2.0 * max(SHARE_WINDOW, SHARE_DELAYS * delay):
            self.rows *= 0.5
            for c in range(n_classes):
                counts[c] *= 0.5
