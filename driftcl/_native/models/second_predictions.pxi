cdef const double ALL_NOTED_AGE = 100.0  # at n times this age, about one row in n is still noted
cdef const double ENOUGH_SECOND_PREDICTIONS = 8.0


cdef struct FirstPrediction:
    double key
    double time  # infinite once the row has been learnt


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
