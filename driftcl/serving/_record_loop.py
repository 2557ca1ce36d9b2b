"""The path of one record through `driftcl run`: parse it, serve it, count it, and write."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator
from typing import Any
from zlib import crc32

from driftcl.serving._job import Job
from driftcl.serving._log import RunLog, with_flags
from driftcl.serving._offsets import FileOffset, Record, checksum
from driftcl.serving._parser import RowParser
from driftcl.streams._lines import MAX_LINE, InputError, Lines
from driftcl.streams._records import Json, Records

# A pipe takes this many bytes whole or not at all, so a crash leaves no half of a line in it.
ATOMIC_WRITE = 4096
USUAL_STATUSES = frozenset(["learnt", "waiting", "joined", "predicted"])


class UnfinishedLine(Exception):
    """The last line of a file cannot be used, as yet."""


class RecordLoop:
    """Serves a started job's records. `written` has the checksums of answers not to repeat."""

    _records: Records
    _parser: RowParser

    def __init__(self, job: Job, offset: FileOffset, log: RunLog, output: Any) -> None:
        self.n_unsaved = 0
        self.written: list[int] = []
        self._job, self._service, self._offset, self._log = job, job.service, offset, log
        self._progress, self._output, self._buffer = job.progress, output, bytearray()
        self._seeks_id = job.flags["id"] is None
        self._unlabelled: dict[str, Any] | None = None

    def open(self, records: Records) -> None:
        job, self._records = self._job, records
        reading, id_name = job.options.reading, job.flags["id"]
        self._parser = RowParser(job.model, reading, records, job.progress.parser, id_name)
        self._service.default_label = job.default_label(records.is_typed)

    def serve_until_tail(
        self, records: Iterator[Record], lines: Lines, save: Callable[[], None]
    ) -> list[Record]:
        """Return the records that came once the end of the input had been seen."""
        is_json_lines, save_rows = type(self._records) is Json, self._job.options.save_rows
        for line, raw in records:
            if lines.is_spent:
                return [(line, raw), *records]
            self.write(self.serve(line, raw))
            if is_json_lines and line == lines.number:
                self._serve_plain_lines(lines, save_rows)
            if self.n_unsaved >= save_rows:
                save()
        return []

    def _serve_plain_lines(self, lines: Lines, save_rows: int) -> None:
        """A short ASCII line of JSON that is not the last is a record, with no more to ask."""
        ready = lines.ready
        while self.n_unsaved < save_rows and len(ready) > 1:
            text = ready[0]
            if not (len(text) <= MAX_LINE and text[0] == "{" == ready[1][0] and text.isascii()):
                return
            ready.popleft()
            lines.number = line = lines.number + 1
            if answer := self.serve(line, text.strip()):
                self.write(answer)

    def serve(self, line: int, raw: Any, may_be_unfinished: bool = False) -> bytes | None:
        """The row is counted before its answer is written, since writing can fail."""
        offset = self._offset
        answer = self.answer(offset.rows + 1, line, raw, may_be_unfinished)
        offset.rows += 1
        offset.checksum = checksum(raw, offset.checksum)
        self._progress.rows += 1
        self.n_unsaved += 1
        return answer

    def answer(
        self, number: int, line: int, raw: Any, may_be_unfinished: bool = False
    ) -> bytes | None:
        if raw is self._records.totals:
            return None
        parser, service = self._parser, self._service
        try:
            try:
                x, y, task = parser.parse(line, raw)
            except (TypeError, ValueError):
                if parser.label is None or not service.join.is_waiting(parser.row_id):
                    raise
                # A label's other columns are ignored, so they cannot spoil it.
                x, y, task = {}, parser.label, None
            status = service.serve(number, parser.row_id, x, y, task)
        except (TypeError, ValueError) as error:
            self._refuse(error, number, line, may_be_unfinished)
            return None
        self._log.statuses[status] += 1
        if self._seeks_id and (status == "predicted" or self._unlabelled is not None):
            self._seek_id(line, status, x)
        if status not in USUAL_STATUSES:
            self._log.on_id(line, status, parser.row_id)
            if status == "unknown":
                self._offset.skip(number, is_bad=False)
        return service.answer

    def _refuse(self, error: Exception, number: int, line: int, may_be_unfinished: bool) -> None:
        has_line, is_strict = isinstance(error, InputError), self._job.options.strict
        problem = error if has_line else InputError(with_flags(str(error)), line)
        self._job.note_advice(str(problem))
        if may_be_unfinished or is_strict:
            raise (problem if is_strict else UnfinishedLine(problem)) from None
        self._progress.bad_rows += 1
        self._log.on_bad_row(problem)
        self._offset.skip(number, is_bad=True)

    def _seek_id(self, line: int, status: str, x: dict[str, Any]) -> None:
        """Without --id, a late label passes for a row whose only feature is its id."""
        if status == "predicted":
            self._unlabelled = x
        elif self._unlabelled is not None and status == "learnt":
            if (name := _likely_id(x, self._unlabelled)) is not None:
                self._log.on_likely_label(line, name)
                self._seeks_id = False
            self._unlabelled = None

    def write(self, answer: bytes | None) -> None:
        if answer is None or (self.written and self.written.pop(0) == crc32(answer)):
            return
        if len(self._buffer) + len(answer) > ATOMIC_WRITE:
            self.flush()
        self._buffer += answer

    def flush(self) -> None:
        data, self._buffer = self._buffer, bytearray()
        while data:  # without a buffer, a write may be short
            data = data[self._output.write(data) :]
        self._output.flush()


def _likely_id(x: dict[str, Any], row: dict[str, Any]) -> str | None:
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
