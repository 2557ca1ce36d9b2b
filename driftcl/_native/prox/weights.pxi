cdef enum:  # θ, ν and ν′, as the rows and columns of a `Basis`
    CENTRE
    CURRENT
    PAST

cdef enum:
    ALL = -1  # in place of a number of indices


@cython.final
cdef class Correction:
    """ν = scale × values, so that shrinking it is one multiplication. `constant` is that of its λ.

    `support` lists the indices that may be non-zero, unless `n_support` is `ALL`.
    """

    cdef readonly Table values
    cdef public double constant, scale, squared_norm
    cdef Indices support
    cdef Py_ssize_t n_support, size
    cdef int position  # CURRENT or PAST

    def __init__(self, int position):
        self.values, self.support, self.position = Table(), Indices(), position
        self.n_support, self.size, self.scale = ALL, 1, 1.0

    cdef int resize(self, Py_ssize_t size) except -1:
        if size > self.values.capacity:
            self.values.reserve(size)
            self.support.reserve(size // 8)  # past this many, clearing all is about as quick
        self.size = size
        return 0

    cdef inline void extend_support(self, Indices indices, Py_ssize_t n) noexcept nogil:
        if n == ALL or self.n_support + n > self.support.capacity:
            self.n_support = ALL
        elif self.n_support != ALL:
            memcpy(self.support.data + self.n_support, indices.data, n * sizeof(Py_ssize_t))
            self.n_support += n

    cdef inline void add(self, Example x, double factor) noexcept nogil:
        """values ← values + factor·x."""
        x.add_to(self.values.data, factor)
        self.extend_support(x.indices, ALL if x.is_dense else x.size)

    cdef inline void clear(self) noexcept nogil:
        if self.n_support == ALL:
            fill(self.values.data, 0.0, self.size)
        for i in range(self.n_support):
            self.values.data[self.support.data[i]] = 0.0
        self.n_support, self.scale, self.squared_norm = 0, 1.0, 0.0

    cdef void rescale(self) noexcept nogil:
        """Multiply the scale in, and compute the norm afresh, without its rounding errors."""
        cdef double* values = self.values.data
        cdef double scale = self.scale
        for i in range(self.size):
            values[i] *= scale
        self.scale, self.squared_norm = 1.0, dot(values, values, self.size)


@cython.final
cdef class Weights:
    """θ, ν and ν′ under one pair of constants. `loss` is their score while the tuner runs.

    With a `basis`, the three stored vectors are the coordinates of θ, ν and ν′ in it: see l2.pxi.
    """

    cdef readonly Table centre
    cdef readonly Correction current, past
    cdef readonly Py_ssize_t size
    cdef public Basis basis
    cdef public double loss

    def __init__(self, Py_ssize_t size=1):
        self.centre, self.current, self.past = Table(), Correction(CURRENT), Correction(PAST)
        self.resize(size)

    cpdef int resize(self, Py_ssize_t size) except -1:
        self.centre.reserve(size)
        self.current.resize(size)
        self.past.resize(size)
        self.size = size
        return 0

    cpdef int use_basis(self, bint is_used) except -1:
        """Store the same θ, ν and ν′ with a basis, or without one."""
        if is_used and self.basis is None:
            self.rescale()
            self.basis = Basis()
            self.rescale()
        elif not is_used and self.basis is not None:
            self.rescale()
            self.basis = None
            self.rescale()
        return 0

    cdef inline Products products(self, Example x, Correction correction) noexcept nogil:
        cdef Products found
        if self.basis is not None:
            return products_in_basis(self, x, correction)
        if correction.n_support:
            found = x.products(self.centre.data, correction.values.data)
            found.correction *= correction.scale
        else:  # it is zero, and need not be fetched from memory
            found = x.products(self.centre.data, self.centre.data)
            found.correction = 0.0
        return found

    cdef inline double centre_at(self, Py_ssize_t i) noexcept nogil:
        return self.centre.data[i] if self.basis is None else value_in_basis(self, CENTRE, i)

    cdef inline double correction_at(self, Py_ssize_t i) noexcept nogil:
        if self.basis is None:
            return self.current.scale * self.current.values.data[i]
        return value_in_basis(self, CURRENT, i)

    cpdef Table to_table(self, bint with_correction):
        """θ, or θ + ν."""
        cdef Table table = Table(self.size)
        for i in range(self.size):
            table.data[i] = self.centre_at(i) + (self.correction_at(i) if with_correction else 0.0)
        return table

    cdef void rescale(self) noexcept nogil:
        if self.basis is None:
            self.current.rescale()
            self.past.rescale()
        else:
            reset_basis(self)

    cdef int restart(self, Weights source) except -1:
        """Begin a task with ν = ν′ = 0. `source` has θ: it is itself, or has just restarted."""
        if source is not self:
            self.resize(source.size)
            memcpy(self.centre.data, source.centre.data, self.size * sizeof(double))
        elif self.basis is not None:
            reset_basis(self)
        if self.basis is not None:
            self.basis.restart(source.basis.gram.data[CENTRE])
        self.current.clear()
        self.past.clear()
        self.loss = 0.0
        return 0

    cdef void resume(self, const double* stored, Py_ssize_t size) noexcept nogil:
        """After `restart`, set ν so that θ + ν is `stored`. Features newer than that keep θ."""
        for i in range(size):
            self.current.values.data[i] = stored[i] - self.centre.data[i]
        self.current.n_support = ALL
        self.current.rescale()
        if self.basis is not None:
            reset_basis(self)
