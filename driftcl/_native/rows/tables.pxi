cdef object zeros = np.zeros
cdef const Py_ssize_t MANY_ROWS = 8192


cdef class Buffer:
    """A growable 2-D NumPy `array`, with a C pointer to its cells. New cells are zero.

    Growing moves the cells, so a pointer must not be kept across `reserve` or `widen`.
    """

    def __cinit__(self):
        untrack(self)

    def __init__(self, Py_ssize_t rows, Py_ssize_t width, dtype):
        self._adopt(zeros((max(rows, 1), width), dtype))

    cdef int _adopt(self, array) except -1:
        cdef Py_buffer view  # a typed memory view would take ten times as long
        PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
        self.array, self.cells = array, view.buf
        PyBuffer_Release(&view)
        self.capacity, self.width = array.shape
        return 0

    cpdef int reserve(self, Py_ssize_t rows) except -1:
        """Make room for at least this many rows."""
        if rows <= self.capacity:
            return 0
        if self.capacity < MANY_ROWS:
            rows = max(rows, self.capacity + self.capacity // 2)
        else:
            # So that no call pauses, steps are small, and the tables of one model take them at
            # different times, and in place unless someone holds a view.
            rows = max(rows, self.capacity + self.capacity // (8 + self.width % 7))
            with contextlib.suppress(ValueError):
                self.array.resize((rows, self.width))
                return self._adopt(self.array)
        grown = zeros((rows, self.width), self.array.dtype)
        grown[: self.capacity] = self.array
        return self._adopt(grown)

    cpdef int widen(self, Py_ssize_t width) except -1:
        """Make the rows at least this wide. Cells keep their row and column."""
        if width > self.width:
            grown = zeros((self.capacity, width), self.array.dtype)
            grown[:, : self.width] = self.array
            self._adopt(grown)
        return 0

    @property
    def flat(self):
        """A 1-D view of all the cells."""
        return self.array.reshape(-1)


cdef class Table(Buffer):
    """A buffer of doubles."""

    def __init__(self, Py_ssize_t rows=1, Py_ssize_t width=1):
        self._adopt(zeros((max(rows, 1), width)))

    cdef int _adopt(self, array) except -1:
        Buffer._adopt(self, array)
        self.data = <double*>self.cells
        return 0


@cython.final
cdef class Indices(Buffer):
    """A buffer of positions."""

    def __init__(self, Py_ssize_t rows=1, Py_ssize_t width=1):
        self._adopt(zeros((max(rows, 1), width), np.intp))

    cdef int _adopt(self, array) except -1:
        Buffer._adopt(self, array)
        self.data = <Py_ssize_t*>self.cells
        return 0


@cython.final
cdef class Random:
    """The SplitMix64 generator, whose whole state is one integer."""

    def __init__(self, seed):
        self.state = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])

    cpdef Py_ssize_t below(self, Py_ssize_t bound) noexcept nogil:
        """Draw from 0, 1, …, bound − 1."""
        self.state += 0x9E3779B97F4A7C15ULL
        cdef uint64_t z = self.state
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
        z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
        return (z ^ (z >> 31)) % <uint64_t>bound
