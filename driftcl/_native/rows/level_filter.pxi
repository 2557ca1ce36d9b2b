# 65,536 fingerprints of 32 bits take 256 KB. A level passes for another about once in 500 million.
cpdef enum:
    FILTER_BUCKETS = 8192
    FILTER_WAYS = 8


@cython.final
cdef class LevelFilter:
    """A bounded set of the levels that have been seen once, and have no index yet.

    It keeps fingerprints in buckets, and zero marks a free cell. A full bucket drops a cell that is
    as good as random. Dropping the oldest would shut out for ever the levels that come round in a
    cycle longer than the table.
    """

    cdef readonly Buffer fingerprints
    cdef public Py_ssize_t next_way

    def __init__(self):
        self.fingerprints = Buffer(FILTER_BUCKETS, FILTER_WAYS, np.uint32)

    cpdef bint toggle(self, str feature, str level) except -1:
        """Remove the level and return True if it is in the set. Else add it."""
        cdef uint64_t code = hash_text(hash_text(0xCBF29CE484222325ULL, feature), level)
        cdef uint32_t fingerprint = <uint32_t>code or 1
        cdef uint32_t* bucket = <uint32_t*>self.fingerprints.cells
        bucket += FILTER_WAYS * ((code >> 32) % <uint64_t>FILTER_BUCKETS)
        self.next_way = (self.next_way + 1) % <Py_ssize_t>FILTER_WAYS
        cdef Py_ssize_t way, chosen = self.next_way
        for way in range(FILTER_WAYS):
            if bucket[way] == fingerprint:
                bucket[way] = 0
                return True
            if bucket[way] == 0:
                chosen = way
        bucket[chosen] = fingerprint
        return False


cdef uint64_t hash_text(uint64_t code, str text) noexcept:
    """Fold a text into a hash that, unlike Python's own, is the same in every process."""
    cdef Py_UCS4 character
    for character in text:
        code = (code ^ <uint64_t>character) * 0x9E3779B97F4A7C15ULL
        code ^= code >> 32
    code = (code ^ <uint64_t>len(text)) * 0x9E3779B97F4A7C15ULL
    return code ^ (code >> 32)
