"""From bytes to lines of text, in one pass, so that pipes work as files do."""

from __future__ import annotations

import codecs
import gzip
import io
import zlib
from typing import Any

MAX_LINE = 2**22  # characters
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark it begins with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"PAR1": "Parquet, which can be read only from an uncompressed file",
}


class InputError(ValueError):
    """A file is broken or ambiguous. The message says where, and which option settles it."""

    def __init__(self, problem: str, line: int | None = None, column: str | None = None) -> None:
        places = [f"line {line}"] * (line is not None) + [f"column {column!r}"] * (
            column is not None
        )
        super().__init__(f"{', '.join(places)}: {problem}" if places else problem)


class Lines:
    """Iterates over lines, with their endings, and counts them in `number`.

    The encoding comes from a byte-order mark. Without one, a line that is not UTF-8 is read as
    Windows-1252.
    """

    def __init__(self, binary: Any, encoding: str | None = None) -> None:
        self.number = 0
        self._returned: str | None = None
        try:
            if binary.peek(2)[:2] == b"\x1f\x8b":
                binary = gzip.GzipFile(fileobj=binary)
            start = binary.peek(8)[:8]
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"the gzip data is cut short or damaged ({error})") from None
        for magic, kind in OTHER_FORMATS.items():
            if start.startswith(magic):
                raise InputError(f"the input is {kind}; save it as CSV")
        encoding = encoding or _encoding_of(start)
        self._guesses = encoding is None
        try:
            errors = "surrogateescape" if self._guesses else "strict"
            self._text = io.TextIOWrapper(binary, encoding or "utf-8", errors, newline="")
        except LookupError:
            raise InputError(f"--encoding {encoding} is not a known encoding") from None

    def __iter__(self) -> Lines:
        return self

    def __next__(self) -> str:
        if self._returned is not None:
            line, self._returned = self._returned, None
            self.number += 1
            return line
        try:
            line = self._text.readline(MAX_LINE + 1)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(
                f"the gzip data is cut short or damaged ({error})", self.number + 1
            ) from None
        except UnicodeError:
            problem = f"from about here the text is not {self._text.encoding}; set --encoding"
            raise InputError(problem, self.number + 1) from None
        if not line:
            raise StopIteration
        self.number += 1
        if len(line) > MAX_LINE:
            raise InputError(
                f"the line is longer than the limit of {MAX_LINE:,} characters", self.number
            )
        if line.isascii():
            return line
        if self._guesses:
            try:
                line.encode()
            except UnicodeEncodeError:
                line = line.encode(errors="surrogateescape").decode("cp1252", "replace")
        return line.removeprefix("\ufeff")  # also where files have been joined

    def put_back(self, line: str) -> None:
        self._returned = line
        self.number -= 1


def _encoding_of(start: bytes) -> str | None:
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    if len(start) >= 4 and not any(start[1:4:2]) and all(start[0:4:2]):
        return "utf-16-le"
    if len(start) >= 4 and not any(start[0:4:2]) and all(start[1:4:2]):
        return "utf-16-be"
    return None
