@cython.final
cdef class RunningMean:
    """The sums behind the mean of all values, and behind an exponentially weighted mean.

    The latter forgets 1/`window` of the past at each value.
    """

    cdef public double window, count, total, recent_count, recent_total

    def __init__(self, double window):
        self.window = window

    def add(self, double value):
        self.count, self.total = self.count + 1.0, self.total + value
        self.recent_count += 1.0 - self.recent_count / self.window
        self.recent_total += value - self.recent_total / self.window
