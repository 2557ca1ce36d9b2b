# Rows that await a label are noted in tiers. Each tier gets half as many rows as the one before,
# and so keeps them twice as long: a fixed table thus catches some rows at any delay up to tens of
# millions.
cpdef enum:
    NOTE_TIERS = 18
    NOTES_PER_TIER = 128
    AGE_BINS = 64  # two for each doubling

cdef const double MIN_AGE_SAMPLES = 24.0
cdef const double MAX_AGE_SAMPLES = 2048.0  # then the counts are halved, to follow change
# This many labels in a row, each for a new row just predicted, show that no backlog is waiting.
cdef const double SURELY_PROMPT = 16.0


cdef struct Note:
    double key
    double waiting  # how many rows with this key await a label
    double first  # when the first of them was predicted, and the last
    double last

NOTE_FIELDS = list(<dict>Note(0, 0, 0, 0))


@cython.final
cdef class DelayEstimator:
    """`delay` is the median number of rows learnt between a row's prediction and its label.

    It starts as the `backlog`, the number of predictions before the first label. From then on rows
    are known by a hash of their values, plus their task's number. Where that tells nothing (rows
    are all equal, or a scaler in front keeps changing them) the backlog stands. `ages` has each
    bin's count and sum. The latest prediction is noted only if it must wait.

    This is the only thing that predictions write to. The GIL makes them take turns.
    """

    cdef public double delay, clock, backlog, n_samples, prompt_run
    cdef public double last_key, last_time, learnt_key
    cdef public bint is_measured, has_label
    cdef readonly bint is_steady
    cdef readonly Table notes, ages

    def __init__(self):
        self.ages = Table(AGE_BINS, 2)

    cpdef int predicted(self, double key, double task) except -1:
        if not self.has_label:
            self.backlog += 1.0
        elif key + task != self.last_key or self.last_time != self.clock:  # else asked twice
            self._note_last()
            self.last_key, self.last_time = key + task, self.clock
        return 0

    cpdef int learnt(self, double key, double task) except -1:
        if self.backlog and not self.has_label:
            self.has_label = True
            self.delay = self.backlog - 1.0 if self.backlog > 2 else 0.0  # two may be one row
        last = self.last_key
        cdef bint is_prompt = last != 0 and (last == key + task or last == key)
        if self.backlog > 0:
            # These labels are the backlog's, and must not claim the notes of later, equal rows.
            self.prompt_run = self.prompt_run + (last != self.learnt_key) if is_prompt else 0.0
            self.learnt_key, self.backlog = last, self.backlog - 1.0
            if self.prompt_run >= SURELY_PROMPT:
                self.delay = self.backlog = 0.0
        elif is_prompt and self.delay == 0:
            self.last_key = 0.0
            self._add_sample(0.0)
        else:
            self._note_last()
            age = self._claim(key + task)
            if age < 0 and task:  # it may have been predicted before its task was known
                age = self._claim(key)
            if age >= 0:
                self._add_sample(age)
        self.clock += 1.0
        return 0

    cpdef Py_ssize_t place(self, double key) except -1:
        """The row of `notes` for a key. They are allocated here, on first use."""
        if self.notes is None:
            self.notes = Table(NOTE_TIERS * NOTES_PER_TIER, sizeof(Note) // sizeof(double))
        # Tasks with equal rows have keys in sequence, so the bits are mixed again.
        cdef uint64_t bits = (<uint64_t>key % 4294967291ULL) * 2654435761ULL >> 8
        cdef Py_ssize_t place = bits % <uint64_t>NOTES_PER_TIER
        bits //= <uint64_t>NOTES_PER_TIER
        while bits & 1 and place < (NOTE_TIERS - 1) * NOTES_PER_TIER:
            bits >>= 1
            place += NOTES_PER_TIER
        return place

    cdef int _note_last(self) except -1:
        if self.last_key == 0:
            return 0
        place = self.place(self.last_key)
        cdef Note* note = <Note*>self.notes.data + place
        if note.key != self.last_key or note.waiting == 0:
            note.key, note.waiting, note.first = self.last_key, 0.0, self.last_time
        note.waiting += 1.0
        note.last, self.last_key = self.last_time, 0.0
        return 0

    cdef double _claim(self, double key) except? -2.0:
        """The age of a waiting row with this key, or −1.

        Of equal rows it could be any, since some may never get a label. The age is then the one
        nearest to the delay so far.
        """
        if self.notes is None:
            return -1.0
        cdef Note* note = <Note*>self.notes.data + self.place(key)
        if note.key != key or note.waiting < 1:
            return -1.0
        age = clip(self.delay, self.clock - note.last, self.clock - note.first)
        note.waiting -= 1.0
        note.first += (note.last - note.first) / max(note.waiting, 1.0)  # as if evenly spaced
        return age

    cdef void _add_sample(self, double age) noexcept:
        cdef Py_ssize_t index = 0
        ages, below = self.ages.data, 0.0
        if age > 0:
            index = min(<Py_ssize_t>(2.0 * log2(1.0 + age)), AGE_BINS - 1)
        ages[2 * index] += 1.0
        ages[2 * index + 1] += age
        self.n_samples += 1.0
        if self.n_samples >= MAX_AGE_SAMPLES:
            self.n_samples *= 0.5
            for index in range(2 * AGE_BINS):
                ages[index] *= 0.5
        if self.n_samples >= MIN_AGE_SAMPLES and (age or self.delay or not self.is_measured):
            self.is_measured = True
            for index in range(AGE_BINS):
                below += ages[2 * index]
                if 2.0 * below >= self.n_samples and ages[2 * index] > 0:
                    self.delay = ages[2 * index + 1] / ages[2 * index]
                    # In a batch each label is older than the last, and the median still grows.
                    self.is_steady = age <= 1.2 * self.delay
                    return


cdef double row_key(Row row, Py_ssize_t n_known) noexcept nogil:
    """A hash of a row's first `n_known` features, in any order. Saved notes depend on it."""
    cdef uint64_t bits, total = 0
    for i in range(row.size):
        if row.indices.data[i] < n_known and fabs(row.values.data[i]) > 0:
            memcpy(&bits, row.values.data + i, sizeof(double))
            bits = (bits ^ (bits >> 32)) + <uint64_t>row.indices.data[i] * 0x9E3779B97F4A7C15ULL
            bits = (bits ^ (bits >> 29)) * 0x9E3779B97F4A7C15ULL
            total += bits ^ (bits >> 32)
    return <double>(total >> 12)  # few enough bits to be exact as a float
