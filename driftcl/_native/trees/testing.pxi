# Lets tests/stages call what Python cannot. Nothing here checks the size of a table.

def _build_histogram(Buffer sums, Buffer binned, ColumnSampler columns, Buffer pairs, Buffer rows):
    cdef const float* cells = <float*>pairs.cells
    build_histogram(<float*>sums.cells, binned, columns, cells, <int32_t*>rows.cells, rows.capacity)


def _subtract_histogram(Buffer whole, Buffer part, Py_ssize_t n_columns):
    subtract_histogram(<float*>whole.cells, <float*>part.cells, n_columns)


def _best_split(Buffer cells, Py_ssize_t column, Py_ssize_t n_bins, double l2, double min_hessian):
    """Search one column of a histogram, which is a category's if `n_bins` is 0."""
    cdef Leaf leaf
    leaf.residual, leaf.hessian = cells.array.sum(0)
    leaf.gain, leaf.column = 0.0, -1
    if n_bins:
        try_thresholds(&leaf, <float*>cells.cells, column, n_bins, SplitParams(l2, min_hessian))
    else:
        try_levels(&leaf, <float*>cells.cells, column, LEVEL_COST, SplitParams(l2, min_hessian))
    if leaf.column >= 0:
        return leaf.column, leaf.gain, leaf.right_bins, leaf.left_residual, leaf.left_hessian


def _find_leaves(RowStore store, Tree tree, TreeGrower grower):
    store.find_leaves(tree, grower.right_bins)


def _class_derivatives(Table direction, Table probabilities, Py_ssize_t label):
    found = class_derivatives(direction.data, probabilities.data, direction.capacity, label)
    return found.gradient, found.hessian


def _refresh_bases(ReservoirForest forest):
    forest.features.refresh(forest.store, forest.store.size)


def _review_tails(ReservoirForest forest):
    forest._review_tails()
