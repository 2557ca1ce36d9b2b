# One pass of Newton's method replaces each row's loss by a parabola about the prediction of its
# day. If classes come in runs, or many have had few rows each, the predictions then move far, and
# the parabola of a row that was once safely right does not notice that it has become wrong. So some
# rows are replayed. In a long shuffled stream the parabolas hold, and none is.

cdef const Py_ssize_t MAX_REPLAY_ROWS = 4096  # of all classes, which bounds the saved state
cdef const Py_ssize_t REPLAY_ROWS_PER_CLASS = 512  # with far fewer, the fit follows the sample
# Two classes are not replayed. A few of their rows are kept in case a third arrives.
cdef const Py_ssize_t BINARY_ROWS_PER_CLASS = 64
cdef const Py_ssize_t MAX_REPLAY_VALUES = 1_048_576  # so that wide rows take about 16 MB
cdef const double MIN_REPLAY_NEED = 0.2  # below this, replay adds only noise and time
# One covariance fits this many classes well enough for one pass over shuffled rows.
cdef const Py_ssize_t FEW_CLASSES = 8
# For each row learnt, one is replayed for every so many classes, so that no class waits for long.
cdef const Py_ssize_t CLASSES_PER_REPLAY = 2
cdef const Py_ssize_t MAX_REPLAYS = 24  # for a row, which bounds its time
# At the greatest need a replay counts as this many rows: the current run must not outweigh them.
cdef const double REPLAY_WEIGHT = 4.0
cdef const long long REPLAY_STRIDE = 7919  # a prime, so that every stored row has its turn
cdef const double LATE_CLASS_ROWS = 100.0
cdef const double LATE_CLASS_SHARE = 0.02  # of all rows, under which a late class needs less
cdef const double MIN_SORTED_RUN = 10.0  # with fewer rows of each class, single runs may be chance


@cython.final
cdef class StoredExample:
    """A vector's non-zero entries without the intercept, and its label and weight."""

    cdef readonly Indices indices
    cdef readonly Table values
    cdef public Py_ssize_t size, label
    cdef public double weight

    def __init__(self, Py_ssize_t room=1):
        self.indices, self.values, self.weight = Indices(room), Table(room), 1.0

    cdef int assign(self, FeatureVector x, Py_ssize_t label, double weight) except -1:
        self.indices.reserve(x.size)
        self.values.reserve(x.size)
        self.size, self.label, self.weight = 0, label, weight
        for i in range(1, x.size):
            if x.values.data[i] != 0:
                self.indices.data[self.size] = x.indices.data[i]
                self.values.data[self.size] = x.values.data[i]
                self.size += 1
        return 0


@cython.final
cdef class ClassReplay:
    """A reservoir of `examples` for each class, and the `counts` of the classes' rows.

    `repeats` counts the labels that equalled the one before. `pairs` is Σ counts². `first_rows` has
    the number of rows before each class came.
    """

    cdef readonly list examples
    cdef readonly Table counts, first_rows
    cdef readonly Random random
    cdef public Py_ssize_t last_label
    cdef public double rows, repeats, pairs

    def __init__(self):
        self.examples, self.counts, self.random, self.last_label = [], Table(), Random(0), -1
        self.first_rows = Table()
        self.resize(2)

    cpdef int resize(self, Py_ssize_t n_classes) except -1:
        while len(self.examples) < n_classes:
            self.examples.append([])
        for examples in self.examples:
            del examples[max(MAX_REPLAY_ROWS // n_classes, 1) :]
        self.first_rows.reserve(n_classes)
        return self.counts.reserve(n_classes)

    cpdef int offer(self, FeatureVector x, Py_ssize_t label, double weight) except -1:
        """Count a row that has been learnt, and perhaps store it."""
        cdef list examples = self.examples[label]
        cdef Py_ssize_t n_classes = len(self.examples)
        if self.counts.data[label] == 0:
            self.first_rows.data[label] = self.rows
        self.rows += 1.0
        self.repeats += label == self.last_label
        self.pairs += 2.0 * self.counts.data[label] + 1.0
        self.counts.data[label] += 1.0
        self.last_label = label
        cdef Py_ssize_t most = REPLAY_ROWS_PER_CLASS if n_classes > 2 else BINARY_ROWS_PER_CLASS
        most = min(most, max(min(MAX_REPLAY_ROWS, MAX_REPLAY_VALUES // x.size) // n_classes, 1))
        if len(examples) > most:  # rows have grown wider, or classes more
            examples.pop()
        place = len(examples)
        if place + 1 < self.counts.data[label] or place == most:
            place = self.random.below(<Py_ssize_t>self.counts.data[label])
        # Where there is room again, the sample grows at the rate at which it was drawn.
        if place <= len(examples) < most:
            place = len(examples)
            examples.append(StoredExample(x.size))
        if place < len(examples):
            (<StoredExample>examples[place]).assign(x, label, weight)
        return 0

    cpdef double impurity(self) noexcept nogil:
        """Gini's: the probability that two rows drawn at random have different classes."""
        return 1.0 - self.pairs / (self.rows * self.rows) if self.rows else 1.0

    def is_sorted(self):
        """Whether the rows so far have had their classes in one long run each."""
        n_runs = self.rows - self.repeats
        return n_runs == len(self.examples) and self.rows >= MIN_SORTED_RUN * n_runs

    cpdef double need(self) noexcept:
        """How much to replay, from 0 to 1.

        It is Cohen's κ between each label and the one before, which is 0 for shuffled rows and 1
        for sorted ones. With many classes it is at least the share of the rows that is stored.
        It is also at least the share that was learnt before a class came, unless that one is rare.
        """
        cdef Py_ssize_t n_classes = len(self.examples)
        if n_classes < 3:
            return 0.0
        need = 1.0 - (1.0 - self.repeats / max(self.rows, 1.0)) / max(self.impurity(), 1e-9)
        for c in range(2, n_classes):
            size = min(self.counts.data[c] / (LATE_CLASS_SHARE * max(self.rows, 1.0)), 1.0)
            if self.first_rows.data[c] >= LATE_CLASS_ROWS:
                need = max(need, size * self.first_rows.data[c] / max(self.rows, 1.0))
        if n_classes > FEW_CLASSES:
            room = <double>min(REPLAY_ROWS_PER_CLASS * n_classes, MAX_REPLAY_ROWS)
            need = max(need, room / max(self.rows, room))
        return need if need >= MIN_REPLAY_NEED else 0.0

    cdef Py_ssize_t n_replays(self) noexcept:
        return min(len(self.examples) // CLASSES_PER_REPLAY, MAX_REPLAYS) if self.need() else 0

    cdef double passes(self) noexcept:
        """How many times a row is learnt, by weight, at the present rate of replay."""
        return 1.0 + REPLAY_WEIGHT * self.need() * self.n_replays()

    cdef StoredExample draw(self, Py_ssize_t number):
        """One of this row's replays, or None. Taking turns adds less noise than chance would."""
        cdef long long turn = <long long>self.rows * self.n_replays() + number
        cdef Py_ssize_t n_classes = len(self.examples)
        cdef list examples = self.examples[turn % n_classes]
        return examples[turn // n_classes * REPLAY_STRIDE % len(examples)] if examples else None

    cdef double weight_of(self, StoredExample example) noexcept:
        """Classes are drawn evenly, so weights restore their shares of the stream."""
        share = len(self.examples) * self.counts.data[example.label] / self.rows
        return REPLAY_WEIGHT * self.need() * share * example.weight
