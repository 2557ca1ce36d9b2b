cimport cython
from libc.math cimport exp, log

cdef double MIN_DELAY_LABELS = 64
# Learners hardly mind a factor of three, so a smaller change than this is not passed on.
cdef double DELAY_TOLERANCE = 1.25


@cython.final
cdef class JoinDelayEstimator:
    """`delay` is None until a label has been joined.

    A row's age is the number of rows predicted after it. A learner's clock is the rows that it
    learns, so the geometric mean of the ages is scaled by the share of rows that get a label. Each
    measurement spans more than one delay: within a nightly batch of labels, ages fall to nothing.
    A `guess` stands until the first.
    """

    cdef public object delay
    cdef public double n_labels, sum_of_logs, start
    cdef object _guess

    def __init__(self, guess):
        self._guess = guess

    cdef first_delay(self, age):
        return self._guess or age

    cdef bint update(self, long long age, long long n_predicted):
        """Count a labelled row. Return whether the delay has changed."""
        if self.delay is None:
            self.delay, self.start = self.first_delay(age), n_predicted
            return True
        self.n_labels += 1.0
        self.sum_of_logs += log(1.0 + age)
        cdef double span = n_predicted - self.start, delay = self.delay
        if self.n_labels < MIN_DELAY_LABELS or span < 2.0 * delay:
            return False
        mean_age = exp(self.sum_of_logs / self.n_labels) - 1.0
        if span < 2.0 * mean_age:
            return False
        measured = round(mean_age * self.n_labels / max(span, self.n_labels))
        self.n_labels, self.sum_of_logs, self.start = 0.0, 0.0, n_predicted
        if measured / DELAY_TOLERANCE <= delay <= measured * DELAY_TOLERANCE:
            return False
        self.delay = measured
        return True
