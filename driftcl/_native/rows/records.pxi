cdef const double RECENT_MEAN_WINDOW = 1000.0  # steady, yet it follows a season


@cython.final
cdef class FeatureVector:
    """The vector u: the intercept, every dense feature, and then the sparse features' non-zeros.

    Dense features are the frequent ones, whose correlations are tracked. Each keeps its position
    for good. Values are clipped and imputed, and stay in the features' own units: statistics shape
    the direction of a step, and never change what an old weight means. `observed` is 0 at a dense
    position that was imputed, and else 1; `has_missing` says whether there is a 0. `new_levels` has
    one feature of each category whose level was never learnt. `outliers` has the numbers that
    were clipped, or pass their range just after others did, and `outlier_offsets` how much of each
    one's distance from its mean is in doubt.
    """

    def __init__(self):
        self.indices, self.values, self.observed = Indices(), Table(), Table()
        self.new_levels, self.outliers, self.outlier_offsets = Indices(), Indices(), Table()
        self.values.data[0] = self.observed.data[0] = 1.0
        self.size = self.n_dense = 1

    cpdef int reserve(self, Py_ssize_t size) except -1:
        self.values.reserve(size)
        self.indices.reserve(self.values.capacity)
        for buffer in (self.new_levels, self.outliers, self.outlier_offsets):
            (<Buffer>buffer).reserve(self.values.capacity)
        return self.observed.reserve(self.values.capacity)


@cython.final
cdef class Moments:
    """The means and the variance of each dense feature, over the stream or over one task.

    Missing values are not counted. `recent_means` imputes them. `means` and `variances` set the
    size of steps, so they cover all rows: over a window, a feature that stands still or a clock
    would seem to have next to no spread, and would get a huge slope from the noise.
    """

    def __init__(self):
        untrack(self)
        self.table = Table(4)
        self.resize(1)

    cpdef int resize(self, Py_ssize_t size) except -1:
        self.table.widen(size)
        self.size = size
        self.counts, self.recent_means = self.table.row(0), self.table.row(1)
        self.means, self.variances = self.table.row(2), self.table.row(3)
        return 0

    cpdef int restart(self, Py_ssize_t position, double mean, double variance) except -1:
        """Start a feature from a guess, which counts as one row."""
        self.resize(max(self.size, position + 1))
        self.counts[position], self.variances[position] = 1.0, variance
        self.recent_means[position] = self.means[position] = mean
        return 0

    cpdef int update(self, FeatureVector x) except -1:
        if self.size < x.n_dense:
            self.resize(x.n_dense)
        update_moments(
            x.values.data, x.observed.data, x.n_dense,
            self.counts, self.recent_means, self.means, self.variances,
        )
        return 0


cdef simd_void update_moments(
    restrict_double values,
    restrict_double observed,
    Py_ssize_t n,
    restrict_double counts,
    restrict_double recent_means,
    restrict_double means,
    restrict_double variances,
) noexcept nogil:
    cdef double share, offset, least = 1.0 / RECENT_MEAN_WINDOW
    for i in range(1, n):
        share, offset = observed[i] / (counts[i] + 1.0), values[i] - means[i]
        counts[i] += observed[i]
        recent_means[i] += max(share, observed[i] * least) * (values[i] - recent_means[i])
        means[i] += share * offset
        variances[i] += share * ((1.0 - share) * offset * offset - variances[i])


@cython.final
cdef class WeightedTarget:
    """A label, as the stages learn from it.

    Attributes
    ----------
    value
        The target, or the number of its class.
    weight, absolute_weight
        The sample weight: relative to an average row, and on one scale for all time. Both include
        `robust_weight`.
    robust_weight
        From 0 to 1. It is small if a feature or the target is an outlier.
    unfiltered_weight
        `weight` as if the target were no outlier.
    deferred_error
        The errors of earlier targets that were taken for outliers, and have now proved real.
    design_effect
        Kish's ratio of rows to effective rows. It is above 1 if sample weights are uneven.
    variance
        The recent mean squared error. Each stage that combines predictions sets it from its own.
    process_noise_scale
        Below 1 if rows tell little, as with a rare class. Weights are then expected to drift less
        in each row.
    max_step
        The most that the row may move a tracker's prediction. Only rare large targets limit it.
    is_repeat
        The row has been learnt before, so its error is no evidence of how good a prediction is.
    """

    def __init__(self, double value=0.0, double weight=1.0, double variance=1.0):
        self.value, self.variance, self.max_step = value, variance, INFINITY
        self.weight = self.absolute_weight = self.unfiltered_weight = weight
        self.robust_weight = self.design_effect = self.process_noise_scale = 1.0


@cython.final
cdef class UpdateDirection:
    """The preconditioned row d ≈ E[uuᵀ]⁻¹u, in `steps`. Along it, scales do not matter.

    `leverage` is uᵀd, which averages the number of weights. `rate` is one over a row's mean Fisher
    information, and turns a residual into a raw prediction. The sparse features' parts of the
    leverage and of the intercept's step are `sparse_leverage` and `sparse_shift`.
    """

    def __init__(self):
        self.steps, self.rate = Table(), 1.0
