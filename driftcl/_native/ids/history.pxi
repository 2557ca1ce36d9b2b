cpdef enum:
    MAX_HISTORY_COLUMNS = 6
    COLUMNS_PER_HISTORY = 6
    MAX_ID_HISTORIES = 524_288

cdef const double FAST_LABEL_RATE = 0.3
cdef const double SLOW_LABEL_RATE = 0.02
cdef const double LONG_RUN_LABEL_RATE = 0.002
cdef const double ID_ERROR_RATE = 0.1


cdef struct IdRecord:
    double rows
    double fast, slow, long_run  # averages of the labels
    double error, time
    double last_error, recent_error, squared_error  # `ErrorAutoregression` keeps these

ID_RECORD_FIELDS = list(<dict>IdRecord(0, 0, 0, 0, 0, 0, 0, 0, 0))


@cython.final
cdef class IdHistory:
    """For trees: averages of each id's labels and errors, its last time and its share of rows.

    After the stream's come those of the first `size` of `columns`, of which there is `room` for so
    many. A stream without times counts its `rows`. With many classes the label is whether the
    leading class was right.
    """

    cdef readonly IdTable table
    cdef readonly Indices columns
    cdef public Py_ssize_t size, room
    cdef public double rows
    cdef IdColumns _all

    def __init__(self, IdColumns all_columns):
        self._all = all_columns
        self.table = IdTable(sizeof(IdRecord) // sizeof(double), MAX_ID_HISTORIES)
        self.columns, self.room = Indices(MAX_HISTORY_COLUMNS), MAX_HISTORY_COLUMNS

    cdef inline Py_ssize_t width(self) noexcept nogil:
        return COLUMNS_PER_HISTORY * (1 + self.room)

    cdef void add_column(self, Py_ssize_t column) noexcept:
        """If there is room, and it is not there already."""
        for k in range(self.size):
            if self.columns.data[k] == column:
                return
        if self.size < self.room:
            self.columns.data[self.size], self.size = column, self.size + 1

    cdef inline double _key(self, const double* values, Py_ssize_t k) noexcept nogil:
        """NaN if the row has no id for history k."""
        if k > self.size:
            return NAN
        value = self._all.id_in(values, self.columns.data[k - 1]) if k else 0.0
        return id_key(k, value) if value == value else NAN

    cdef void find(self, const double* values, Py_ssize_t* records) noexcept nogil:
        for k in range(1 + self.room):
            key = self._key(values, k)
            records[k] = self.table.find(key) if key == key else 0

    cdef int use(self, const double* values, double epoch, Py_ssize_t* records) except -1:
        for k in range(1 + self.room):
            key = self._key(values, k)
            records[k] = self.table.use(key, epoch) if key == key else 0
        return 0

    cdef inline IdRecord* record(self, Py_ssize_t number, bint delayed) noexcept nogil:
        return <IdRecord*>self.table.records.view(delayed) + number

    cdef void write(
        self, const Py_ssize_t* records, double time, bint delayed, TreeRow row, Py_ssize_t first
    ) noexcept nogil:
        cdef IdRecord missing = IdRecord(0.0, NAN, NAN, NAN, NAN, NAN, 0.0, 0.0, 0.0)
        stream = self.record(records[0], delayed)
        now = time if time == time else stream.time
        for k in range(1 + self.room):
            record = self.record(records[k], delayed)
            record = record if record.rows else &missing
            column = first + COLUMNS_PER_HISTORY * k
            row.put(column, record.fast, False)
            row.put(column + 1, record.slow, False)
            row.put(column + 2, record.error, False)
            row.put(column + 3, now - record.time, False)
            row.put(column + 4, record.long_run, False)
            row.put(column + 5, record.rows / stream.rows, False)  # a count would tell the time

    cdef void update(
        self, const Py_ssize_t* records, double time, double label, double error, double weight
    ) noexcept:
        self.rows, weight = self.rows + 1.0, min(weight, 1.0)
        for k in range(1 + self.room):
            if records[k]:
                record = self.record(records[k], False)
                record.rows, record.time = record.rows + weight, time if time == time else self.rows
                least = 1.0 / (record.rows or 1.0)  # the first labels are a plain mean
                fast, slow = max(FAST_LABEL_RATE, least), max(SLOW_LABEL_RATE, least)
                long_run = max(LONG_RUN_LABEL_RATE, least)
                record.fast += weight * fast * (label - record.fast)
                record.slow += weight * slow * (label - record.slow)
                record.long_run += weight * long_run * (label - record.long_run)
                rate = max(ID_ERROR_RATE, 1.0 / (record.rows + 1.0))
                record.error += weight * rate * (error - record.error)
