"""Serve a file or a pipe: find the place in the input, serve its rows, and save."""

from __future__ import annotations

import contextlib
import copy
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

import filelock

from driftcl import checkpoint
from driftcl._native.serving import RecordLoop, RowParser
from driftcl.core._identity import folded
from driftcl.core._notices import DriftclWarning
from driftcl.serving._columns import ColumnReader
from driftcl.serving._job import Job
from driftcl.serving._log import RunLog, say, warning_text, with_flags
from driftcl.serving._offsets import FileOffset, Record, Resumption, Tail, match_records
from driftcl.serving._options import RunOptions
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


@contextlib.contextmanager
def checkpoint_lock(path: Path) -> Iterator[None]:
    """Be the only writer of a checkpoint. The system frees this lock however the process ends."""
    if not path.resolve().parent.is_dir():
        raise ValueError(f"the folder of the checkpoint {path} does not exist")
    try:
        held = filelock.FileLock(f"{path.resolve()}.lock").acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(f"another process is already using the checkpoint {path}") from None
    with held:
        checkpoint._remove_partial_files(path)
        yield


class Runner:
    """`offset` is the place in the input. A pipe's is not saved, and counts all rows ever."""

    log: RunLog
    loop: RecordLoop
    lines: Lines

    def __init__(self, options: RunOptions, output: Any) -> None:
        self.options, self.reading, self.output = options, options.reading, output
        self.signal = 0
        self.job = Job.load(options)
        self.offset = FileOffset(rows=self.job.progress.rows)
        self.records: Records | None = None
        self.is_started = self.is_file = False
        self.saved_at = time.monotonic()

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
            with contextlib.nullcontext(sys.stdin) if name == "-" else open(name, "rb") as source:
                self.is_file = name != "-" and Path(name).is_file()
                if self.is_file:
                    self._serve_file(name, source.fileno())
                else:
                    self._serve_pipe(source.fileno())
        except StopServing:
            pass
        except BrokenPipeError:
            self._close_output()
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
        # It cannot wait for more rows than have come: the producer may be waiting for an answer.
        ahead = itertools.chain(first, self.records.arrived() if self.records else ())
        self._serve_records(itertools.chain(first, rest), {}, ahead)

    def _serve_file(self, name: str, descriptor: int) -> None:
        if not self.job.is_retry():
            self.job.check()
        path, rest = str(Path(name).resolve()), self._read(descriptor)
        offset, resumption = self._find_offset(name, path, rest)
        if resumption and self.job.is_retry():
            say(f"the options have changed, and the checkpoint holds only {name}; starting over")
            self.job, resumption = self.job.reset(), None
        if resumption is None:
            os.lseek(descriptor, 0, os.SEEK_SET)
            rest, offset, resumption = self._read(descriptor), FileOffset(), Resumption({}, [])
        written = self._reopen_tail(offset) if resumption.tail else []
        self.job.progress.offsets.pop(path, None)
        self.offset = self.job.progress.offsets[path] = offset
        offset.path = path
        self._start()
        self.loop.written = written
        if rows := offset.rows:
            say(f"the checkpoint covers {rows} rows of {name}; going on from row {rows + 1}")
        rest = itertools.chain(resumption.tail, rest)
        self._serve_records(rest, resumption.skipped, self._first_records(name))

    def _first_records(self, name: str) -> Iterator[Record]:
        """A second reading of a file. What stops it will be reported when it stops the first."""
        with open(name, "rb") as binary, contextlib.suppress(InputError):
            yield from text_records(Lines(binary, self.reading.encoding), self.reading) or ()

    def _read(self, descriptor: int) -> Iterator[Record]:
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
        self, name: str, path: str, rest: Iterator[Record]
    ) -> tuple[FileOffset, Resumption | None]:
        """A file that was read under this name must still match. Else it may be the last, moved."""
        offsets = self.job.progress.offsets
        if self.options.from_start or not offsets:
            return FileOffset(), None
        offset = copy.deepcopy(offsets.get(path) or next(reversed(offsets.values())))
        records = itertools.chain(self._unrepaired_records(rest, offset.unrepaired_rows), rest)
        resumption = match_records(records, offset, self.job.reads_differently())
        if resumption is None and path in offsets:
            raise InputError(
                f"{name} does not begin with the {offset.rows} rows that the checkpoint has from "
                "it; to learn it as new input, use --from-start"
            )
        tail = resumption.tail if resumption else []
        is_in_doubt = tail and path not in offsets and offset.rows == len(tail)
        return offset, None if is_in_doubt else resumption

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
        self.job.start()
        self.log, self.is_started = RunLog(self.job), True
        self.loop = RecordLoop(self.job, self.offset, self.log, self.output, self._refuse)
        if self.options.from_start:
            self.job.service.join.waiting.set_finished({})

    def _serve_records(
        self, rest: Iterator[Record], skipped: dict[int, Record], ahead: Iterator[Record]
    ) -> None:
        if self.records is None:
            return
        job, loop, records = self.job, self.loop, self.records
        kinds, id_name = job.progress.kinds, job.flags["id"]
        columns = ColumnReader(job.model, self.reading, records, kinds, id_name, ahead)
        loop.open(records, RowParser(columns), MAX_LINE if type(records) is Json else 0)
        job.service.handler.default_label = job.default_label(records.is_typed)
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
            offset.undo, offset.tail = b"".join(self.job.packed()), Tail.after(offset, tail[0][1])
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
        has_line, is_strict = isinstance(error, InputError), self.options.strict
        problem = error if has_line else InputError(with_flags(str(error)), line)
        self.job.note_advice(str(problem))
        if may_be_unfinished or is_strict:
            raise (problem if is_strict else UnfinishedLine(problem)) from None
        self.job.progress.bad_rows += 1
        self.log.on_bad_row(problem)
        self.offset.skip(number, is_bad=True)

    def _pause(self) -> None:
        if self.is_started:
            self.loop.flush()
        if self.signal:
            raise StopServing
        if self.is_started and self.loop.n_unsaved:
            self.log.alarms()
            if time.monotonic() - self.saved_at >= self.options.save_seconds:
                self._save()

    def _save(self, is_last: bool = False) -> None:
        self.loop.flush()  # a checkpoint must not cover a row whose prediction is still unwritten
        self.log.alarms()
        # Until a row has been of use the options are in doubt, and a retry must find all as it was.
        if not self.log.has_only_bad_rows():
            checkpoint._write(self.options.checkpoint, self.job.packed())
        self.loop.n_unsaved, self.saved_at = 0, time.monotonic()
        self.log.status(is_last)
        if self.signal and not is_last:
            raise StopServing

    def _close_output(self) -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.output.fileno())

    def _finish(self) -> None:
        try:
            self.loop.flush()
        except BrokenPipeError:
            self._close_output()
        if self.loop.n_unsaved or self.job.has_new_settings():
            self._save(is_last=True)
        for note in self.lines.notes if self.records else ():
            say(str(note))
        self.log.summary(self.offset.rows)
