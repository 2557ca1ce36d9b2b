# With summed residuals G and Hessians H, a leaf's value is G / (H + l2), and it lowers twice the
# loss by G² / (H + l2). A split's gain is that of its two halves less that of the whole.

# Of splits that differ only by rounding the first wins, so that machines agree.
cdef const double CLEARLY = 1.0 + 2e-5
# Sorting a category's levels by their residuals would find a gain in pure noise, of about 2/π for
# each level. So each level but two costs this much, or more where a linear effect is in doubt.
cdef const double LEVEL_COST = 0.6
cdef const double DOUBTFUL_LEVEL_COST = 1.3
# Levels are sorted as if each had this many more of the smallest leaves' worth of average rows.
cdef const double LEVEL_PRIOR = 2.0


cdef struct SplitParams:
    double l2
    double min_hessian  # of each half


# A leaf, whose rows lie from `start` to `stop`, and the best split of it so far.
cdef struct Leaf:
    Py_ssize_t start, stop
    float* histogram
    double residual, hessian
    Py_ssize_t column  # negative until a split beats the gain that it started with
    double gain, left_residual, left_hessian
    uint64_t right_bins
    Py_ssize_t last_left_bin  # of a column of numbers, and else negative


cdef inline void try_thresholds(
    Leaf* leaf, const float* cells, Py_ssize_t column, Py_ssize_t n_bins, SplitParams params
) noexcept nogil:
    """Try a column of numbers, given its cells of the leaf's histogram."""
    scan_bins(leaf, cells, column, n_bins, False, params)
    if cells[2 * MISSING_BIN + 1] > 0.01 * params.min_hessian:
        scan_bins(leaf, cells, column, n_bins, True, params)
    elif leaf.column == column and 2.0 * leaf.left_hessian > CLEARLY * leaf.hessian:
        leaf.right_bins ^= MISSING_BIT  # with none to learn from, missing values go with the most


cdef void scan_bins(
    Leaf* leaf,
    const float* cells,
    Py_ssize_t column,
    Py_ssize_t n_bins,
    bint missing_go_left,
    SplitParams params,
) noexcept nogil:
    cdef float[N_BINS] residuals, lefts, gains
    cdef float residual = cells[2 * MISSING_BIN] if missing_go_left else 0.0
    cdef float left = params.l2 + (cells[2 * MISSING_BIN + 1] if missing_go_left else 0.0)
    for b in range(n_bins):
        residual += cells[2 * b]
        left += cells[2 * b + 1]
        residuals[b], lefts[b] = residual, left
    whole = leaf.residual * leaf.residual / (leaf.hessian + params.l2)
    cdef float total = leaf.residual, both = leaf.hessian + 2.0 * params.l2
    cdef float least = params.min_hessian + params.l2, bar = CLEARLY * (leaf.gain + whole)
    cdef float right, rest, gain, tiny = 1e-30, nothing = 0.0, excess = 0.0
    for b in range(n_bins):  # written so that the compiler takes several bins at a time
        residual, left = residuals[b], lefts[b]
        right, rest = both - left, total - residual
        gain = (residual * residual * right + rest * rest * left) / max(left * right, tiny)
        gains[b] = gain = gain if min(left, right) >= least else nothing
        excess += max(gain - bar, nothing)
    if not excess > 0:
        return
    cdef Py_ssize_t found = 0
    for b in range(n_bins):
        if gains[b] > bar:
            found, bar = b, CLEARLY * gains[b]
    leaf.gain, leaf.column, leaf.last_left_bin = gains[found] - whole, column, found
    leaf.left_residual, leaf.left_hessian = residuals[found], lefts[found] - params.l2
    leaf.right_bins = MISSING_BIT - (1ULL << (found + 1))
    if not missing_go_left:
        leaf.right_bins |= MISSING_BIT


cdef void try_levels(
    Leaf* leaf, const float* cells, Py_ssize_t column, double level_cost, SplitParams params
) noexcept nogil:
    """Try a category. Its best split is a threshold on the levels' values (Fisher 1958)."""
    cdef Py_ssize_t[N_BINS] order
    cdef double[N_BINS] keys
    cdef Py_ssize_t i, n = 0
    cdef uint64_t seen = 0, listed = 0
    mean, prior = leaf.residual / (leaf.hessian + params.l2), LEVEL_PRIOR * params.min_hessian
    for b in range(<Py_ssize_t>N_BINS):
        if cells[2 * b + 1] > 0.01 * params.min_hessian:
            key, i = (cells[2 * b] + prior * mean) / (cells[2 * b + 1] + prior), n
            while i > 0 and keys[i - 1] > key:
                keys[i], order[i], i = keys[i - 1], order[i - 1], i - 1
            keys[i], order[i], n = key, b, n + 1
            seen |= 1ULL << b
    cdef double residual = 0.0, left = 0.0, bar = leaf.residual * mean + (n - 2) * level_cost
    for i in range(n - 1):
        residual += cells[2 * order[i]]
        left += cells[2 * order[i] + 1]
        listed |= 1ULL << order[i]
        right, rest = leaf.hessian - left, leaf.residual - residual
        if left < params.min_hessian or right < params.min_hessian:
            continue
        gain = residual * residual / (left + params.l2) + rest * rest / (right + params.l2) - bar
        if gain + bar > CLEARLY * (leaf.gain + bar):
            leaf.gain, leaf.column, leaf.last_left_bin = gain, column, -1
            # Levels that it has not seen go left, which is made the larger half.
            if CLEARLY * left >= right:
                leaf.left_residual, leaf.left_hessian = residual, left
                leaf.right_bins = seen ^ listed
            else:
                leaf.left_residual, leaf.left_hessian, leaf.right_bins = rest, right, listed
