"""The loop of `driftcl run`, and its record of how far each input has been read."""

from __future__ import annotations

import contextlib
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

import orjson

import driftcl
from driftcl import checkpoint
from driftcl.cli._rows import RowParser
from driftcl.core._text import printable
from driftcl.streams._cells import folded
from driftcl.streams._lines import InputError, Lines
from driftcl.streams._options import FileOptions
from driftcl.streams._records import Delimited, Records, text_records

MAX_REMEMBERED_FILES = 1000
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
    def __init__(self, options: Any, reading: FileOptions, output: Any) -> None:
        self.options, self.reading, self.output = options, reading, output
        self.signal = 0
        self.lines: Lines | None = None
        self.columns = [folded(options.target), options.task and folded(options.task)]
        self.model, progress = self._load()
        self.total: int = progress["rows"]  # of all inputs ever
        self.files: dict[str, list[int]] = progress["files"]  # [rows, checksum] of each
        self.kinds: dict[str, Any] | None = progress.get("kinds")  # how columns are read
        self.file: str | None = None
        self.position, self.checksum = self.total, 0
        self.learnt = self.unlabelled = self.bad = self.unsaved = 0
        self.saved_at = time.monotonic()

    def _load(self) -> tuple[Any, dict[str, Any]]:
        path = self.options.checkpoint
        progress: dict[str, Any] = {"rows": 0, "files": {}, "columns": self.columns, "kinds": {}}
        kind = driftcl.AdaptiveClassifier if self.options.classify else driftcl.AdaptiveRegressor
        if not path.exists():
            return kind(), progress
        model, saved = checkpoint._read(path)
        if not isinstance(model, kind):
            raise ValueError(f"{path} holds a {model}, not a {kind.__name__}; check --classify")
        progress = saved if isinstance(saved, dict) else progress
        if progress["columns"] != self.columns:
            target, task = progress["columns"]
            raise ValueError(f"{path} was made with --target {target!r} and --task {task!r}")
        return model, progress

    def stop(self, number: int, _: Any) -> None:
        self.signal = number

    def serve(self, name: str) -> None:
        try:
            with contextlib.ExitStack() as stack:
                records, rest = self._open(name, stack)
                if records is not None:
                    self._loop(records, rest)
        except Stop:
            pass
        except BrokenPipeError:
            self._close_output()
        except InputError:
            self._finish()
            raise
        self._finish()

    def _records(self, descriptor: int) -> tuple[Records | None, Iterator[tuple[int, Any]]]:
        reading = self.reading
        lines = Lines(io.BufferedReader(Input(descriptor, self._pause), 2**16), reading.encoding)
        self.lines, records = lines, text_records(lines, reading)
        if records and records.columns is None and not stat.S_ISREG(os.fstat(descriptor).st_mode):
            records.finds_totals = False  # the producer may be waiting for each answer
        if isinstance(records, Delimited):
            records.mends_quotes = self.kinds is not None  # the checksum is of the old records
        return records, iter(records or ())

    def _open(
        self, name: str, stack: contextlib.ExitStack
    ) -> tuple[Records | None, Iterator[tuple[int, Any]]]:
        source = sys.stdin if name == "-" else stack.enter_context(open(name, "rb"))  # noqa: SIM115
        if name == "-" or not Path(name).is_file():
            _say(
                f"the checkpoint covers {self.total} rows; the next row in is row {self.total + 1}"
            )
            return self._records(source.fileno())
        path = str(Path(name).resolve())
        # A file that was read under this name must still match. Else it may be the last one, moved.
        known = self.files.get(path) or next(reversed(self.files.values()), [0, 0])
        records, rest = self._records(source.fileno())
        rows, checksum = [0, 0] if self.options.from_start else known
        found = [0, 0]
        for _, raw in itertools.islice(rest, rows):
            found = [found[0] + 1, _checksum(raw, found[1])]
        if found != [rows, checksum]:
            if path in self.files:
                raise InputError(
                    f"{name} does not begin with the {rows} rows that the checkpoint has from it; "
                    "to learn it as new input, use --from-start"
                )
            os.lseek(source.fileno(), 0, os.SEEK_SET)
            (records, rest), rows, checksum = self._records(source.fileno()), 0, 0
        if rows:
            _say(f"the checkpoint covers {rows} rows of {name}; going on from row {rows + 1}")
        self.file, self.position, self.checksum = path, rows, checksum
        return records, rest

    def _loop(self, records: Records, rest: Iterator[tuple[int, Any]]) -> None:
        parse = RowParser(self.model, self.reading, records, self.kinds).parse
        for line, raw in rest:
            answer = None
            try:
                if raw is not records.totals:
                    answer = self._test_then_train(*parse(line, raw))
            except (TypeError, ValueError) as error:
                problem = error if isinstance(error, InputError) else InputError(str(error), line)
                if self.options.strict:
                    raise problem from None
                self.bad += 1
                _say(f"skipped {problem}")
            # The row is counted before it is written, since writing can fail.
            self.position += 1
            self.total += 1
            self.unsaved += 1
            if self.file:
                self.checksum = _checksum(raw, self.checksum)
            if answer:
                self.output.write(answer)
            if self.signal:
                return
            if self.unsaved >= self.options.save_rows:
                self._save()

    def _test_then_train(self, x: Any, y: Any, task: Any) -> bytes:
        answer: dict[str, Any] = {"row": self.position + 1}
        if self.options.classify:
            chances = self.model.predict_proba_one(x, task)
            answer["prediction"] = max(chances, key=chances.get, default=None)
            answer["probabilities"] = chances
        else:
            answer["prediction"] = self.model.predict_one(x, task)
        text = orjson.dumps(
            answer, default=str, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS
        )
        if y is None:
            self.unlabelled += 1
        else:
            if self.options.classify:
                orjson.dumps(y)  # a label that cannot be written would spoil every later answer
            self.model.learn_one(x, y, 1.0, task)
            self.learnt += 1
        return text

    def _pause(self) -> None:
        self.output.flush()
        if self.signal:
            raise Stop
        if self.unsaved and time.monotonic() - self.saved_at >= self.options.save_seconds:
            self._save()

    def _save(self) -> None:
        self.output.flush()  # a checkpoint must not cover a row whose prediction is still unwritten
        if self.file:
            self.files.pop(self.file, None)
            self.files[self.file] = [self.position, self.checksum]
            self.files = dict(list(self.files.items())[-MAX_REMEMBERED_FILES:])
        progress = {"rows": self.total, "files": self.files, "columns": self.columns}
        progress["kinds"] = self.kinds
        checkpoint._write(self.options.checkpoint, checkpoint._pack(self.model, progress, False))
        self.unsaved, self.saved_at = 0, time.monotonic()

    def _close_output(self) -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.output.fileno())

    def _finish(self) -> None:
        try:
            self.output.flush()
        except BrokenPipeError:
            self._close_output()
        if self.unsaved or not self.options.checkpoint.exists():
            self._save()
        for note in self.lines.notes if self.lines else ():
            _say(note)
        _say(
            f"{self.learnt} rows learnt, {self.unlabelled} without a target, {self.bad} bad rows "
            f"skipped; the checkpoint covers {self.position} rows"
        )


def _checksum(raw: Any, so_far: int) -> int:
    return zlib.crc32(str(raw).encode(errors="replace"), so_far)


def _say(message: str) -> None:
    with contextlib.suppress(BrokenPipeError):
        print(f"driftcl: {printable(message)}", file=sys.stderr, flush=True)
