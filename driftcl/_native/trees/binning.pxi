cdef const Py_ssize_t BINNING_SAMPLE = 1024  # values, drawn afresh each time
cdef const Py_ssize_t FEW_VALUES = 400  # which get half as many bins, for a quicker search


@cython.final
cdef class Bins:
    """Cuts each column into at most 63 bins of about equal weight, and one for missing values.

    Bin b holds the values above `edges[b − 1]`, up to `edges[b]`. The last edges are infinite.
    `counts` is each column's number of bins, without the missing one.
    """

    cdef readonly Table edges
    cdef readonly Indices counts
    cdef Table _sample

    def __init__(self):
        self.edges, self.counts = Table(1, N_BINS), Indices()

    cpdef int open_column(self, Py_ssize_t column, bint is_category) except -1:
        """A category's values are 0, 1, 2, …, and the late ones share a bin."""
        self.edges.reserve(column + 1)
        self.counts.reserve(column + 1)
        self.counts.data[column] = MISSING_BIN if is_category else 1
        for b in range(<Py_ssize_t>N_BINS):
            self.edges.row(column)[b] = b + 0.5 if b + 1 < self.counts.data[column] else INFINITY
        return 0

    cdef int fit(
        self, Py_ssize_t column, const double* values, Py_ssize_t size, Random random
    ) except -1:
        """Cut a column of numbers that holds these values."""
        cdef Py_ssize_t n = 0
        if self._sample is None:
            self._sample = Table(BINNING_SAMPLE)
        sample = self._sample.data
        for i in range(min(size, BINNING_SAMPLE)):
            sample[n] = values[i if size <= BINNING_SAMPLE else random.below(size)]
            n += sample[n] == sample[n]
        self._sample.flat[:n].sort()
        if n == 0 or sample[0] == sample[n - 1]:  # a rare flag must not share a bin with the zeros
            least, most = INFINITY, -INFINITY
            for i in range(size):
                least = values[i] if values[i] < least else least
                most = values[i] if values[i] > most else most
            sample[0], sample[1], n = least, most, 2 if least < most else 0
        self.counts.data[column] = 1 + place_edges(sample, n, self.edges.row(column))
        return 0

    cpdef Py_ssize_t find(self, Py_ssize_t column, double value) noexcept nogil:
        return find_bin(self.edges.row(column), value)


cdef Py_ssize_t place_edges(const double* values, Py_ssize_t n, double* edges) noexcept nogil:
    """Place edges between sorted values, and count them. Each value gets a bin if there is room."""
    cdef bint is_full
    cdef Py_ssize_t n_gaps = 0, n_edges = 0, start = 0
    cdef Py_ssize_t most = MISSING_BIN if n > FEW_VALUES else MISSING_BIN // 2
    spread = values[n - 1 - n // 8] - values[n // 8] if n else 0.0
    for i in range(1, n):
        n_gaps += are_apart(values[i - 1], values[i], spread)
    for i in range(1, n):
        if not are_apart(values[i - 1], values[i], spread):
            continue
        # A value that fills many bins' share leaves those bins to the others.
        is_full = (i - start) * (most - n_edges) >= n - start
        if n_edges < most - 1 and (is_full or n_edges + n_gaps < most):
            edges[n_edges] = 0.5 * (values[i - 1] + values[i])
            n_edges, start = n_edges + 1, i
        n_gaps -= 1
    fill(edges + n_edges, INFINITY, N_BINS - n_edges)
    return n_edges


cdef inline bint are_apart(double low, double high, double spread) noexcept nogil:
    """Whether two values differ by more than rounding: their own, or that of a subtraction."""
    return high - low > 1e-15 * fabs(high) + 1e-11 * spread


cdef inline Py_ssize_t find_bin(const double* edges, double value) noexcept nogil:
    cdef Py_ssize_t found = 32 * (value > edges[31])
    found += 16 * (value > edges[found + 15])
    found += 8 * (value > edges[found + 7])
    found += 4 * (value > edges[found + 3])
    found += 2 * (value > edges[found + 1])
    found += value > edges[found]
    return found if value == value else <Py_ssize_t>MISSING_BIN
