cdef enum:
    MAX_SENTINELS = 4  # for each feature
    SENTINEL_SIGHTINGS = 3  # as with any outlier, two may be chance
    MAX_SENTINEL_CANDIDATES = 256  # for all features; the oldest is forgotten


cdef struct SentinelSet:
    Py_ssize_t size
    double[MAX_SENTINELS + 1] values
    Py_ssize_t[MAX_SENTINELS + 1] flags


@cython.final
cdef class Sentinels:
    """Exact values such as -999 that keep coming, far from a feature's other values.

    A sentinel is read as a missing value, and sets a flag feature of its own. Only values that are
    out of bounds are looked up, so a sentinel lapses if real values reach it. A number that keeps
    being missing gets such a flag too, under the value infinity.

    `found` lists (feature, value, flag). `candidates` counts the sightings of (feature, value).
    """

    cdef readonly list found
    cdef public dict candidates
    cdef Reader _reader
    cdef Buffer _sets
    cdef Indices _set_of  # by feature; set 0 is empty

    def __init__(self, Reader reader):
        self._reader, self.found, self.candidates = reader, [], {}
        self._sets, self._set_of = Buffer(1, sizeof(SentinelSet), np.uint8), Indices()

    cdef inline SentinelSet* _of(self, Py_ssize_t feature) noexcept nogil:
        place = self._set_of.data[feature] if feature < self._set_of.capacity else 0
        return <SentinelSet*>self._sets.cells + place

    cdef Py_ssize_t flag(self, Py_ssize_t feature, double value) noexcept nogil:
        """The index of a sentinel's flag, 0 if there was no room for one, or −1 if it is none."""
        known = self._of(feature)
        for k in range(known.size):
            if known.values[k] == value:
                return known.flags[k]
        return -1

    cdef bint consider(self, Py_ssize_t feature, double value, double span) except -1:
        """Count an outlier of a feature whose range is `span`. True if that makes it a sentinel."""
        known = self._of(feature)
        if known.size - (self.flag(feature, INFINITY) >= 0) == MAX_SENTINELS:
            return False
        for k in range(known.size):
            if fabs(value - known.values[k]) < 0.5 * span:
                return False  # far values that lie close together are a new level, as of a price
        sightings = self.candidates.pop((feature, value), 0) + 1
        if sightings < SENTINEL_SIGHTINGS:
            self.candidates[feature, value] = sightings
            if len(self.candidates) > MAX_SENTINEL_CANDIDATES:
                del self.candidates[next(iter(self.candidates))]
            return False
        self.add(feature, value, self._reader.add_sentinel(feature, value))
        self._reader.notices.add(
            "code",
            f"feature {shown(self._reader.names[feature])} keeps taking the value {value:.15g}, "
            "far from its others. It is read as a code: a missing value, with a flag of its own",
            "",
            self._reader.names[feature],
        )
        return True

    cdef int add_missing(self, Py_ssize_t feature) except -1:
        return self.add(feature, INFINITY, self._reader.add_sentinel(feature, INFINITY))

    cpdef int add(self, Py_ssize_t feature, double value, Py_ssize_t flag) except -1:
        n_features = self._reader.n_features
        if not (0 < feature < n_features and 0 <= flag < n_features):
            raise ValueError("a sentinel names a feature that does not exist")
        if self._of(feature).size > MAX_SENTINELS:
            raise ValueError("a feature has too many sentinels")
        self.found.append((feature, value, flag))
        if self._of(feature).size == 0:
            self._sets.reserve(len(self.found) + 1)
            self._set_of.reserve(feature + 1)
            self._set_of.data[feature] = len(self.found)
        known = self._of(feature)
        known.values[known.size], known.flags[known.size] = value, flag
        known.size += 1
        return 0
