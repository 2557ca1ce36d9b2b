cpdef enum:
    AGE_BINS = 64

cdef const double MIN_AGES = 4.0  # that end a time without evidence
cdef const double MAX_UNPREDICTED = 256.0  # labels in a row, which outdate the evidence
# After so many unknown labels and no prediction, those that wait are taken for a test set's.
cdef const double MAX_TRAINING_RUN = 64.0
# Few rows are noted where many wait, so both runs must be longer by a share of the backlog.
cdef const double TRAINING_RUN_SHARE = 1.0 / 32.0
cdef const double UNRECOGNISED_RUN = 16.0  # after which rows are counted
cdef const double UNRECOGNISED_RUN_SHARE = 1.0 / 8.0
# A delay of zero ends once under the first share of labels is prompt, and starts over the second.
cdef const double FEW_PROMPT = 0.55
cdef const double MOST_PROMPT = 0.8
cdef const double STEADY_AGES = 24.0
# So many ages in a row that are zero, or far above the delay, show that it has changed.
cdef const double RUN_OF_AGES = 8.0
cdef const double MAX_REPEATED_CALLS = 3.0  # more equal predictions in a row are of several rows
cdef const double MAX_LIVE_PREDICTIONS = 8.0  # between two labels; more are of a table
# A row is the one just predicted if it is this much nearer to that than to the last row learnt.
cdef const double NEAR_ENOUGH = 0.2


cdef struct Note:
    double key
    double waiting  # how many rows with this key await a label
    double first  # when the first of them was predicted, and the last
    double last

NOTE_FIELDS = list(<dict>Note(0, 0, 0, 0))


# A hash of a row's values, and two random projections, which change little if the values do.
cdef struct RowSketch:
    double key
    double first, second


@cython.final
cdef class DelayEstimator:
    """`delay` is the median age of a label: the rows learnt since its own row was predicted.

    It `is_known` only while predictions come back with labels. A row is recognised by the hash of
    its values plus its task's number or, behind a scaler, by being near the row just predicted.
    Where that tells nothing, the age is the `backlog` of predictions that have had no label.

    `first_key` and `last_key` are of the first and the last prediction since the last label. The
    last is noted only if it must wait. An equal prediction is of the same row, unless the caller
    `asks_once` for others since that label. This is the only thing that predictions write to,
    and the GIL makes them take turns.

    The `clock` counts labels, and `last_time` is its value at the last prediction. Four runs of
    labels end the present estimate: a `prompt_run` or a `late_run` clears the `ages`, an
    `unrecognised` run turns to counting, and an `unpredicted` run makes the delay unknown. What
    still waits after a prompt run, `passed_over`, is written off as what-if rows, unless `second`
    finds that those come back. `n_asked` counts the rows predicted since the last label, and
    `run_length` the labels since a prediction. Where whole batches are predicted and then learnt,
    the one that is being learnt has a `batch_size`.
    """

    cdef public double delay, clock, backlog, prompt_run, late_run, unrecognised, unpredicted
    cdef public double passed_over, first_key, last_key, last_time, repeated_calls, learnt_key
    cdef public double n_asked, run_length, batch_size
    cdef public bint is_known, asks_once
    cdef public SecondPredictions second
    cdef readonly bint is_steady
    cdef readonly Table notes, projections  # of the last row predicted, and of the last learnt
    cdef readonly RunningMedian ages

    def __init__(self):
        self.ages, self.projections = RunningMedian(AGE_BINS, 1.0), Table(2, 2)

    cpdef int predicted(
        self, RowSketch row, double task, bint is_quantile, bint has_time=False
    ) except -1:
        cdef bint is_new = row.key + task != self.last_key or self.last_time != self.clock
        if is_new or (self.asks_once and not is_quantile):
            self._note_last()
            is_single = self.asks_once or self.repeated_calls == 0
            self.asks_once = is_single and self.first_key != 0
            self.last_key, self.last_time, self.repeated_calls = row.key + task, self.clock, 0.0
            self.first_key = self.first_key or self.last_key
            self.projections.data[0], self.projections.data[1] = row.first, row.second
            self.backlog, self.n_asked = self.backlog + 1.0, self.n_asked + 1.0
            # A row with a time gets the answer for its own horizon, however often it is asked.
            if 1 < self.n_asked <= MAX_LIVE_PREDICTIONS and not has_time:
                self.second = self.second or SecondPredictions()
                self.second.predicted(self.first_key, self.clock)
                self.second.predicted(self.last_key, self.clock)
        elif not is_quantile:
            self.repeated_calls += 1.0
            if self.repeated_calls >= MAX_REPEATED_CALLS:
                is_first = self.repeated_calls == MAX_REPEATED_CALLS
                self.backlog += MAX_REPEATED_CALLS if is_first else 1.0
        return 0

    cpdef bint learnt(self, RowSketch row, double task) except -1:
        """Take in a label. Return whether its row may have been predicted."""
        if self.n_asked:
            self._start_run()
        self.run_length += 1.0
        age = self._age(row, task)
        if age < 0:
            self.unrecognised += 1.0
            run = min(self.unrecognised, self.clock - self.last_time)
            if run > MAX_TRAINING_RUN + TRAINING_RUN_SHARE * self.backlog:
                self.backlog = self.unrecognised = 0.0
            enough = UNRECOGNISED_RUN + UNRECOGNISED_RUN_SHARE * self.backlog
            if self.unrecognised > min(self.clock, enough):
                age = self.backlog - 1.0
        cdef bint was_predicted = age >= 0 or self.backlog > 0
        self.unpredicted = 0.0 if was_predicted else self.unpredicted + 1.0
        if age >= 0:
            self._add_age(age)
        elif self.is_known and self.unpredicted > min(4.0 + 4.0 * self.ages.count, MAX_UNPREDICTED):
            self.is_known = False
            self.ages.clear()
        self.clock, self.backlog = self.clock + 1.0, max(self.backlog - 1.0, 0.0)
        self.first_key, self.n_asked, self.learnt_key = 0.0, 0.0, row.key + task
        self.projections.data[2], self.projections.data[3] = row.first, row.second
        return was_predicted

    cdef inline void _start_run(self) noexcept:
        """At a delay longer than the last run of labels, batches overlap."""
        cdef bint is_long = min(self.n_asked, self.run_length) > MAX_LIVE_PREDICTIONS
        cdef bint is_batch = is_long and self.is_known and 1 <= self.delay <= self.run_length
        self.batch_size = self.n_asked if is_batch else 0.0
        self.run_length = 0.0

    cdef inline bint is_in_batch(self) noexcept:
        return 0 < self.run_length <= self.batch_size

    cdef double _age(self, RowSketch row, double task) except? -2.0:
        """The age of a row that is recognised, or −1. It may have been predicted with no task."""
        cdef bint is_last, is_prompt, is_distinct = row.key + task != self.learnt_key
        is_last = self.last_key == row.key + task or self.last_key == row.key
        is_prompt = is_last or self.first_key == row.key + task or self._is_near(row)
        is_prompt = is_prompt or self._was_just_noted(row.key + task)
        if is_prompt and self.second is not None and self.second.learnt(row.key + task, self.clock):
            self.backlog, self.prompt_run = self.second.age + 1.0, 0.0
            return self.second.age
        self.prompt_run += is_prompt and is_distinct
        if is_prompt and (self.backlog <= 1 or self.prompt_run >= RUN_OF_AGES):
            age, self.last_key = 0.0, 0.0
        else:
            self._note_last()
            age = self._claim(row.key + task)
            if age < 0 and task:
                age = self._claim(row.key)
            if not is_prompt:
                self.prompt_run = self.prompt_run + 1.0 if age == 0 else 0.0
            if not is_distinct:
                age = self.backlog - 1.0
        if self.prompt_run == 0:
            self.passed_over = 0.0
        elif is_distinct and fmod(self.prompt_run, RUN_OF_AGES) == 0:
            # Predictions that a whole run of prompt labels has passed over were of what-if rows.
            self.backlog = max(self.backlog - self.passed_over, 1.0)
            self.passed_over = self.backlog - 1.0
        if age >= 0:
            self.unrecognised = 0.0
        return age

    cdef inline bint _was_just_noted(self, double key) noexcept:
        """As one of several candidates is, of which the chosen one is learnt at once."""
        if self.notes is None or self.n_asked < 3:
            return False
        cdef Note* note = <Note*>self.notes.data + note_place(key)
        return note.key == key and note.waiting > 0 and note.last == self.clock

    cdef inline bint _is_near(self, RowSketch row) noexcept:
        p = self.projections.data
        predicted = fabs(row.first - p[0]) + fabs(row.second - p[1])
        learnt = fabs(row.first - p[2]) + fabs(row.second - p[3])
        return self.first_key != 0 and predicted < NEAR_ENOUGH * learnt

    cpdef Py_ssize_t place(self, double key) except -1:
        """The row of `notes` for a key. They are allocated here, on first use."""
        if self.notes is None:
            self.notes = Table(NOTE_TIERS * NOTES_PER_TIER, sizeof(Note) // sizeof(double))
        return note_place(key)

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
        """The age of a waiting row with this key, or −1. Of equal rows, the backlog chooses one."""
        if self.notes is None:
            return -1.0
        cdef Note* note = <Note*>self.notes.data + self.place(key)
        if note.key != key or note.waiting < 1:
            return -1.0
        oldest = self.clock - note.first + (note.last - note.first)  # `first` is only an estimate
        age = clip(self.backlog - 1.0, self.clock - note.last, min(oldest, self.clock))
        note.waiting -= 1.0
        note.first += (note.last - note.first) / max(note.waiting, 1.0)  # as if evenly spaced
        return age

    cdef void _add_age(self, double age) noexcept:
        self.late_run = self.late_run + 1.0 if age > 3.0 * self.delay else 0.0
        if self.late_run >= RUN_OF_AGES or (self.prompt_run >= RUN_OF_AGES and self.delay > 0):
            self.ages.clear()
        self.ages.add(age)
        self.is_known = self.is_known or self.ages.count >= min(self.clock + 1.0, MIN_AGES)
        if age or self.delay:
            prompt_share = self.ages.bins.data[0] / self.ages.count
            needed = MOST_PROMPT if self.delay else FEW_PROMPT
            self.delay = self.ages.median(prompt_share < needed)
            # In a batch each label is older than the last, and the median still grows.
            self.is_steady = self.ages.count >= STEADY_AGES and age <= 1.2 * self.delay


cdef RowSketch sketch_row(Row row, Py_ssize_t n_known, double time) noexcept nogil:
    """Of a row's time and first `n_known` features, in any order. Saved notes depend on the key."""
    cdef uint64_t bits, code, total = 0
    first = second = 0.0
    if time == time:
        memcpy(&bits, &time, sizeof(double))
        total = (bits ^ (bits >> 32)) * 0xBF58476D1CE4E5B9ULL
    for i in range(row.size):
        if row.indices.data[i] < n_known and 0 < fabs(row.values.data[i]) < INFINITY:
            memcpy(&bits, row.values.data + i, sizeof(double))
            code = <uint64_t>row.indices.data[i] * 0x9E3779B97F4A7C15ULL
            bits = (bits ^ (bits >> 32)) + code
            bits = (bits ^ (bits >> 29)) * 0x9E3779B97F4A7C15ULL
            total += bits ^ (bits >> 32)
            first += <int>(code >> 32) * row.values.data[i]
            second += <int>code * row.values.data[i]
    # Few enough bits to be exact as a float. Zero stands for no row.
    return RowSketch(<double>(total >> 12 or 1), first, second)
