# A histogram has a (residual, Hessian) pair for each of the 64 bins of each column that was drawn.

cdef void build_histogram(
    float* sums,
    Buffer binned,
    ColumnSampler columns,
    const float* pairs,
    int32_t* rows,
    Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t first = 0
    memset(sums, 0, 2 * N_BINS * columns.size * sizeof(float))
    # Four columns at a time share the loads of a row, and do not wait on each other's sums.
    while first + 4 <= columns.size:
        add_rows(sums + 2 * N_BINS * first, binned, columns.columns.data + first, 4, pairs, rows, n)
        first += 4
    if first + 2 <= columns.size:
        add_rows(sums + 2 * N_BINS * first, binned, columns.columns.data + first, 2, pairs, rows, n)
        first += 2
    if first < columns.size:
        add_rows(sums + 2 * N_BINS * first, binned, columns.columns.data + first, 1, pairs, rows, n)


cdef inline void add_rows(
    float* sums,
    Buffer binned,
    const Py_ssize_t* columns,
    Py_ssize_t n_columns,
    const float* pairs,
    const int32_t* rows,
    Py_ssize_t n,
) noexcept nogil:
    """Add the rows to the sums of one, two or four columns."""
    cdef Py_ssize_t row, last = n_columns - 1
    cdef float residual, hessian
    a, b = byte_row(binned, columns[0]), byte_row(binned, columns[min(1, last)])
    c, d = byte_row(binned, columns[min(2, last)]), byte_row(binned, columns[last])
    for i in range(n):
        row = rows[i]
        residual, hessian = pairs[2 * row], pairs[2 * row + 1]
        add_pair(sums + 2 * <Py_ssize_t>a[row], residual, hessian)
        if n_columns > 1:
            add_pair(sums + 2 * (N_BINS + <Py_ssize_t>b[row]), residual, hessian)
        if n_columns > 2:
            add_pair(sums + 2 * (2 * N_BINS + <Py_ssize_t>c[row]), residual, hessian)
            add_pair(sums + 2 * (3 * N_BINS + <Py_ssize_t>d[row]), residual, hessian)


cdef inline void add_pair(float* cell, float residual, float hessian) noexcept nogil:
    cell[0], cell[1] = cell[0] + residual, cell[1] + hessian  # one instruction, in this form


cdef simd_void subtract_histogram(
    float* whole, const float* part, Py_ssize_t n_columns
) noexcept nogil:
    """Take one child's histogram from its parent's, which leaves the other child's."""
    for cell in range(2 * N_BINS * n_columns):
        whole[cell] -= part[cell]
