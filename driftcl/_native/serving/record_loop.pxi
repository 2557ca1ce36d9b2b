cimport cython

import datetime
import select
from zlib import crc32

# A pipe takes this many bytes whole or not at all, so a crash leaves no half of a line in it.
cdef Py_ssize_t ATOMIC_WRITE = getattr(select, "PIPE_BUF", 512)
cdef frozenset USUAL_STATUSES = frozenset(["learnt", "waiting", "joined", "predicted"])


cpdef checksum(raw, so_far=0):
    cdef str text = raw if type(raw) is str else str(raw)
    return crc32(text.encode("utf-8", "replace"), so_far)


@cython.final
cdef class RecordLoop:
    """Serves a started job's records. `written` has the checksums of answers not to repeat.

    `on_error(error, number, line, may_be_unfinished)` is called for a bad record, and may raise.
    """

    cdef public long long n_unsaved
    cdef public list written
    cdef RowParser _parser
    cdef ModelHandler _handler
    cdef Join _join
    cdef object _records, _progress, _offset, _log, _statuses, _output, _on_error
    cdef bytearray _buffer
    cdef list _entries
    cdef Py_ssize_t _max_plain_line
    cdef bint _seeks_id
    cdef dict _unlabelled

    def __init__(self, job, offset, log, output, on_error):
        self._handler, self._join = job.served.handler, job.served.join
        self._entries = job.history.entries
        self._progress, self._offset, self._on_error = job.progress, offset, on_error
        self._log, self._statuses = log, log.statuses
        self._output, self._buffer, self.written = output, bytearray(), []
        self._seeks_id = job.flags["id"] is None

    def open(self, records, RowParser parser not None, Py_ssize_t max_plain_line):
        """`max_plain_line` is the longest line of JSON Lines, and 0 for any other format."""
        self._records, self._parser, self._max_plain_line = records, parser, max_plain_line

    def serve_until_tail(self, records, lines, save_rows, save):
        """Return the records that came once the end of the input had been seen."""
        cdef long long most_unsaved = min(save_rows, 1 << 62)
        for line, raw in records:
            if lines.is_spent:
                return [(line, raw), *records]
            self.write(self.serve(line, raw, False))
            if self._max_plain_line and line == lines.number:
                self._serve_plain_lines(lines, most_unsaved)
            if self.n_unsaved >= most_unsaved:
                save()
        return []

    cdef _serve_plain_lines(self, lines, long long most_unsaved):
        """A short ASCII line of JSON that is not the last is a record, with no more to ask."""
        cdef str text, following
        ready, line = lines.ready, lines.number
        while self.n_unsaved < most_unsaved and len(ready) > 1:
            text, following = ready[0], ready[1]
            is_plain = text[0] == "{" and following[0] == "{" and text.isascii()
            if not is_plain or len(text) > self._max_plain_line:
                return
            ready.popleft()
            lines.number = line = line + 1
            self.write(self.serve(line, text.strip(), False))

    cpdef bytes serve(self, line, raw, bint may_be_unfinished):
        """The row is counted before its answer is written, since writing can fail."""
        offset = self._offset
        number = offset.rows + 1
        answer = self.answer(number, line, raw, may_be_unfinished)
        offset.rows, offset.checksum = number, checksum(raw, offset.checksum)
        self._progress.rows += 1
        self.n_unsaved += 1
        return answer

    cpdef bytes answer(self, number, line, raw, bint may_be_unfinished):
        cdef dict x
        if raw is self._records.totals:
            return None
        parser, handler = self._parser, self._handler
        try:
            x, y, task = parser.parse_line(line, raw, self._join)
            status = handler.serve(self._join, number, parser.row_id, x, y, task)
        except (TypeError, ValueError) as error:
            self._on_error(error, number, line, may_be_unfinished)
            return None
        entry = parser.row_id, x, y, task
        self._entries.append(entry if parser.taken is None else entry + (raw, parser.taken))
        self._statuses[status] += 1
        if self._seeks_id:
            self._seek_id(line, status, x)
        if status not in USUAL_STATUSES:
            self._log.on_id(line, status, parser.row_id)
        return handler.answer

    cdef _seek_id(self, line, str status, dict x):
        """Without --id, a late label passes for a row whose only feature is its id."""
        if status == "predicted":
            self._unlabelled = x
        elif self._unlabelled is not None and status == "learnt":
            name, self._unlabelled = _likely_id(x, self._unlabelled), None
            if name is not None:
                self._log.on_likely_label(line, name)
                self._seeks_id = False

    cpdef write(self, bytes answer):
        if answer is None or (self.written and self.written.pop(0) == crc32(answer)):
            return
        if len(self._buffer) + len(answer) > ATOMIC_WRITE:
            self.flush()
        self._buffer += answer

    cpdef flush(self):
        data, self._buffer = self._buffer, bytearray()
        while data:  # without a buffer, a write may be short
            data = data[self._output.write(data):]
        self._output.flush()


cdef _likely_id(dict x, dict row):
    """The only column of a fuller `row` that `x` fills, times aside, if it could hold an id."""
    found, lacks_some = None, False
    for name, value in row.items():
        if value is None or isinstance(value, datetime.date):
            continue
        if x.get(name) is None:
            lacks_some = True
        elif found is None:
            found = name
        else:
            return None
    if found is None or not lacks_some:
        return None
    value = x[found]
    is_serial = (type(value) is int or type(value) is float) and value > 1 and value % 1 == 0
    return found if is_serial or type(value) is str else None
