"""The loop of `driftcl run`: find the place in the input, serve its rows, and save."""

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

from driftcl import checkpoint
from driftcl.cli._bookmarks import Bookmark, Match, Record, Tail, matched
from driftcl.cli._clerk import Clerk, Unfinished
from driftcl.cli._herald import Herald, say, with_flags
from driftcl.cli._job import Job
from driftcl.core._checks import shown
from driftcl.streams._cells import folded
from driftcl.streams._frame import no_such_column
from driftcl.streams._lines import InputError, Lines
from driftcl.streams._options import FileOptions
from driftcl.streams._records import Delimited, Records, text_records

POLL_SECONDS = 0.05


class Stop(BaseException):
    """Leaves the loop between two rows."""


class Input(io.RawIOBase):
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


class Server:
    """`mark` is the place in the input. A pipe's is not saved, and counts all rows ever."""

    herald: Herald
    clerk: Clerk
    lines: Lines

    def __init__(self, options: Any, reading: FileOptions, output: Any) -> None:
        self.options, self.reading, self.output = options, reading, output
        self.signal = 0
        self.job = Job.load(options)
        self.mark = Bookmark(self.job.rows)
        self.records: Records | None = None
        self.is_started = self.is_file = False
        self.saved_at = time.monotonic()

    def stop(self, number: int, _: Any) -> None:
        self.signal = number

    def warn(self, message: Any, *_: Any, **__: Any) -> None:
        text = with_flags(str(message))
        # The model cannot know that a column of digits has been declared to be a category.
        declared = (f"feature {shown(name)} is the string " for name in self.reading.categorical)
        if not folded(text).startswith(tuple(map(folded, declared))):
            self.job.note_advice(text)
            say(f"warning: {text}")

    def serve(self, name: str) -> None:
        try:
            with contextlib.nullcontext(sys.stdin) if name == "-" else open(name, "rb") as source:
                self.is_file = name != "-" and Path(name).is_file()
                if self.is_file:
                    self._serve_file(name, source.fileno())
                else:
                    self._serve_pipe(source.fileno())
        except Stop:
            pass
        except BrokenPipeError:
            self._close_output()
        except InputError:
            if self.is_started and self.clerk.unsaved:
                self._finish()
            raise
        if self.is_started:
            self._finish()
            if self.herald.has_only_bad_rows() and not self.signal:
                raise InputError("no row could be used, so nothing has been saved")

    def _serve_pipe(self, descriptor: int) -> None:
        self._start()
        rows = self.job.rows
        say(f"the checkpoint covers {rows} rows; the next row in is row {rows + 1}")
        self._loop(self._read(descriptor), {})

    def _serve_file(self, name: str, descriptor: int) -> None:
        if not self.job.is_a_false_start():
            self.job.check()
        path, rest = str(Path(name).resolve()), self._read(descriptor)
        mark, match = self._find_place(name, path, rest)
        if match and self.job.is_a_false_start():
            say(f"the options have changed, and the checkpoint holds only {name}; starting over")
            self.job, match = self.job.anew(), None
        if match is None:
            os.lseek(descriptor, 0, os.SEEK_SET)
            rest, mark, match = self._read(descriptor), Bookmark(), Match({}, [])
        written = self._reopen_tail(mark) if match.tail else []
        self.job.marks.pop(path, None)
        self.mark = self.job.marks[path] = mark
        self._start()
        self.clerk.written = written
        if rows := mark.rows:
            say(f"the checkpoint covers {rows} rows of {name}; going on from row {rows + 1}")
        self._loop(itertools.chain(match.tail, rest), match.skipped)

    def _read(self, descriptor: int) -> Iterator[Record]:
        binary = io.BufferedReader(Input(descriptor, self._pause), 2**16)
        self.lines = Lines(binary, self.reading.encoding)
        self.records = records = text_records(self.lines, self.reading)
        if records and records.columns is None and not stat.S_ISREG(os.fstat(descriptor).st_mode):
            records.finds_totals = False  # the producer may be waiting for each answer
        name, columns = self.options.id, records and records.columns
        if name and columns and folded(name) not in map(folded, columns):
            raise InputError(f"--id: {no_such_column(name, columns)}")
        return iter(records or ())

    def _find_place(
        self, name: str, path: str, rest: Iterator[Record]
    ) -> tuple[Bookmark, Match | None]:
        """A file that was read under this name must still match. Else it may be the last, moved."""
        marks = self.job.marks
        if self.options.from_start or not marks:
            return Bookmark(), None
        mark = copy.deepcopy(marks.get(path) or next(reversed(marks.values())))
        records = itertools.chain(self._old_records(rest, mark.old_rows), rest)
        match = matched(records, mark, self.job.reads_differently())
        if match is None and path in marks:
            raise InputError(
                f"{name} does not begin with the {mark.rows} rows that the checkpoint has from it; "
                "to learn it as new input, use --from-start"
            )
        is_in_doubt = match and match.tail and path not in marks and mark.rows == len(match.tail)
        return mark, None if is_in_doubt else match

    def _old_records(self, rest: Iterator[Record], n: int) -> Iterator[Record]:
        """Version 0.1 let a torn quote take the next lines, and its checksum is of such records."""
        if isinstance(self.records, Delimited):
            for _ in range(n):
                self.records.mends_quotes = False
                record = list(itertools.islice(rest, 1))
                self.records.mends_quotes = True
                yield from record

    def _reopen_tail(self, mark: Bookmark) -> list[int]:
        """Go back to before the tail. Return the checksums of the answers that it has had."""
        assert mark.tail is not None
        mark.rows, mark.checksum, written = mark.tail.rows, mark.tail.checksum, mark.written
        mark.skipped = {n: is_bad for n, is_bad in mark.skipped.items() if n <= mark.rows}
        if mark.undo is None:
            say(f"row {mark.rows + 1} was learnt unfinished, before other input; it is read again")
        else:
            self.job = self.job.before_tail(mark.undo)
        mark.close_tail()
        return written

    def _start(self) -> None:
        self.job.start()
        self.herald, self.is_started = Herald(self.job), True
        self.clerk = Clerk(self.job, self.mark, self.herald, self.output, self.options.strict)
        if self.options.from_start:
            self.job.join.waiting.forget_past()

    def _loop(self, rest: Iterator[Record], skipped: dict[int, Record]) -> None:
        if self.records is None:
            return
        clerk = self.clerk
        clerk.open(self.records, self.reading)
        if skipped:
            say(f"the options have changed; trying {len(skipped)} skipped rows again")
        for number, (line, raw) in skipped.items():
            self.job.bad -= self.mark.skipped.pop(number)
            clerk.unsaved += 1
            clerk.write(clerk.answer(number, line, raw, False))
        if first := list(itertools.islice(rest, 1)):
            self.mark.close_tail()
            rest = itertools.chain(first, rest)
            tail = clerk.serve_until_tail(rest, self.lines, self.options.save_rows, self._save)
            self._serve_tail(tail, self.records)

    def _serve_tail(self, tail: list[Record], records: Records) -> None:
        """Serve what a writer may not have finished, so that the next run can take it back."""
        if self.is_file and tail and tail[-1][1] is records.totals:
            tail.pop()  # it is not covered, since new rows would come before it
        # A JSON object that can be read at all is whole.
        mark, is_whole = self.mark, records.columns is None and len(tail) == 1
        if self.is_file and tail and not is_whole:
            mark.undo, mark.tail = b"".join(self.job.packed()), Tail.after(mark, tail[0][1])
        for record in tail:
            try:
                answer = self.clerk.serve(*record, self.is_file and record is tail[-1])
            except Unfinished as error:
                say(f"{error} (the line may be unfinished, so it is left for the next run)")
                if len(tail) == 1:
                    mark.close_tail()
                return
            if answer and mark.undo:
                mark.written.append(zlib.crc32(answer))
            self.clerk.write(answer)

    def _pause(self) -> None:
        if self.is_started:
            self.clerk.flush()
        if self.signal:
            raise Stop
        if self.is_started and self.clerk.unsaved:
            self.herald.alarms()
            if time.monotonic() - self.saved_at >= self.options.save_seconds:
                self._save()

    def _save(self, is_last: bool = False) -> None:
        self.clerk.flush()  # a checkpoint must not cover a row whose prediction is still unwritten
        self.herald.alarms()
        # Until a row has been of use the options are in doubt, and a retry must find all as it was.
        if not self.herald.has_only_bad_rows():
            checkpoint._write(self.options.checkpoint, self.job.packed())
        self.clerk.unsaved, self.saved_at = 0, time.monotonic()
        self.herald.status(is_last)
        if self.signal and not is_last:
            raise Stop

    def _close_output(self) -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.output.fileno())

    def _finish(self) -> None:
        try:
            self.clerk.flush()
        except BrokenPipeError:
            self._close_output()
        if self.clerk.unsaved or self.job.has_new_settings():
            self._save(is_last=True)
        for note in self.lines.notes if self.records else ():
            say(note)
        self.herald.summary(self.mark.rows)
