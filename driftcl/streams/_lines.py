"""From bytes to lines of text, in one pass, so that pipes work as files do."""

from __future__ import annotations

import codecs
import collections
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import Any

from chardet import detect

from driftcl.core._notices import DriftclWarning

MAX_LINE = 2**22  # characters
# Given more to choose from, chardet misreads short files that have only a ° or a £.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp932"]
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')


class InputError(ValueError):
    """A file is broken or ambiguous. The message says where, and which option settles it."""

    def __init__(self, problem: str, line: int | None = None, column: str | None = None) -> None:
        places = [f"line {line}" if line else "", "" if column is None else f"column {column!r}"]
        super().__init__(": ".join(filter(None, [", ".join(filter(None, places)), problem])))


class Lines(Iterator[str]):
    """Iterates over lines, with their endings, and counts them in `number`. `ready` come next."""

    def __init__(self, binary: Any, encoding: str | None = None) -> None:
        self.number, self.encoding = 0, encoding
        self.notes: list[DriftclWarning] = []
        self.is_spent = False  # the end has been seen, so more input might change what is read now
        self.blocks = self._decoded(binary)
        self.ready: collections.deque[str] = collections.deque()
        self._unfinished, self._is_cut = "", False

    def _decoded(self, binary: Any) -> Iterator[str]:
        decoder, is_first = None, True
        try:
            binary = gzip.GzipFile(fileobj=binary) if binary.peek(2)[:2] == b"\x1f\x8b" else binary
            while block := binary.read1(2**16):
                if is_first and _JSON_START.match(block):
                    self.encoding = self.encoding or "utf-8"
                is_first = False
                # Plain ASCII tells nothing, so the choice waits for the first lines that do.
                if not decoder and (self.encoding or not block.isascii() or b"\0" in block):
                    block += b"" if block.endswith((b"\n", b"\0")) else binary.readline(2**16)
                    lines = re.sub(rb"(?m)^[ -~\t\r]*\n", b"", block)
                    name = self.encoding or detect(lines, include_encodings=ENCODINGS)["encoding"]
                    if not self.encoding and name and not name.lower().startswith("utf"):
                        problem, remedy = f"the text is read as {name}", "if wrong, set --encoding"
                        self.notes.append(DriftclWarning(problem, remedy, kind="encoding"))
                    self.encoding = name or "utf-8"
                    decoder = codecs.getincrementaldecoder(self.encoding)("surrogateescape")
                yield decoder.decode(block) if decoder else block.decode()
            self.is_spent = True
            yield decoder.decode(b"", True) if decoder else ""
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"the gzip data is cut short or damaged ({error})") from None
        except (UnicodeError, LookupError) as error:
            raise InputError(f"{error}; check --encoding", self.number + 1) from None

    def __next__(self) -> str:
        while not self.ready:
            ready = _split_lines(self._unfinished + next(self.blocks))
            last = ready.pop() if ready and not self.is_spent and ready[-1][-1] != "\n" else ""
            # A line over the limit is given at once, and the rest of it is passed over.
            is_long = len(last) > MAX_LINE
            self.ready.extend((ready + [last] * is_long)[self._is_cut :])
            self._is_cut = is_long or (self._is_cut and not ready)
            self._unfinished = "" if is_long else last
        self.number += 1
        return self.ready.popleft().removeprefix("\ufeff")  # also where files have been joined

    def arrived(self) -> Lines:
        """The lines that are `ready`, as an input of their own."""
        ahead = Lines(None)
        ahead.number, ahead.ready, ahead.blocks = self.number, self.ready.copy(), iter(())
        return ahead

    def put_back(self, lines: list[str]) -> None:
        self.ready.extendleft(reversed(lines))
        self.number -= len(lines)

    def fault(self, text: str, line: int) -> InputError | None:
        """What makes a record's text unreadable, if anything does."""
        if len(text) > MAX_LINE:
            return InputError(f"the line is longer than the limit of {MAX_LINE:,} characters", line)
        is_text = text.isascii() or not re.search("[\udc80-\udcff]", text)
        return None if is_text else InputError(f"this is not {self.encoding}; set --encoding", line)


def _split_lines(text: str) -> list[str]:
    """At \\n, \\r and \\r\\n only, unlike `str.splitlines`."""
    if text.isascii() and "\r" not in text:  # bytes are searched several times as fast
        return list(map(bytes.decode, io.BytesIO(text.encode())))
    return io.StringIO(text, newline="").readlines()
