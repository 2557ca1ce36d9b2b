cdef const double FACTOR_PRIOR_MEAN = 0.8
cdef const double FACTOR_PRIOR_VARIANCE = 0.25
cdef const double FACTOR_STEP = 0.5  # of the way to Newton's answer, at each review


# Of one row's log-likelihood, along some direction in its raw prediction.
cdef struct Derivatives:
    double gradient
    double hessian


cdef Derivatives class_derivatives(
    const double* direction, const double* p, Py_ssize_t n_outputs, Py_ssize_t label
) noexcept nogil:
    cdef double first = 0.0, mean = 0.0, square = 0.0  # the first class has no output of its own
    for o in range(n_outputs):
        first -= direction[o]
        mean += p[o + 1] * direction[o]
        square += p[o + 1] * direction[o] * direction[o]
    mean, square = mean + p[0] * first, square + p[0] * first * first
    return Derivatives((direction[label - 1] if label else first) - mean, square - mean * mean)


@cython.final
cdef class HoldoutShrinkage:
    """correction = `factor` × (the trees' total − `mean`) + the classes' `offsets`.

    Trees always fit some noise. So a few stored rows are held out, and the factor is the one that
    serves those best. Where there is nothing for trees to find, it falls to zero.

    For regression, the linear model has the mean of all rows, and the store only a sample's, which
    may lack the rare large targets. So the trees' own mean is taken off. Offsets do that for
    classes.
    """

    cdef public double factor, mean
    cdef readonly ClassOffsets offsets

    def __init__(self):
        self.factor, self.offsets = FACTOR_PRIOR_MEAN, ClassOffsets()

    cdef inline void apply(self, const double* total, Py_ssize_t n, double* out) noexcept nogil:
        for o in range(n):
            out[o] = self.factor * (total[o] - self.mean) + self.offsets.scores.data[o + 1]

    cpdef int review(self, RowStore store, Table class_weights) except -1:
        """Move the factor and the offsets. Regression has one class weight."""
        cdef bint is_regression
        cdef Derivatives found
        n, weights, is_regression = store.n_outputs, store.weights.data, class_weights.capacity == 1
        cdef Table raw = Table(n), p = Table(n + 1), scales = self._totals(store, class_weights)
        self.offsets.begin(n + 1)
        gradient = hessian = gradient_norm = 0.0
        for row in range(store.size):
            if weights[row] >= 0:
                continue
            weight, sums = -weights[row], store.sums.row(row)
            self.apply(sums, n, raw.data)
            add_scaled(raw.data, store.bases.row(row), 1.0, n)
            if is_regression:
                along = sums[0] - self.mean
                found = Derivatives((store.targets.data[row] - raw.data[0]) * along, along * along)
            else:
                label = <Py_ssize_t>store.targets.data[row]
                weight *= scales.data[label]
                class_probabilities(raw.data, n, p.data)
                found = class_derivatives(sums, p.data, n, label)
                self.offsets.add(label, p, weight)
            gradient += weight * found.gradient
            hessian += weight * found.hessian
            gradient_norm = hypot(gradient_norm, weight * found.gradient)
        self.offsets.step()
        if hessian > 0:
            # The variance of Newton's step is taken from the rows' own scatter (Huber 1967).
            variance = min(gradient_norm / hessian, 1e6) ** 2
            best = self.factor + gradient / hessian
            best += (FACTOR_PRIOR_MEAN - best) * variance / (variance + FACTOR_PRIOR_VARIANCE)
            self.factor += FACTOR_STEP * (clip(best, 0.0, 1.0) - self.factor)
        return 0

    cdef Table _totals(self, RowStore store, Table class_weights):
        """For regression, set the mean. For classes, return what each held-out row stands for."""
        weights, n_classes = store.weights.data, class_weights.capacity
        if n_classes == 1:
            summed, total = 0.0, 1e-300
            for row in range(store.size):
                summed += fabs(weights[row]) * store.sums.data[row]
                total += fabs(weights[row])
            self.mean = summed / total
            return None
        cdef Table scales = Table(n_classes), held_out = Table(n_classes)
        for row in range(store.size):
            scales.data[<Py_ssize_t>store.targets.data[row]] += fabs(weights[row])
            held_out.data[<Py_ssize_t>store.targets.data[row]] += max(-weights[row], 0.0)
        for c in range(n_classes):
            scales.data[c] *= class_weights.data[c] / max(held_out.data[c], 1e-300)
        return scales
