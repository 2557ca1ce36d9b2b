"""Serve a file or a pipe: find the place in the input, serve its rows, and save."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import glob
import io
import itertools
import os
import select
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from driftcl._native.serving import RecordLoop, RowParser, checksum
from driftcl.core._identity import folded
from driftcl.core._notices import DriftclWarning
from driftcl.serving._columns import ColumnReader
from driftcl.serving._job import Job
from driftcl.serving._log import RunLog, as_input_error, say, warning_text
from driftcl.serving._offsets import FileOffset, Record, Resumption, Tail, match_records
from driftcl.serving._options import Options
from driftcl.serving._service import JobOwner
from driftcl.streams._formats import text_records
from driftcl.streams._frame import no_such_column
from driftcl.streams._lines import MAX_LINE, InputError, Lines
from driftcl.streams._records import Delimited, Json, Records

POLL_SECONDS = 0.05


class StopServing(BaseException):
    """Leaves the loop between two rows."""


class UnfinishedLine(Exception):
    """The last line of a file cannot be used, as yet."""


class PollingReader(io.RawIOBase):
    """Calls `pause` before each read and while it waits, which is always between two rows."""

    def __init__(self, descriptor: int, pause: Callable[[], None]) -> None:
        self._descriptor, self._pause = descriptor, pause

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._pause()
        while os.name == "posix" and not select.select([self._descriptor], [], [], POLL_SECONDS)[0]:
            self._pause()
        data = os.read(self._descriptor, len(buffer))
        buffer[: len(data)] = data
        return len(data)


class Runner(JobOwner):
    """`offset` is the place in the input. A pipe's is not saved, and counts all rows ever."""

    log: RunLog
    loop: RecordLoop
    lines: Lines

    def __init__(self, options: Options, output: Any) -> None:
        self.options, self.reading, self.output = options, options.reading, output
        super().__init__(options.checkpoint)
        self.signal, self.offset = 0, FileOffset(rows=self.job.progress.rows)
        self.records: Records | None = None
        self.is_started = self.is_file = False
        self.saved_at = time.monotonic()

    def _open(self, saved: tuple[Any, Any] | None) -> None:
        self.job = Job.load(self.options, saved)
        if kept := self.job.remembered_reading():
            self.reading = dataclasses.replace(self.reading, **kept, optional=kept.get("drop", ()))
            self.options = dataclasses.replace(self.options, reading=self.reading)
            self.job = Job.load(self.options, saved)

    def stop(self, number: int, _: Any) -> None:
        self.signal = number

    def warn(self, message: Any, *_: Any, **__: Any) -> None:
        # The model cannot know that a column of digits has been declared to be a category.
        is_about_digits = isinstance(message, DriftclWarning) and message.kind == "numeric string"
        if is_about_digits and folded(str(message.feature)) in map(
            folded, self.reading.categorical
        ):
            return
        self.job.note_advice(text := warning_text(message))
        say(f"warning: {text}")

    def serve(self, name: str) -> None:
        try:
            self._serve_until_stopped(name)
        finally:
            self._release()

    def _serve_until_stopped(self, name: str) -> None:
        try:
            with contextlib.nullcontext(sys.stdin) if name == "-" else open(name, "rb") as source:
                self.is_file = name != "-" and Path(name).is_file()
                if self.is_file:
                    self._serve_file(name, source.fileno())
                else:
                    self._serve_pipe(source.fileno())
        except StopServing:
            pass
        except OSError as error:
            self._close_output(error)
        except InputError:
            if self.is_started and self.loop.n_unsaved:
                self._finish()
            raise
        if self.is_started:
            self._finish()
            if self.log.has_only_bad_rows() and not self.signal:
                raise InputError("no row could be used, so nothing has been saved")

    def _serve_pipe(self, descriptor: int) -> None:
        self._start()
        rows = self.job.progress.rows
        say(f"the checkpoint covers {rows} rows; the next row in is row {rows + 1}")
        rest = self._read(descriptor)
        first = list(itertools.islice(rest, 1))
        label = self.job.default_label(bool(self.records and self.records.is_typed))
        if repr(label) != repr(self.job.served.settings.default_label):
            settings = self.job.served.settings._replace(default_label=label)
            self.job.apply_event({"settings": settings._asdict()})
            self._start_loop()
        # It cannot wait for more rows than have come: the producer may be waiting for an answer.
        ahead = itertools.chain(first, self.records.arrived() if self.records else ())
        self._serve_records(itertools.chain(first, rest), {}, ahead)

    def _serve_file(self, name: str, descriptor: int) -> None:
        if not self.job.is_retry():
            self.job.check()
        path, rest = str(Path(name).resolve()), self._read(descriptor)
        first = checksum(next(rest, (0, ""))[1])
        offset, resumption, rest = self._find_offset(name, path, first, descriptor)
        if resumption and self.job.is_retry():
            say(f"the options have changed, and the checkpoint holds only {name}; starting over")
            self.job, resumption = self.job.reset(), None
        if resumption is None:
            rest, offset, resumption = self._read(descriptor, 0), FileOffset(), Resumption({}, [])
        place = next((i for i, it in enumerate(self.job.progress.offsets) if it is offset), None)
        written = self._reopen_tail(offset) if resumption.tail else []
        if place is not None:
            del self.job.progress.offsets[place : place + 1]
        self.job.progress.offsets.append(offset)
        self.offset, offset.path, offset.first = offset, path, first
        self._start()
        self.loop.written = written
        if rows := offset.rows:
            say(f"the checkpoint covers {rows} rows of {name}; going on from row {rows + 1}")
        rest = itertools.chain(resumption.tail, rest)
        self._serve_records(rest, resumption.skipped, self._first_records(name))

    def _first_records(self, name: str | Path) -> Iterator[Record]:
        """A second reading of a file. What stops it will be reported when it stops the first."""
        with open(name, "rb") as binary, contextlib.suppress(InputError):
            yield from text_records(Lines(binary, self.reading.encoding), self.reading) or ()

    def _read(self, descriptor: int, start: int | None = None) -> Iterator[Record]:
        if start is not None:
            os.lseek(descriptor, start, os.SEEK_SET)
        binary = io.BufferedReader(PollingReader(descriptor, self._pause), 2**16)
        self.lines = Lines(binary, self.reading.encoding)
        self.records = records = text_records(self.lines, self.reading)
        if records and records.columns is None and not stat.S_ISREG(os.fstat(descriptor).st_mode):
            records.finds_totals = False  # the producer may be waiting for each answer
        name, columns = self.options.id, records and records.columns
        if name and columns and folded(name) not in map(folded, columns):
            raise InputError(f"--id: {no_such_column(name, columns)}")
        return iter(records or ())

    def _find_offset(
        self, name: str, path: str, first: int, descriptor: int
    ) -> tuple[FileOffset, Resumption | None, Iterator[Record]]:
        """A file is known by its content, which must not change under the same name."""
        offsets = [] if self.options.from_start else self.job.progress.offsets
        by_name = next((offset for offset in reversed(offsets) if offset.path == path), None)
        alike = [it for it in offsets if it.first == first or it is by_name or it is offsets[-1]]
        alike.sort(key=lambda offset: offset.rows)
        for offset in reversed(alike):
            rest = self._read(descriptor, 0)
            records = itertools.chain(self._unrepaired_records(rest, offset.unrepaired_rows), rest)
            resumption = match_records(records, offset, self.job.reads_differently())
            # Under another name, one unfinished line is too little to know a file by.
            if resumption and (offset is by_name or offset.rows > len(resumption.tail)):
                return offset, resumption, rest
        if by_name is not None and not self._has_been_rotated(Path(path), by_name):
            raise InputError(
                f"{name} does not begin with the {by_name.rows} rows that the checkpoint has from "
                "it; to learn it as new input, use --from-start"
            )
        return FileOffset(), None, iter(())

    def _has_been_rotated(self, path: Path, offset: FileOffset) -> bool:
        """Whether those rows are now in a file such as `name.1`, and this one starts afresh."""
        if any(
            checksum(raw) == offset.first
            for _, raw in itertools.islice(self._first_records(path), 1)
        ):
            return False
        for other in path.parent.glob(f"{glob.escape(path.name)}[.-][0-9]*"):
            if other.is_file() and match_records(self._first_records(other), offset, False):
                return True
        return False

    def _unrepaired_records(self, rest: Iterator[Record], n: int) -> Iterator[Record]:
        """The next `n` records, in which a torn quote takes the next lines with it."""
        if isinstance(self.records, Delimited):
            for _ in range(n):
                self.records.repairs_quotes = False
                record = list(itertools.islice(rest, 1))
                self.records.repairs_quotes = True
                yield from record

    def _reopen_tail(self, offset: FileOffset) -> list[int]:
        """Go back to before the tail. Return the checksums of the answers that it has had."""
        assert offset.tail is not None
        written = offset.written
        offset.rows, offset.checksum = offset.tail.rows, offset.tail.checksum
        offset.skipped = {n: is_bad for n, is_bad in offset.skipped.items() if n <= offset.rows}
        if offset.undo is None:
            row = offset.rows + 1
            say(f"row {row} was learnt unfinished, before other input; it is read again")
        else:
            self.job = self.job.before_tail(offset.undo)
        offset.close_tail()
        return written

    def _start(self) -> None:
        saved = self.job.saved_settings().default_label
        is_typed = self.records.is_typed if self.records else not isinstance(saved, str)
        self.job.start(is_typed)
        if self.options.from_start:
            self.job.apply_event({"forget_ids": True})
        self._start_loop()

    def _start_loop(self) -> None:
        self.log, self.is_started = RunLog(self.job), True
        self.loop = RecordLoop(self.job, self.offset, self.log, self.output, self._refuse)

    def _serve_records(
        self, rest: Iterator[Record], skipped: dict[int, Record], ahead: Iterator[Record]
    ) -> None:
        if self.records is None:
            return
        job, loop, records = self.job, self.loop, self.records
        kinds, id_name = job.progress.kinds, job.flags["id"]
        columns = ColumnReader(
            job.model, self.reading, records, kinds, id_name, ahead, job.apply_event
        )
        loop.open(records, RowParser(columns), MAX_LINE if type(records) is Json else 0)
        if skipped:
            say(f"the options have changed; trying {len(skipped)} skipped rows again")
        for number, (line, raw) in skipped.items():
            self.job.progress.bad_rows -= self.offset.skipped.pop(number)
            loop.n_unsaved += 1
            loop.write(loop.answer(number, line, raw, False))
        if first := list(itertools.islice(rest, 1)):
            self.offset.close_tail()
            rest = itertools.chain(first, rest)
            tail = loop.serve_until_tail(rest, self.lines, self.options.save_rows, self._save)
            self._serve_tail(tail, self.records)

    def _serve_tail(self, tail: list[Record], records: Records) -> None:
        """Serve what a writer may not have finished, so that the next run can take it back."""
        if self.is_file and tail and tail[-1][1] is records.totals:
            tail.pop()  # it is not covered, since new rows would come before it
        # A JSON object that can be read at all is whole.
        offset, is_whole = self.offset, records.columns is None and len(tail) == 1
        if self.is_file and tail and not is_whole:
            self._end_block()
            pieces = self.job.copied(self.job.history.state)()
            offset.undo, offset.tail = b"".join(pieces), Tail.after(offset, tail[0][1])
        for record in tail:
            try:
                answer = self.loop.serve(*record, self.is_file and record is tail[-1])
            except UnfinishedLine as error:
                say(f"{error} (the line may be unfinished, so it is left for the next run)")
                if len(tail) == 1:
                    offset.close_tail()
                return
            if answer and offset.undo:
                offset.written.append(zlib.crc32(answer))
            self.loop.write(answer)

    def _refuse(self, error: Exception, number: int, line: int, may_be_unfinished: bool) -> None:
        problem, is_strict = as_input_error(error, line), self.options.strict
        self.job.note_advice(str(problem))
        if may_be_unfinished or is_strict:
            raise (problem if is_strict else UnfinishedLine(problem)) from None
        self.job.progress.bad_rows += 1
        self.log.on_bad_row(problem)
        self.offset.skip(number)

    def _pause(self) -> None:
        if self.is_started:
            self.loop.flush()
        if self.signal:
            raise StopServing
        if self.is_started and self.loop.n_unsaved:
            self._end_block()
            is_due = time.monotonic() - self.saved_at >= self.options.save_seconds
            if is_due or self.job.history.needs_save():
                self._save()

    def _end_block(self) -> None:
        self.log.alarms(now := time.time())
        self.job.history.end_block(now)

    def _save(self, is_last: bool = False) -> None:
        self.loop.flush()  # a checkpoint must not cover a row whose prediction is still unwritten
        self._end_block()
        # Until a row has been of use the options are in doubt, and a retry must find all as it was.
        if not self.log.has_only_bad_rows():
            self.job.begin_save()()
        self.loop.n_unsaved, self.saved_at = 0, time.monotonic()
        self.log.status(is_last)
        if self.signal and not is_last:
            raise StopServing

    def _close_output(self, error: OSError) -> None:
        """If that is what the error is about. Windows says EINVAL for a closed pipe."""
        is_windows_pipe = sys.platform == "win32" and error.errno == errno.EINVAL
        if not (isinstance(error, BrokenPipeError) or is_windows_pipe):
            raise error
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.output.fileno())

    def _finish(self) -> None:
        try:
            self.loop.flush()
        except OSError as error:
            self._close_output(error)
        if self.loop.n_unsaved or self.job.has_new_settings():
            self._save(is_last=True)
        for note in self.lines.notes if self.records else ():
            say(str(note))
        self.log.summary(f"{self.offset.rows} rows" + " of this file" * self.is_file)
