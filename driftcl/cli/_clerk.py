"""The path of one record through `driftcl run`: parse it, serve it, count it, and write."""

from __future__ import annotations

import datetime
import zlib
from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.cli._bookmarks import checksum
from driftcl.cli._herald import with_flags
from driftcl.cli._rows import RowParser
from driftcl.streams._lines import MAX_LINE, InputError
from driftcl.streams._records import Json

# A pipe takes this many bytes whole or not at all, so a crash leaves no half of a line in it.
WHOLE_WRITE = cython.declare(Py_ssize_t, 4096)
LONGEST = cython.declare(Py_ssize_t, MAX_LINE)
USUAL_FATES = cython.declare(frozenset, frozenset(["learnt", "waiting", "joined", "predicted"]))
crc32 = cython.declare(object, zlib.crc32)


class Unfinished(Exception):
    """The last line of a file cannot be used, as yet."""


@cython.final
@cython.cclass
class Clerk:
    """Serves a started job's records. `written` has the checksums of answers not to repeat."""

    unsaved = cython.declare(cython.longlong, visibility="public")
    written = cython.declare(list, visibility="public")
    _job: Any
    _mark: Any
    _herald: Any
    _records: Any
    _parser: Any
    _parse: Any
    _serve: Any
    _forecaster: Any
    _join: Any
    _fates: Any
    _output: Any
    _answers: list
    _n_bytes: Py_ssize_t
    _is_strict: cython.bint
    _seeks_id: cython.bint
    _unlabelled: Any

    def __init__(self, job: Any, mark: Any, herald: Any, output: Any, is_strict: bool) -> None:
        self._job, self._mark, self._herald, self._output = job, mark, herald, output
        self._forecaster, self._join, self._fates = job.forecaster, job.join, herald.fates
        self._serve, self._is_strict = job.forecaster.serve, is_strict
        self.unsaved, self.written, self._answers, self._n_bytes = 0, [], [], 0
        self._seeks_id, self._unlabelled = job.flags["id"] is None, None

    def open(self, records: Any, reading: Any) -> None:
        job, self._records = self._job, records
        self._parser = RowParser(job.model, reading, records, job.kinds, job.flags["id"])
        self._parse = self._parser.parse
        job.forecaster.default_label = job.default_label(records.is_typed)

    def serve_until_tail(self, rest: Any, lines: Any, save_rows: Any, save: Any) -> list:
        """Return the records that came once the end of the input had been seen."""
        is_json_lines: cython.bint = type(self._records) is Json
        most: cython.longlong = min(save_rows, 2**62)
        for line, raw in rest:
            if lines.is_spent:
                return [(line, raw), *rest]
            self.write(self.serve(line, raw, False))
            if is_json_lines and line == lines.number:
                self._serve_plain_lines(lines, most)
            if self.unsaved >= most:
                save()
        return []

    @cython.cfunc
    def _serve_plain_lines(self, lines: Any, most: cython.longlong) -> cython.void:
        """A short ASCII line of JSON that is not the last is a record, with no more to ask."""
        ready = lines._ready
        while self.unsaved < most and len(ready) > 1:
            text: str = ready[0]
            if not (len(text) <= LONGEST and text[0] == "{" == ready[1][0] and text.isascii()):
                return
            ready.popleft()
            lines.number = line = lines.number + 1
            self.write(self.serve(line, text.strip(), False))

    @cython.ccall
    def serve(self, line: Any, raw: Any, may_be_unfinished: cython.bint) -> Any:
        """The row is counted before its answer is written, since writing can fail."""
        mark = self._mark
        number = mark.rows + 1
        answer = self.answer(number, line, raw, may_be_unfinished)
        mark.rows = number
        self._job.rows += 1
        self.unsaved += 1
        if type(raw) is str:
            mark.checksum = crc32(cython.cast(str, raw).encode("utf-8", "replace"), mark.checksum)
        else:
            mark.checksum = checksum(raw, mark.checksum)
        return answer

    @cython.ccall
    def answer(self, number: Any, line: Any, raw: Any, may_be_unfinished: cython.bint) -> Any:
        if raw is self._records.totals:
            return None
        try:
            row = self._row(line, raw)
            fate = self._serve(self._join, number, self._parser.row_id, row)
        except (TypeError, ValueError) as error:
            is_placed = isinstance(error, InputError)
            problem = error if is_placed else InputError(with_flags(str(error)), line)
            self._job.note_advice(str(problem))
            if may_be_unfinished or self._is_strict:
                raise (problem if self._is_strict else Unfinished(problem)) from None
            self._job.bad += 1
            self._herald.on_bad_row(problem)
            self._mark.skip(number, is_bad=True)
            return None
        self._fates[fate] += 1
        if self._seeks_id:
            self._seek_id(line, fate, row[0])
        if fate not in USUAL_FATES:
            self._herald.on_id(line, fate, self._parser.row_id)
            if fate == "unknown":
                self._mark.skip(number, is_bad=False)
        return self._forecaster.answer

    @cython.cfunc
    def _seek_id(self, line: Any, fate: Any, x: dict) -> cython.void:
        """Without --id, a late label passes for a row whose only feature is its id."""
        if fate == "predicted":
            self._unlabelled = x
        elif self._unlabelled is not None and fate == "learnt":
            if (name := _lone_id(x, self._unlabelled)) is not None:
                self._herald.on_likely_label(line, name)
                self._seeks_id = False
            self._unlabelled = None

    @cython.cfunc
    def _row(self, line: Any, raw: Any) -> Any:
        try:
            return self._parse(line, raw)
        except (TypeError, ValueError):
            label = self._parser.label
            if label is None or not self._join.is_waiting(self._parser.row_id):
                raise
            return {}, label, None  # a label's other columns are ignored, so they cannot spoil it

    @cython.ccall
    def write(self, answer: Any) -> cython.void:
        if answer is None or (self.written and self.written.pop(0) == crc32(answer)):
            return
        if self._n_bytes + len(answer) > WHOLE_WRITE:
            self.flush()
        self._answers.append(answer)
        self._n_bytes += len(answer)

    def flush(self) -> None:
        data, self._answers, self._n_bytes = b"".join(self._answers), [], 0
        while data:  # without a buffer, a write may be short
            data = data[self._output.write(data) :]
        self._output.flush()


@cython.cfunc
def _lone_id(x: dict, row: dict) -> Any:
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
