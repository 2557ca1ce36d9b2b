cdef const Py_ssize_t EVICTION_DRAWS = 8


cdef struct IdEntry:
    double key
    double uses


@cython.final
cdef class IdTable:
    """A few numbers for each of many keys, in `records`. Record 0 stands for any other key.

    Once it has `max_size` keys, a new one takes the place of the least used among a few that are
    drawn at random. Those that are spared lose some uses, so no idle key stays for ever.
    """

    cdef readonly DelayedTable records
    cdef readonly Table entries
    cdef readonly Random random
    cdef public Py_ssize_t size, max_size
    cdef Indices _heads, _next  # chains of the records with one hash
    cdef Py_ssize_t _mask

    def __init__(self, Py_ssize_t width, Py_ssize_t max_size):
        self.records, self.entries, self.random = DelayedTable(1, width), Table(1, 2), Random(0)
        self.size, self.max_size = 1, max_size
        self.rehash()

    cdef inline IdEntry* _entry(self, Py_ssize_t record) noexcept nogil:
        return <IdEntry*>self.entries.data + record

    cdef inline Py_ssize_t* _head(self, double key) noexcept nogil:
        return self._heads.data + (<Py_ssize_t>key & self._mask)

    cpdef int rehash(self) except -1:
        self._mask = 1
        while self._mask < self.size:
            self._mask = 2 * self._mask + 1
        self._heads, self._next = Indices(self._mask + 1), Indices(self._mask + 1)
        for record in range(1, self.size):
            self._link(record)
        return 0

    cpdef int limit_to(self, Py_ssize_t max_size) except -1:
        """Lower the limit, and drop the latest keys that pass it."""
        self.max_size = max_size
        if self.size <= max_size + 1:
            return 0
        self.size, kept = max_size + 1, self.records.array[: max_size + 1]
        self.records = DelayedTable(self.size, self.records.width)
        self.records.array[:] = kept
        return self.rehash()

    cdef inline void _link(self, Py_ssize_t record) noexcept:
        head = self._head(self._entry(record).key)
        self._next.data[record], head[0] = head[0], record

    cpdef Py_ssize_t find(self, double key) noexcept nogil:
        record = self._head(key)[0]
        while record and self._entry(record).key != key:
            record = self._next.data[record]
        return record

    cpdef Py_ssize_t use(self, double key, double epoch) except -1:
        """The record of a key that is about to be updated, with its delayed copy up to date."""
        cdef Py_ssize_t record = self.find(key) or self._add(key)
        self._entry(record).uses += 1.0
        if epoch:
            self.records.snapshot_rows(epoch, &record, 1)
        return record

    cdef Py_ssize_t _add(self, double key) except -1:
        record = self.size
        if record > self.max_size:
            record = self._evict()
        else:
            if record > self._mask:
                self.rehash()
            self.size += 1
            self.records.reserve(self.size)
            self.entries.reserve(self.size)
        self._entry(record)[0] = IdEntry(key, 0.0)
        self._link(record)
        return record

    cdef Py_ssize_t _evict(self) noexcept:
        least = 1 + self.random.below(self.size - 1)
        for _ in range(EVICTION_DRAWS - 1):
            record = 1 + self.random.below(self.size - 1)
            least = record if self._entry(record).uses < self._entry(least).uses else least
            self._entry(record).uses *= 0.9
        link = self._head(self._entry(least).key)
        while link[0] != least:
            link = self._next.data + link[0]
        link[0] = self._next.data[least]
        fill(self.records.row(least), 0.0, self.records.width)
        if self.records.stamps is not None and least < self.records.stamps.capacity:
            self.records.stamps.data[least] = 0.0
        return least


cdef inline double id_key(double seed, double value) noexcept nogil:
    """A hash of two numbers, with few enough bits to be exact as a float."""
    cdef uint64_t first, second
    memcpy(&first, &seed, sizeof(double))
    memcpy(&second, &value, sizeof(double))
    return <double>(mix_bits(mix_bits(first) + second) >> 12)
