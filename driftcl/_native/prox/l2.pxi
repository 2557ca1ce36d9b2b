# Repeated combinations make the basis ever nearer singular. Past this growth of rounding errors, or
# below this determinant, it is multiplied into the stored vectors, which visits every feature.
cdef const double MAX_ERROR_GROWTH = 1e5
cdef const double MIN_DETERMINANT = 1e-100


@cython.final
cdef class Basis:
    """Keeps the cost of a step with an l2 penalty in proportion to the row's non-zeros.

    The penalty replaces one of θ, ν and ν′ by a linear combination of the three. So they are held
    as a 3 × 3 `matrix` times three stored vectors, and a combination changes the matrix alone. The
    norms that the proximal step needs come from `gram`, the inner products of θ, ν and ν′. The
    intercept takes no part in either, because it is not penalised. The corrections' scales are 1.
    """

    cdef readonly Table matrix, gram

    def __init__(self):
        self.matrix, self.gram = Table(3, 3), Table(3, 3)
        self.restart(0.0)

    cdef void restart(self, double squared_norm) noexcept nogil:
        """The identity, for a θ of this squared norm and ν = ν′ = 0."""
        for cell in range(9):
            self.matrix.data[cell], self.gram.data[cell] = cell % 4 == 0, 0.0
        self.gram.data[CENTRE] = squared_norm

    cdef void combine(self, int k, double a, double b, double c) noexcept nogil:
        """Vector k ← aθ + bν + cν′."""
        cdef double* matrix = self.matrix.data
        cdef double* gram = self.gram.data
        for j in range(3):
            matrix[3 * k + j] = a * matrix[j] + b * matrix[3 + j] + c * matrix[6 + j]
            gram[3 * k + j] = a * gram[j] + b * gram[3 + j] + c * gram[6 + j]
        for j in range(3):
            gram[3 * j + k] = a * gram[3 * j] + b * gram[3 * j + 1] + c * gram[3 * j + 2]

    cdef bint invert(self, int k, double* column) noexcept nogil:
        """Find column k of the matrix's inverse. False if that cannot be done accurately."""
        cdef const double* matrix = self.matrix.data
        cdef const double* upper = matrix + 3 * ((k + 1) % 3)
        cdef const double* lower = matrix + 3 * ((k + 2) % 3)
        cdef double plus, minus, norm, determinant = 0.0, error = 0.0
        cdef int j, after = 1, before = 2
        for j in range(3):
            plus, minus = upper[after] * lower[before], upper[before] * lower[after]
            column[j] = plus - minus
            determinant += matrix[3 * k + j] * column[j]
            norm = fabs(matrix[j]) + fabs(matrix[3 + j]) + fabs(matrix[6 + j])
            error += norm * (fabs(plus) + fabs(minus))
            after, before = before, j
        if not is_accurate(determinant, error):
            return False
        for j in range(3):
            column[j] /= determinant
        return True


cdef inline bint is_accurate(double determinant, double error) noexcept nogil:
    return fabs(determinant) > MIN_DETERMINANT and error < MAX_ERROR_GROWTH * fabs(determinant)


cdef inline double* stored_vector(Weights weights, int k) noexcept nogil:
    if k == CENTRE:
        return weights.centre.data
    return weights.current.values.data if k == CURRENT else weights.past.values.data


cdef double value_in_basis(Weights weights, int k, Py_ssize_t i) noexcept nogil:
    """Feature i's weight in vector k."""
    if i == 0:
        return stored_vector(weights, k)[0]
    cdef const double* row = weights.basis.matrix.data + 3 * k
    return (
        row[CENTRE] * weights.centre.data[i]
        + row[CURRENT] * weights.current.values.data[i]
        + row[PAST] * weights.past.values.data[i]
    )


cdef void penalised_products(Weights weights, Example x, double* products) noexcept nogil:
    """θ·x, ν·x and ν′·x, without the intercept."""
    cdef const double* current = weights.current.values.data
    cdef const double* past = weights.past.values.data
    cdef const double* matrix = weights.basis.matrix.data
    cdef Products stored = x.products(weights.centre.data, current)
    cdef double first = x.values.data[0], c = 0.0
    cdef double a = stored.centre - weights.centre.data[0] * first
    cdef double b = stored.correction - current[0] * first
    if weights.past.n_support:
        c = x.products(past, past).centre - past[0] * first
    for k in range(3):
        products[k] = matrix[3 * k] * a + matrix[3 * k + 1] * b + matrix[3 * k + 2] * c


cdef Products products_in_basis(Weights weights, Example x, Correction correction) noexcept nogil:
    cdef double[3] products
    cdef Products found
    penalised_products(weights, x, products)
    found.centre = products[CENTRE] + weights.centre.data[0] * x.values.data[0]
    found.correction = products[correction.position] + correction.values.data[0] * x.values.data[0]
    return found


cdef double update_correction_with_l2(
    Weights weights,
    Correction correction,
    Example x,
    Products found,
    double length,
    const Rates* rates,
) noexcept nogil:
    """ν ← prox(ν − η·l2·(θ + ν) − length·x). Returns the new ν·x."""
    cdef int k = correction.position
    cdef const double* gram = weights.basis.gram.data
    cdef double decay = min(rates.lr * rates.l2, 1.0), kept = 1.0 - decay
    cdef double intercept = correction.values.data[0]
    cdef double unpenalised = (weights.centre.data[0] + intercept) * x.values.data[0]
    # ν·x and ‖ν‖² as they would be after ν ← ν − decay·(θ + ν).
    cdef double product = found.correction - decay * (found.centre + found.correction - unpenalised)
    cdef double squared_norm = (
        kept * (kept * gram[4 * k] - 2.0 * decay * gram[k]) + decay * decay * gram[CENTRE]
    )
    squared_norm += intercept * intercept - length * (2.0 * product - length * x.squared_norm)
    cdef double factor = shrinkage(correction, squared_norm, rates)
    if factor == 0:
        if k == CURRENT:
            clear_in_basis(weights, correction, weights.past)
        else:
            clear_in_basis(weights, correction, weights.current)
        return 0.0
    kept *= factor
    weights.basis.combine(k, -decay * factor, kept * (k == CURRENT), kept * (k == PAST))
    correction.values.data[0] = intercept * factor
    add_in_basis(weights, k, x, -length * factor)
    return factor * (product - length * x.squared_norm)


cdef void update_centre_with_l2(
    Weights weights,
    Example x,
    double length,
    Example replayed,
    double past_length,
    const Rates* rates,
) noexcept nogil:
    cdef double decay = min(rates.shared_lr * rates.l2, 1.0), past = rates.past_weight
    weights.basis.combine(CENTRE, 1.0 - decay, -decay * (1.0 - past), -decay * past)
    if replayed is not None:
        add_in_basis(weights, CENTRE, replayed, -past_length)
    add_in_basis(weights, CENTRE, x, -length)


cdef void add_in_basis(Weights weights, int k, Example x, double factor) noexcept nogil:
    """Vector k ← itself + factor·x."""
    cdef double[3] column, products
    if not weights.basis.invert(k, column):
        reset_basis(weights)
        weights.basis.invert(k, column)
    penalised_products(weights, x, products)
    cdef double* gram = weights.basis.gram.data
    cdef double* stored
    cdef double intercept, first = x.values.data[0]
    cdef int j
    for j in range(3):
        gram[3 * k + j] += factor * products[j]
        gram[3 * j + k] += factor * products[j]
    gram[4 * k] += factor * factor * (x.squared_norm - first * first)
    for j in range(3):
        if column[j] or j == k:
            stored = stored_vector(weights, j)
            intercept = stored[0] + (factor * first if j == k else 0.0)
            if j == CENTRE:
                x.add_to(stored, factor * column[j])
            elif j == CURRENT:
                weights.current.add(x, factor * column[j])
            else:
                weights.past.add(x, factor * column[j])
            stored[0] = intercept


cdef void clear_in_basis(Weights weights, Correction cleared, Correction other) noexcept nogil:
    """Set a correction to zero. The share of its stored vector in the other two moves to theirs."""
    cdef int k = cleared.position, j = other.position
    cdef double* matrix = weights.basis.matrix.data
    cdef double* gram = weights.basis.gram.data
    cdef double plus = matrix[0] * matrix[4 * j], minus = matrix[j] * matrix[3 * j]
    if not is_accurate(plus - minus, fabs(plus) + fabs(minus)):
        reset_basis(weights)
        plus, minus = 1.0, 0.0
    cdef double* values = cleared.values.data
    cdef double* centre = weights.centre.data
    cdef double* others = other.values.data
    cdef double to_centre, to_other
    cdef Py_ssize_t i, index, n = cleared.n_support
    if n:
        to_centre = (matrix[k] * matrix[4 * j] - matrix[j] * matrix[3 * j + k]) / (plus - minus)
        to_other = (matrix[0] * matrix[3 * j + k] - matrix[k] * matrix[3 * j]) / (plus - minus)
        values[0] = 0.0
        for i in range(weights.size if n == ALL else n):
            index = i if n == ALL else cleared.support.data[i]
            centre[index] += to_centre * values[index]
            others[index] += to_other * values[index]
            values[index] = 0.0
        if to_other:
            other.extend_support(cleared.support, n)
        cleared.n_support = 0
    for i in range(3):
        matrix[3 * k + i] = matrix[3 * i + k] = i == k
        gram[3 * k + i] = gram[3 * i + k] = 0.0


cdef void reset_basis(Weights weights) noexcept nogil:
    """Multiply the matrix in, and compute `gram` afresh, without its rounding errors."""
    cdef double* centre = weights.centre.data
    cdef double* current = weights.current.values.data
    cdef double* past = weights.past.values.data
    cdef double* gram = weights.basis.gram.data
    cdef double[9] m
    cdef double u, v, w
    cdef int j, k
    memcpy(m, weights.basis.matrix.data, sizeof(m))
    for i in range(1, weights.size):
        u, v, w = centre[i], current[i], past[i]
        centre[i] = m[0] * u + m[1] * v + m[2] * w
        current[i] = m[3] * u + m[4] * v + m[5] * w
        past[i] = m[6] * u + m[7] * v + m[8] * w
    if m[3] or m[5] or weights.current.n_support:
        weights.current.n_support = ALL
    if m[6] or m[7] or weights.past.n_support:
        weights.past.n_support = ALL
    weights.basis.restart(0.0)
    for k in range(3):
        for j in range(k + 1):
            u = dot(stored_vector(weights, k) + 1, stored_vector(weights, j) + 1, weights.size - 1)
            gram[3 * k + j] = gram[3 * j + k] = u
