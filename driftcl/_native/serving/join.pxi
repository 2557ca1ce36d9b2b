cimport cython

import collections
import numbers
from zlib import crc32

from driftcl.core._notices import warn
from driftcl.core._checks import check_key, shown
from driftcl.state._row_values import saveable

cdef enum:
    MAX_ID_LENGTH = 256  # characters
    MAX_WARNINGS = 10
    RESENT_RUN = 8  # so many labelled rows in a row hardly equal unlabelled ones by chance

# How an id came to be finished. Its code is this, plus four times a checksum of its row.
cdef enum:
    WHOLE, JOINED, EXPIRED, NO_ROW

cdef tuple COUNT_NAMES = (
    "learnt late", "joined", "defaulted", "dropped", "unknown", "repeated", "expired", "unjoined",
    "unasked", "refused",
)


@cython.final
cdef class Join:
    """Passes lines to a `handler`. A line that is refused changes nothing.

    `handler.predict(x, task)` answers, and returns a tuple of floats that is kept with the row.
    `handler.learn(x, y, task, forecast)` gets that back. Both may raise TypeError or ValueError.
    `handler.set_delay(rows)` is told how late labels now come.

    `delay` is a first guess at how late labels come. With a `default_label`, a joined label is held
    until its row's wait is over. Clicks would otherwise be learnt long before the rows around them
    that had none.

    A label whose row is unknown is one of the `early_labels`, and waits for it.

    A row with no id may be sent again with its label, whose age then counts from the first time.
    The first such age is believed once `n_to_confirm` more labelled rows in a row were resent.
    """

    cdef readonly WaitingRows waiting
    cdef readonly UnlabelledRows unlabelled
    cdef readonly JoinDelayEstimator estimator
    cdef readonly LabelDetector detector
    cdef readonly dict counts
    cdef public dict held_labels
    cdef public object early_labels
    cdef public long long n_predicted, n_to_confirm
    cdef public bint has_unlabelled_row
    cdef RowPacker _packer
    cdef object _handler, _default_label

    def __init__(self, handler, max_waiting, default_label=None, delay=0):
        self.waiting, self.counts = WaitingRows(max_waiting), dict.fromkeys(COUNT_NAMES, 0)
        self._handler, self._default_label = handler, default_label
        self.estimator, self.detector = JoinDelayEstimator(delay), LabelDetector()
        self._packer, self.held_labels = RowPacker(), {}
        self.early_labels = collections.OrderedDict()
        self.unlabelled = UnlabelledRows(max_waiting)

    def expect(self, dict x):
        """Say what rows look like, before the first has come."""
        self.detector.expect(x)

    def check_id(self, row_id):
        if row_id is not None:
            _id_text(row_id)

    def drop_early_label(self, row_id):
        if row_id is not None:
            self.early_labels.pop(_id_text(row_id), None)

    def convert(self, name, read):
        """Replace the text under this name in each row that waits by what `read` makes of it."""
        for key, row in list(self.waiting.rows.items()):
            x, task = (<RowLayout?>row[0]).unpack(row[1])
            if type(x.get(name)) is str:
                packed = self._packer.pack(x | {name: read(x[name])}, task)
                self.waiting.add(key, (self._packer.layout, packed, *row[2:]))

    cpdef bint is_waiting(self, row_id):
        return row_id is not None and _id_text(row_id) in self.waiting.rows

    cpdef str process(self, row_id, dict x, y, task):
        """Deal with a line, of which the id and `y` may be None, and return its status.

        A row is "learnt", "waiting", "predicted" (it has no id) or "repeated". A label is "joined",
        "unknown", "expired" or "repeated". The handler predicts rows, and not labels.
        """
        if row_id is None:
            # While no row could want a label, a line of missing values is just that.
            is_row = y is None or (x and not self.has_unlabelled_row)
            if is_row or not self.detector.is_label(x, task, False):
                return self.process_row(x, y, task)
            self._count("unjoined")
            return "unknown"
        key = _id_text(row_id)
        if y is None:
            return self._predict_and_wait(key, x, task)
        if key in self.waiting.rows:
            return self._join_label(key, x, y)
        cdef int outcome = self.waiting.finished.get(key, NO_ROW) & 3
        if outcome == JOINED or outcome == EXPIRED:
            return self._count("repeated" if outcome == JOINED else "expired")
        if not self.detector.is_label(x, task, True):
            return self._learn_whole_row(key, x, y, task)
        if outcome == WHOLE or self._has_early_label(key):
            return self._count("repeated")
        self.early_labels[key] = saveable(y)
        self.early_labels.move_to_end(key)
        if len(self.early_labels) > self.waiting.limit:
            self.early_labels.popitem(last=False)
        self.waiting.finish(key, NO_ROW)
        return self._count("unknown")

    cpdef str process_row(self, dict x, y, task):
        """Deal with a line that has no id, and is known to be a row."""
        self.unlabelled.expire(self.n_predicted)
        if y is None:
            return self._predict_only(x, task)
        number = self.unlabelled.find(x, task)
        if number is None:
            return self._learn_whole_row(None, x, y, task)
        return self._learn_resent_row(number, x, y, task)

    cdef str _predict_only(self, dict x, task):
        forecast = self._handler.predict(x, task)
        self.unlabelled.add(self.n_predicted, self.unlabelled.hash(x, task), forecast)
        self.n_predicted += 1
        self.has_unlabelled_row = True
        self.detector.add_row(x, task)
        self.counts["unasked"] += 1
        return "predicted"

    cdef str _predict_and_wait(self, str key, dict x, task):
        waiting = self.waiting
        is_waiting, code = key in waiting.rows, waiting.finished.get(key)
        is_known = is_waiting or (code is not None and code != NO_ROW)
        if is_known and self.detector.is_label(x, task, True):  # one that has no value
            return self._count("repeated")
        forecast = self._handler.predict(x, task)
        self.has_unlabelled_row = True
        packed = self._packer.pack(x, task)
        if is_waiting or (code is not None and self._is_repeat(key, code, packed)):
            return self._count("repeated")
        self.detector.add_waiting_row(x, task)
        waiting.add(key, (self._packer.layout, packed, self.n_predicted, forecast))
        self.n_predicted += 1
        if code is not None and self._has_early_label(key):
            self._join_early_label(key)
        status = "waiting" if key in waiting.rows else "learnt"
        while waiting.is_overfull():
            self._expire(waiting.oldest())
        return status

    cdef bint _has_early_label(self, str key):
        return key in self.early_labels and self.waiting.finished.get(key) == NO_ROW

    cdef _join_early_label(self, str key):
        try:
            self._join_label(key, {}, self.early_labels.pop(key))
        except ValueError as error:  # no fault of the row, which waits for another label
            self._refuse_late(str(error))
        else:
            self.counts["unknown"] -= 1
            self.counts["learnt late"] -= self._default_label is None  # it has not waited

    cdef _refuse_late(self, str problem):
        if self.counts["refused"] < MAX_WARNINGS:
            warn("refused", problem)
        self._count("refused")

    cdef bint _is_repeat(self, str key, code, bytes packed):
        """Whether a row has come before. With other values, its id has only been used again."""
        if code == NO_ROW:  # if its label came first and is gone, the default may contradict it
            return self._default_label is not None and key not in self.early_labels
        return code >> 2 == crc32(packed)

    cdef str _join_label(self, str key, dict line, y):
        if key in self.held_labels:
            return self._count("repeated")
        layout, packed, _, _ = row = self.waiting.rows[key]
        if self._default_label is None:
            try:
                self._learn_late(row, y)
            except (TypeError, ValueError) as error:
                raise ValueError(f"the row {shown(key)} cannot be learnt: {error}") from None
            self.waiting.finish(key, crc32(packed) << 2 | JOINED)
        else:
            self.held_labels[key] = saveable(y)
        if line and self.detector.is_new_label(line):
            self.detector.add_label(line, (<RowLayout?>layout).unpack(packed)[0])
        self.counts["joined"] += 1
        return "joined"

    cdef _expire(self, str key):
        _, packed, _, _ = row = self.waiting.rows[key]
        is_held = key in self.held_labels
        y = self.held_labels.pop(key, self._default_label)
        self.waiting.finish(key, crc32(packed) << 2 | (JOINED if is_held else EXPIRED))
        if y is None:
            self._count("dropped")
            return
        try:
            self._learn_late(row, y)
        except (TypeError, ValueError) as error:  # no fault of the line in hand
            self._refuse_late(f"the row {shown(key)} was not learnt: {error}")
        else:
            self.counts["defaulted"] += not is_held

    cdef _learn_late(self, tuple row, y):
        cdef long long number
        layout, packed, number, forecast = row
        x, task = (<RowLayout?>layout).unpack(packed)
        self._learn_after(self.n_predicted - 1 - number, x, y, task, forecast)
        self.counts["learnt late"] += 1

    cdef str _learn_resent_row(self, long long number, dict x, y, task):
        """It gets an answer as any row does, but the first one is scored."""
        self._handler.predict(x, task)
        _, forecast = self.unlabelled.rows[number]
        if self.estimator.delay is None and self.n_to_confirm:
            self._handler.learn(x, y, task, forecast)
            self.n_to_confirm -= 1
        else:
            self._learn_after(self.n_predicted - 1 - number, x, y, task, forecast)
        self.detector.add_whole_row(x, task)
        self.unlabelled.remove(number)
        return "learnt"

    cdef _learn_after(self, long long age, dict x, y, task, tuple forecast):
        if self.estimator.delay is None:  # the very first label must find the model told
            self._handler.set_delay(self.estimator.first_delay(age))
        self._handler.learn(x, y, task, forecast)
        self._update_delay(age)

    cdef str _learn_whole_row(self, str key, dict x, y, task):
        forecast = self._handler.predict(x, task)
        if key is not None:
            code = crc32(self._packer.pack(x, task)) << 2 | WHOLE
            if self.waiting.finished.get(key) == code:
                return self._count("repeated")
        self._handler.learn(x, y, task, forecast)
        self.detector.add_whole_row(x, task)
        self.n_predicted, self.n_to_confirm = self.n_predicted + 1, RESENT_RUN
        if key is not None:
            self.waiting.finish(key, code)
        if self.estimator.delay is not None:
            self._update_delay(0)
        return "learnt"

    cdef _update_delay(self, long long age):
        if self.estimator.update(age, self.n_predicted):
            self._handler.set_delay(self.estimator.delay)

    cdef str _count(self, str name):
        self.counts[name] += 1
        return name

    def announce_delay(self):
        """Tell the handler a delay that has been loaded."""
        if self.estimator.delay is not None:
            self._handler.set_delay(self.estimator.delay)


cdef str _id_text(row_id):
    """An id as text, since a row and its label may come from systems that type it differently."""
    if type(row_id) is not str and type(row_id) is not int:
        check_key(row_id, "the id")
        if isinstance(row_id, numbers.Number) and row_id == int(row_id):
            row_id = int(row_id)
    key = str(row_id)
    if len(key) > MAX_ID_LENGTH:
        raise ValueError(f"the id {shown(key)} is longer than {MAX_ID_LENGTH} characters")
    return key
