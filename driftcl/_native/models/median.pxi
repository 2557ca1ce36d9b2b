cdef const double MAX_MEDIAN_SAMPLES = 2048.0  # then the counts are halved, to follow change


@cython.final
cdef class RunningMedian:
    """The median of recent values from zero up, from a histogram with two bins for each doubling.

    `bins` has each bin's count and sum. The first bin holds what is far less than `resolution`.
    """

    cdef readonly Table bins
    cdef public double count
    cdef double _resolution

    def __init__(self, Py_ssize_t n_bins, double resolution):
        self.bins, self._resolution = Table(n_bins, 2), resolution

    cpdef void add(self, double value) noexcept nogil:
        cdef Py_ssize_t index = 0
        bins, n_bins = self.bins.data, self.bins.capacity
        if value > 0:
            index = <Py_ssize_t>min(2.0 * log2(1.0 + value / self._resolution), n_bins - 1.0)
        bins[2 * index] += 1.0
        bins[2 * index + 1] += value
        self.count += 1.0
        if self.count >= MAX_MEDIAN_SAMPLES:
            self.count *= 0.5
            for index in range(2 * n_bins):
                bins[index] *= 0.5

    cpdef double median(self, Py_ssize_t first_bin=0) noexcept nogil:
        """The mean of the median's bin, or of the first that has any values from `first_bin` on."""
        bins, below = self.bins.data, 0.0
        for index in range(self.bins.capacity):
            below += bins[2 * index]
            if 2.0 * below >= self.count and bins[2 * index] > 0 and index >= first_bin:
                return bins[2 * index + 1] / bins[2 * index]
        return 0.0

    cpdef void clear(self) noexcept nogil:
        fill(self.bins.data, 0.0, 2 * self.bins.capacity)
        self.count = 0.0
