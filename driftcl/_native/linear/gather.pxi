# The inner loops of a linear model with many outputs. A table has a row for each feature, and
# `width` cells in a row. Columns are taken in blocks, so that a block stays in registers.

cdef inline double sum_column(
    const double* column,
    Py_ssize_t width,
    const Py_ssize_t* rows,
    const double* factors,
    Py_ssize_t n,
) noexcept nogil:
    cdef double total = 0.0
    for i in range(n):
        total += factors[i] * column[rows[i] * width]
    return total


cdef inline void move_column(
    double step,
    double* column,
    Py_ssize_t width,
    const Py_ssize_t* rows,
    const double* factors,
    Py_ssize_t n,
) noexcept nogil:
    for i in range(n):
        column[rows[i] * width] += factors[i] * step


cdef simd_void sum_rows(
    double* totals,
    Py_ssize_t n_columns,
    const double* table,
    Py_ssize_t width,
    const Py_ssize_t* rows,
    const double* factors,
    Py_ssize_t n,
) noexcept nogil:
    """totals = Σ factors[i] × table[rows[i], :n_columns]."""
    while n_columns >= 3 * LANES:
        sum_block(totals, 3, 0, table, width, rows, factors, n)
        totals, table, n_columns = totals + 3 * LANES, table + 3 * LANES, n_columns - 3 * LANES
    while n_columns >= LANES + 2:
        sum_block(totals, 1, 2, table, width, rows, factors, n)
        totals, table, n_columns = totals + LANES + 2, table + LANES + 2, n_columns - LANES - 2
    if n_columns == 1:
        sum_block(totals, 0, 1, table, width, rows, factors, n)
    elif n_columns == 2:
        sum_block(totals, 0, 2, table, width, rows, factors, n)
    elif n_columns == 3:
        sum_block(totals, 0, 3, table, width, rows, factors, n)
    elif n_columns == LANES:
        sum_block(totals, 1, 0, table, width, rows, factors, n)
    elif n_columns:
        sum_block(totals, 1, 1, table, width, rows, factors, n)


cdef simd_void move_rows(
    const double* steps,
    Py_ssize_t n_columns,
    double* table,
    Py_ssize_t width,
    const Py_ssize_t* rows,
    const double* factors,
    Py_ssize_t n,
) noexcept nogil:
    """table[rows[i], :n_columns] += factors[i] × steps, for each i."""
    while n_columns >= 3 * LANES:
        move_block(steps, 3, 0, table, width, rows, factors, n)
        steps, table, n_columns = steps + 3 * LANES, table + 3 * LANES, n_columns - 3 * LANES
    while n_columns >= LANES + 2:
        move_block(steps, 1, 2, table, width, rows, factors, n)
        steps, table, n_columns = steps + LANES + 2, table + LANES + 2, n_columns - LANES - 2
    if n_columns == 1:
        move_block(steps, 0, 1, table, width, rows, factors, n)
    elif n_columns == 2:
        move_block(steps, 0, 2, table, width, rows, factors, n)
    elif n_columns == 3:
        move_block(steps, 0, 3, table, width, rows, factors, n)
    elif n_columns == LANES:
        move_block(steps, 1, 0, table, width, rows, factors, n)
    elif n_columns:
        move_block(steps, 1, 1, table, width, rows, factors, n)


cdef inline void sum_block(
    double* totals,
    Py_ssize_t n_vectors,
    Py_ssize_t n_singles,
    const double* table,
    Py_ssize_t width,
    const Py_ssize_t* rows,
    const double* factors,
    Py_ssize_t n,
) noexcept nogil:
    cdef lanes a = ZEROS, b = ZEROS, c = ZEROS
    cdef double d = 0.0, e = 0.0, f = 0.0
    cdef const double* cells
    for i in range(n):
        factor, cells = factors[i], table + rows[i] * width
        if n_vectors:
            a += factor * (<const lanes*>cells)[0]
        if n_vectors == 3:
            b += factor * (<const lanes*>cells)[1]
            c += factor * (<const lanes*>cells)[2]
        if n_singles > 0:
            d += factor * cells[n_vectors * LANES]
        if n_singles > 1:
            e += factor * cells[n_vectors * LANES + 1]
        if n_singles > 2:
            f += factor * cells[n_vectors * LANES + 2]
    if n_vectors:
        (<lanes*>totals)[0] = a
    if n_vectors == 3:
        (<lanes*>totals)[1] = b
        (<lanes*>totals)[2] = c
    if n_singles > 0:
        totals[n_vectors * LANES] = d
    if n_singles > 1:
        totals[n_vectors * LANES + 1] = e
    if n_singles > 2:
        totals[n_vectors * LANES + 2] = f


cdef inline void move_block(
    const double* steps,
    Py_ssize_t n_vectors,
    Py_ssize_t n_singles,
    double* table,
    Py_ssize_t width,
    const Py_ssize_t* rows,
    const double* factors,
    Py_ssize_t n,
) noexcept nogil:
    cdef lanes[3] vectors
    cdef double[3] singles
    for k in range(n_vectors):
        vectors[k] = (<const lanes*>steps)[k]
    for k in range(n_singles):
        singles[k] = steps[n_vectors * LANES + k]
    for i in range(n):
        factor, cells = factors[i], table + rows[i] * width
        if n_vectors:
            (<lanes*>cells)[0] += factor * vectors[0]
        if n_vectors == 3:
            (<lanes*>cells)[1] += factor * vectors[1]
            (<lanes*>cells)[2] += factor * vectors[2]
        for k in range(n_singles):
            cells[n_vectors * LANES + k] += factor * singles[k]
