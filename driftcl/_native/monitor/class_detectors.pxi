@cython.final
cdef class NewClassDetector:
    """The `evidence` that the class `newest` was not there all along.

    The tests of the residuals miss a new class, since the fit learns it before they have settled.
    If it had always been as likely, all its k later rows would fall in the share s of the stream
    since its first with a probability of about s to the power k.

    For each class it has the `counts` and the summed `weights` of its rows, and the rows before its
    first in `absences`, as long as that may yet be news.
    """

    cdef readonly Table counts, weights, absences
    cdef public double evidence
    cdef public Py_ssize_t newest

    def __init__(self):
        self.counts, self.weights, self.absences = Table(2), Table(2), Table(2)

    cdef int resize(self, Py_ssize_t n_classes) except -1:
        self.counts.reserve(n_classes)
        self.weights.reserve(n_classes)
        return self.absences.reserve(n_classes)

    cpdef void update(self, Py_ssize_t label, double weight, double rows) noexcept nogil:
        """Count the last of `rows`."""
        counts, weights = self.counts.data, self.weights.data
        if counts[label] == 0:
            self.absences.data[label] = rows - 1.0
        if self.absences.data[label] > 0:
            evidence = -counts[label] * log(1.0 - self.absences.data[label] / rows)
            if evidence > self.evidence or label == self.newest:
                self.evidence, self.newest = evidence, label
        counts[label] += 1.0
        weights[label] += weight

    cdef inline void remove_weights(self, double* p, Py_ssize_t n_classes) noexcept nogil:
        """Turn probabilities that were fitted to weighted rows into those of unweighted ones."""
        total = 0.0
        for c in range(n_classes):
            if self.weights.data[c] > 0:
                p[c] *= self.counts.data[c] / self.weights.data[c]
            total += p[c]
        for c in range(n_classes if total > 0 else 0):
            p[c] /= total


cdef const double RARE_CLASS = 0.02  # of the rows


@cython.final
cdef class RareClassDetector:
    """Tests what the rows of each rare class look like. Each such row is a block of its own.

    A rare class leaves little trace in the residuals, and the fit moves towards each of its rows.
    The mean of z over its own rows shows a change sooner, and nothing takes that change up.
    """

    cdef readonly Cusums tests
    cdef public double evidence

    def __init__(self):
        self.tests = Cusums(True)

    cdef void update(self, StandardRow z, Indices is_calendar, Py_ssize_t label) noexcept nogil:
        sums, squares = self.tests.sums.row(label), self.tests.squares.row(label)
        self.evidence = 0.0
        for i in range(1, z.size):
            if not is_calendar.data[i]:
                sums[i], squares[i] = z.values.data[i], z.values.data[i] * z.values.data[i]
                self.evidence = max(self.evidence, self.tests.close(label, i, 1.0, 0.0, 0.0, 0.0))
