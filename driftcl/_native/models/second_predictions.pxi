# Rows that await a label are noted in tiers. Each tier gets half as many rows as the one before,
# and so keeps them twice as long: a fixed table thus catches some rows at any delay up to tens of
# millions.
cpdef enum:
    NOTE_TIERS = 18
    NOTES_PER_TIER = 128

cdef const double ALL_NOTED_AGE = 100.0  # at n times this age, about one row in n is still noted
cdef const double ENOUGH_SECOND_PREDICTIONS = 8.0


cdef struct FirstPrediction:
    double key
    double time  # infinite once the row has been learnt


cdef Py_ssize_t note_place(double key) noexcept nogil:
    # Tasks with equal rows have keys in sequence, so the bits are mixed again.
    cdef uint64_t bits = (<uint64_t>key % 4294967291ULL) * 2654435761ULL >> 8
    cdef Py_ssize_t place = bits % <uint64_t>NOTES_PER_TIER
    bits //= <uint64_t>NOTES_PER_TIER
    while bits & 1 and place < (NOTE_TIERS - 1) * NOTES_PER_TIER:
        bits >>= 1
        place += NOTES_PER_TIER
    return place


@cython.final
cdef class SecondPredictions:
    """Tells when rows are predicted again just before they are learnt, as for a metric.

    Their labels look prompt, but the predictions that matter were made `age` rows earlier. The
    `evidence` grows while most rows were predicted before. It falls if rows recur anyway, since the
    earlier prediction may then have been of an equal what-if row.
    """

    cdef readonly Table notes
    cdef public double evidence, age

    def __init__(self):
        self.notes = Table(NOTE_TIERS * NOTES_PER_TIER, sizeof(FirstPrediction) // sizeof(double))

    cdef void predicted(self, double key, double now) noexcept:
        note = <FirstPrediction*>self.notes.data + note_place(key)
        if note.key != key:
            note[0] = FirstPrediction(key, now)

    cdef bint learnt(self, double key, double now) noexcept:
        """Take in a label that looks prompt. Return whether it is really `age` rows late."""
        note = <FirstPrediction*>self.notes.data + note_place(key)
        step = -0.5 / max(self.age / ALL_NOTED_AGE, 1.0)
        if note.key == key:
            if note.time < now:
                step, self.age = step + 1.0, now - note.time
            step, note.time = step - (note.time == INFINITY), INFINITY
        self.evidence = clip(self.evidence + step, 0.0, 2.0 * ENOUGH_SECOND_PREDICTIONS)
        return self.evidence >= ENOUGH_SECOND_PREDICTIONS
