cdef struct Products:
    # A row's inner products with the centre, and with a correction.
    double centre
    double correction


@cython.final
cdef class Example:
    """A row and its target. If it `is_dense` it has a value for each feature, and else non-zeros.

    Either way the intercept's value comes first.
    """

    cdef readonly Table values
    cdef readonly Indices indices
    cdef public Py_ssize_t size
    cdef public bint is_dense
    cdef public double squared_norm, target, weight

    def __init__(self):
        self.values, self.indices = Table(), Indices()
        self.size, self.is_dense = 1, True

    cdef int read(self, Row row, Py_ssize_t n_features, double intercept) except -1:
        """Copy a row's features. A missing value counts as zero."""
        cdef Py_ssize_t i, n = row.size, count = 1
        if 2 * n + 2 > self.values.capacity or n >= self.indices.capacity:
            self.values.reserve(2 * n + 2)
            self.indices.reserve(n + 1)
        cdef Py_ssize_t* indices = row.indices.data
        cdef Py_ssize_t* kept = self.indices.data
        cdef double* source = row.values.data
        cdef double* values = self.values.data
        self.size, self.is_dense = n_features, False
        if n + 1 == n_features:
            copy_if_in_order(values + 1, source, indices, n, &self.is_dense)
        if not self.is_dense:
            for i in range(n):
                count += fabs(source[i]) > 0
            if 2 * count >= n_features:
                self.is_dense = True
                if count < n_features:
                    fill(values, 0.0, n_features)
                for i in range(n):
                    if fabs(source[i]) > 0:
                        values[indices[i]] = source[i]
            else:
                kept[0], count = 0, 1
                for i in range(n):
                    kept[count], values[count] = indices[i], source[i]
                    count += fabs(source[i]) > 0
                self.size = count
        values[0] = intercept
        return 0

    cdef void set_target(self, double target, double weight) noexcept nogil:
        cdef Products squares
        dot_both(self.values.data, self.values.data, self.values.data, self.size, &squares)
        self.target, self.weight, self.squared_norm = target, weight, squares.centre

    cdef Example copy(self):
        cdef Example copy = Example.__new__(Example)
        copy.values, copy.indices = Table(self.size), Indices(1 if self.is_dense else self.size)
        memcpy(copy.values.data, self.values.data, self.size * sizeof(double))
        if not self.is_dense:
            memcpy(copy.indices.data, self.indices.data, self.size * sizeof(Py_ssize_t))
        copy.size, copy.is_dense, copy.squared_norm = self.size, self.is_dense, self.squared_norm
        copy.target, copy.weight = self.target, self.weight
        return copy

    cdef inline Products products(
        self, const double* centre, const double* correction
    ) noexcept nogil:
        cdef Products found
        cdef const double* values = self.values.data
        cdef const Py_ssize_t* indices = self.indices.data
        if self.is_dense:
            dot_both(centre, correction, values, self.size, &found)
            return found
        cdef double with_centre = 0.0, with_correction = 0.0
        for i in range(self.size):
            with_centre += centre[indices[i]] * values[i]
            with_correction += correction[indices[i]] * values[i]
        found.centre, found.correction = with_centre, with_correction
        return found

    cdef inline void add_to(self, double* weights, double factor) noexcept nogil:
        cdef double* values = self.values.data
        cdef const Py_ssize_t* indices = self.indices.data
        if self.is_dense:
            add_dense(weights, values, factor, self.size)
        else:
            for i in range(self.size):
                weights[indices[i]] += factor * values[i]


cdef simd_void copy_if_in_order(
    restrict_double values,
    restrict_double source,
    const Py_ssize_t* indices,
    Py_ssize_t n,
    bint* is_copied,
) noexcept nogil:
    """The usual row takes one pass: none of its values is out of order, zero or missing."""
    cdef Py_ssize_t n_others = 0
    for i in range(n):
        values[i] = source[i]
        n_others += (indices[i] != i + 1) | (not fabs(source[i]) > 0)
    is_copied[0] = n_others == 0


cdef simd_void dot_both(
    const double* centre, const double* correction, const double* x, Py_ssize_t n, Products* found
) noexcept nogil:
    cdef double with_centre = 0.0, with_correction = 0.0
    for i in range(n):
        with_centre += centre[i] * x[i]
        with_correction += correction[i] * x[i]
    found.centre, found.correction = with_centre, with_correction


cdef simd_void add_dense(
    restrict_double weights, restrict_double x, double factor, Py_ssize_t n
) noexcept nogil:
    add_scaled(weights, x, factor, n)
