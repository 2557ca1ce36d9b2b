# Rows that await a label are noted in tiers. Each tier gets half as many rows as the one before,
# and so keeps them twice as long: a fixed table thus catches some rows at any delay up to tens of
# millions.
cpdef enum:
    NOTE_TIERS = 18
    NOTES_PER_TIER = 128


cdef Py_ssize_t note_place(double key) noexcept nogil:
    # Tasks with equal rows have keys in sequence, so the bits are mixed again.
    cdef uint64_t bits = (<uint64_t>key % 4294967291ULL) * 2654435761ULL >> 8
    cdef Py_ssize_t place = bits % <uint64_t>NOTES_PER_TIER
    bits //= <uint64_t>NOTES_PER_TIER
    while bits & 1 and place < (NOTE_TIERS - 1) * NOTES_PER_TIER:
        bits >>= 1
        place += NOTES_PER_TIER
    return place
