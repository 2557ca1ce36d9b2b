cdef const double MAX_Z = 4.0
cdef const double MIN_MOMENT_ROWS = 40.0  # with fewer, the moments are a first guess
cdef const double STALE_SHIFT = 1.5
cdef const double STALE_VARIANCE = 4.0


@cython.final
cdef class StandardRow:
    """z in `values`, padded with zeros. It comes with |z|² and the number of its missing values."""

    cdef readonly Table values
    cdef readonly Py_ssize_t size
    cdef readonly double square, n_missing

    def __init__(self):
        self.values = Table()


@cython.final
cdef class Standardizer:
    """Makes z of the first `size` dense features: 1, and then (value − centre) × factor within ±4.

    A missing value gives zero. The centres and factors stand still until they are refreshed. If
    they followed the stream, a change would fade from z, and the fading would look like a second
    change.
    """

    cdef readonly Py_ssize_t size
    cdef readonly Table centres, factors
    cdef Moments moments

    def __init__(self, Moments moments):
        self.moments, self.size, self.centres, self.factors = moments, 1, Table(), Table()
        self.factors.data[0] = 1.0

    cpdef int resize(self, Py_ssize_t size) except -1:
        self.centres.reserve(size)
        self.factors.reserve(size)
        for position in range(self.size, size):
            self.refresh(position)
        self.size = size
        return 0

    cpdef int transform(self, FeatureVector x, StandardRow z) except -1:
        cdef double[2] sums
        if z.size != self.size:
            z.size = self.size
            z.values.reserve(padded(z.size))
        standardize(
            x.values.data, x.observed.data, self.centres.data, self.factors.data, z.size,
            z.values.data, sums,
        )
        z.square, z.n_missing = sums[0], z.size - sums[1]
        return 0

    cdef inline bint is_stale(self, Py_ssize_t position) noexcept nogil:
        if self.moments.counts[position] < MIN_MOMENT_ROWS:
            return True
        factor = self.factors.data[position]
        shift = (self.moments.recent_means[position] - self.centres.data[position]) * factor
        variance = max(self.moments.variances[position], 1e-140) * factor * factor
        return fabs(shift) > STALE_SHIFT or not 1.0 / STALE_VARIANCE < variance < STALE_VARIANCE

    cdef void refresh(self, Py_ssize_t position) noexcept nogil:
        self.centres.data[position] = self.moments.recent_means[position]
        self.factors.data[position] = 1.0 / sqrt(max(self.moments.variances[position], 1e-140))


cdef simd_void standardize(
    restrict_double u,
    restrict_double observed,
    restrict_double centres,
    restrict_double factors,
    Py_ssize_t n,
    restrict_double z,
    restrict_double sums,
) noexcept nogil:
    square = n_observed = 0.0
    for i in range(n):
        z[i] = observed[i] * clip((u[i] - centres[i]) * factors[i], -MAX_Z, MAX_Z)
        square += z[i] * z[i]
        n_observed += observed[i]
    sums[0], sums[1] = square, n_observed
