@cython.final
cdef class RowReservoir:
    """Chooses the rows that a store of fixed size should hold, to stand for all that have come.

    Within a class, every row is as likely to be held (Vitter 1985). A class gives up rows only
    while it has the most, so a rare one is kept whole (Chrysakis and Moens 2020). Regression is one
    class. The store's targets must be kept in step with its choices.
    """

    cdef readonly Py_ssize_t n_classes
    cdef readonly Table seen, held
    cdef RowStore _store
    cdef Random _random

    def __init__(self, RowStore store, Py_ssize_t n_classes, Random random):
        self._store, self._random, self.seen, self.held = store, random, Table(), Table()
        self.recount(n_classes)

    cpdef int recount(self, Py_ssize_t n_classes) except -1:
        """Hear that there are more classes, or that the store has been cut short or loaded."""
        self.n_classes, self.held = n_classes, Table(n_classes)
        for row in range(self._store.size):
            self.held.data[<Py_ssize_t>self._store.targets.data[row] if n_classes > 1 else 0] += 1.0
        return self.seen.reserve(n_classes)

    cpdef void add(self, Py_ssize_t label) noexcept:
        """Count a row for which the store has room."""
        self.seen.data[label] += 1.0
        self.held.data[label] += 1.0

    cpdef Py_ssize_t offer(self, Py_ssize_t label, Py_ssize_t n_rows=1) noexcept:
        """The row of a full store that a new one replaces, or −1. It is one in `n_rows`."""
        cdef Py_ssize_t largest = 0
        seen, held = self.seen.data, self.held.data
        for c in range(self.n_classes):
            largest = c if held[c] > held[largest] else largest
        cdef bint is_whole = n_rows * held[label] >= seen[label] or held[label] == 0
        seen[label] += n_rows
        if is_whole and held[label] + 1.0 < held[largest]:
            held[largest] -= 1.0
            held[label] += 1.0
            return self._any_row_of(largest)
        cdef bint is_kept = self._random.below(<Py_ssize_t>seen[label]) < n_rows * held[label]
        return self._any_row_of(label) if is_kept else -1

    cdef Py_ssize_t _any_row_of(self, Py_ssize_t label) noexcept:
        """Few draws are needed, since only a large class is ever asked for."""
        while True:
            row = self._random.below(self._store.size)
            if self.n_classes == 1 or self._store.targets.data[row] == label:
                return row

    cpdef void weigh(self, Table weights) noexcept:
        """Write how many rows each held row of a class stands for."""
        for c in range(self.n_classes):
            weights.data[c] = max(self.seen.data[c], 1.0) / max(self.held.data[c], 1.0)
