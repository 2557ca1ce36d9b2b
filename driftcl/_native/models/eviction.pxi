cdef const double STALE_SHARE = 0.01  # of the rows since it came; a commoner feature always stays
cdef const double EVICTED_SHARE = 0.25  # at a time, since each time visits every table
cdef const double SEARCHED_PER_ROW = 256.0  # features, which spaces out searches in vain


cdef bint evict_rarest(Reader reader, Model model, LinearModel linear, IdModel ids) except -1:
    """Free the indices of the numbers and levels that have come least often. False if none has."""
    cdef Preprocessor preprocessor = linear.preprocessor
    cdef FeatureStatistics statistics = preprocessor.statistics
    cdef Py_ssize_t n = statistics.n_features
    cdef Table shares = Table(n)
    for feature in range(n):
        stats, kind = statistics.of(feature), reader.kinds[feature]
        shares.data[feature] = stats.count / (statistics.rows - stats.first_row)
        if stats.is_never_zero or not (kind is FeatureKind.NUMBER or kind is FeatureKind.LEVEL):
            shares.data[feature] = 1.0
    is_needed = shares.flat >= STALE_SHARE
    is_needed[preprocessor.dense.flat[: preprocessor.n_dense]] = True
    is_needed[ids.columns.features.flat[: ids.columns.size]] = True
    is_needed[[found[0] for found in preprocessor.sentinels.found]] = True
    model.mark_needed(is_needed)
    free = np.flatnonzero(~is_needed)
    stale = free[np.argsort(shares.flat[free], kind="stable")[: int(EVICTED_SHARE * n + 1)]]
    if not len(stale):
        return False
    is_stale = np.zeros(n, bool)
    is_stale[stale] = True
    model.evict(is_stale)
    reader.evict(stale.tolist())
    linear.least_squares.priors.reindex(n)
    ids.columns.reindex(ids.columns.features.flat[1 : ids.columns.size].tolist())
    return True
