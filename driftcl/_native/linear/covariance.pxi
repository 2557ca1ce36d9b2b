cdef const Py_ssize_t GROUP = 4  # columns that are taken together, and so share their loads


@cython.final
cdef class Covariance:
    """The covariance of a weight vector, as P = U·D·Uᵀ with U unit upper triangular (Bierman 1977).

    In this form P stays symmetric and positive however long the stream, and a feature's offset is
    subtracted before anything is squared. Row j of `columns` holds U[0..j, j]. All tables are
    padded with zeros to a multiple of `GROUP`.
    """

    cdef readonly Py_ssize_t size
    cdef readonly Table columns, diagonal, gain
    cdef Table _u, _projected, _steps, _weights

    def __init__(self):
        self.columns, self.diagonal, self.gain = Table(GROUP, GROUP), Table(GROUP), Table(GROUP)
        self._u, self._projected = Table(GROUP), Table(GROUP)
        self._steps, self._weights = Table(GROUP), Table(GROUP)

    cpdef int append(self, double variance, double pivot) except -1:
        """Add a weight. Weight 0, the intercept, makes up for any change of it at `pivot`."""
        cdef Table table
        last = self.size
        self.size += 1
        if self.size > self.columns.width:
            self.columns.widen((last + last // 2) // GROUP * GROUP + GROUP)
            for table in (
                self.columns, self.diagonal, self.gain,
                self._u, self._projected, self._steps, self._weights,
            ):
                table.reserve(self.columns.width)
        self.diagonal.data[last] = variance
        self.columns.row(last)[0] = -pivot
        self.columns.row(last)[last] = 1.0
        return 0

    cpdef double project(self, Table u) noexcept nogil:
        """Return uᵀPu, and keep Uᵀu for `observe`."""
        projected, diagonal, total = self._projected.data, self.diagonal.data, 0.0
        memcpy(self._u.data, u.data, self.size * sizeof(double))
        project_columns(self.columns.data, self.columns.width, self.size, self._u.data, projected)
        for j in range(padded(self.size)):
            total += diagonal[j] * projected[j] * projected[j]
        return total

    cpdef void observe(self, double noise) noexcept nogil:
        """P ← P − PuuᵀP / (noise + uᵀPu) for the u just projected. Leaves the old Pu in `gain`."""
        projected, diagonal = self._projected.data, self.diagonal.data
        steps, weights, inverse = self._steps.data, self._weights.data, 1.0 / noise
        for j in range(self.size):
            along, variance, before = projected[j], diagonal[j], noise
            weights[j], steps[j] = variance * along, -along * inverse
            noise += variance * along * along
            inverse = 1.0 / noise
            diagonal[j] = variance * (before * inverse)
        update_columns(
            self.columns.data, self.columns.width, self.size, steps, weights, self.gain.data
        )

    cpdef double variance(self, Py_ssize_t position) noexcept nogil:
        total = 0.0
        for j in range(position, self.size):
            total += self.diagonal.data[j] * self.columns.row(j)[position] ** 2
        return total

    cpdef void inflate(self, Py_ssize_t position, double variance, double pivot) noexcept:
        """P ← P + variance·aaᵀ for a = e_position − pivot·e₀ (Agee and Turner 1972)."""
        a = self._projected.data
        fill(a, 0.0, position)
        a[0], a[position] = -pivot, 1.0
        for j in range(position, -1, -1):
            column, along = self.columns.row(j), a[j]
            grown = self.diagonal.data[j] + variance * along * along
            if grown > 0:
                step = along * variance / grown
                variance *= self.diagonal.data[j] / grown
                self.diagonal.data[j] = grown
                for i in range(j):
                    a[i] -= along * column[i]
                    column[i] += step * a[i]


cdef simd_void project_columns(
    restrict_double columns,
    Py_ssize_t width,
    Py_ssize_t size,
    restrict_double u,
    restrict_double projected,
) noexcept nogil:
    """projected = Uᵀu."""
    for group in range((size + GROUP - 1) // GROUP):
        first, a, b, c, d = group * GROUP, 0.0, 0.0, 0.0, 0.0
        for i in range((group + 1) * GROUP):
            a += columns[first * width + i] * u[i]
            b += columns[(first + 1) * width + i] * u[i]
            c += columns[(first + 2) * width + i] * u[i]
            d += columns[(first + 3) * width + i] * u[i]
        projected[first], projected[first + 1] = a, b
        projected[first + 2], projected[first + 3] = c, d


cdef simd_void update_columns(
    restrict_double columns,
    Py_ssize_t width,
    Py_ssize_t size,
    restrict_double steps,
    restrict_double weights,
    restrict_double gain,
) noexcept nogil:
    """For each column j in order: it takes steps[j] × gain, and gain takes weights[j] × it."""
    cdef lanes total, old
    cdef lanes* cells
    for group in range((size + GROUP - 1) // GROUP):
        first = group * GROUP
        fill(gain + first, 0.0, GROUP)
        for i in range((first + GROUP) // LANES):
            total = (<lanes*>gain)[i]
            for j in range(first, first + GROUP):
                cells = <lanes*>(columns + j * width) + i
                old = cells[0]
                cells[0] = old + steps[j] * total
                total += weights[j] * old
            (<lanes*>gain)[i] = total
