cdef const double OFFSET_PRIOR_VARIANCE = 0.1  # in log-odds
cdef const double OFFSET_STEP = 0.5  # of the way to Newton's answer, at each review
cdef const double MAX_OFFSET_STEP = 2.0


# For one class: sums over the held-out rows, of weight w and probability p.
cdef struct ClassSums:
    double own_w, own_wp, own_ww  # over its own rows
    double wp, wpq, wpwp  # over all rows, where q is 1 − p


@cython.final
cdef class ClassOffsets:
    """`scores` that give each class its true share of the shared probability. They sum to zero.

    Scaling the trees does not keep a rare class's mean. Its share of all rows is known exactly, and
    held-out rows show what share the model gives it, so the offset moves until the two agree.
    """

    cdef readonly Table scores
    cdef Py_ssize_t _n_classes
    cdef Table _sums
    cdef double _w, _ww

    def __init__(self):
        self.scores = Table(2)

    cpdef int begin(self, Py_ssize_t n_classes) except -1:
        self._n_classes, self._w, self._ww = n_classes, 0.0, 0.0
        self._sums = Table(n_classes, sizeof(ClassSums) // sizeof(double))
        return 0

    cpdef void add(self, Py_ssize_t label, Table probabilities, double weight) noexcept nogil:
        """Count a held-out row. A class's rows together must weigh what the whole class does."""
        sums, p = <ClassSums*>self._sums.data, probabilities.data
        for c in range(self._n_classes):
            sums[c].wp += weight * p[c]
            sums[c].wpq += weight * p[c] * (1.0 - p[c])
            sums[c].wpwp += weight * p[c] * weight * p[c]
        sums[label].own_w += weight
        sums[label].own_wp += weight * p[label]
        sums[label].own_ww += weight * weight
        self._w += weight
        self._ww += weight * weight

    cpdef void step(self) noexcept nogil:
        scores, n, mean = self.scores.data, self._n_classes, 0.0
        for c in range(n):
            sums, found = <ClassSums*>self._sums.data + c, 0.0
            if 0 < sums.own_w < self._w and sums.wpq > 1e-100:
                # Newton's step on the logarithm of the share. The classes' steps overlap.
                step = log(sums.own_w / sums.wp) * sums.wp / sums.wpq
                step = clip(step, -MAX_OFFSET_STEP, MAX_OFFSET_STEP) * (n - 1.0) / n
                variance = self._variance(sums) / sums.wpq / sums.wpq
                found = (scores[c] + step) / (1.0 + variance / OFFSET_PRIOR_VARIANCE)
            scores[c] += OFFSET_STEP * (found - scores[c])
            mean += scores[c] / n
        for c in range(n):
            scores[c] -= mean

    cdef double _variance(self, ClassSums* sums) noexcept nogil:
        """The variance of a class's summed probabilities.

        The total weights of its own rows and of the others are fixed, so only the spread within
        each counts. One more row of the widest spread keeps a handful from seeming sure.
        """
        own, weight = sums.own_wp / sums.own_w, sums.own_ww / sums.own_w
        other = (sums.wp - sums.own_wp) / max(self._w - sums.own_w, 1e-100)
        means = own * own * sums.own_ww + other * other * (self._ww - sums.own_ww)
        return max(sums.wpwp - means, 0.0) + max(own * (1.0 - own), 0.0) * weight * weight
