"""How far `driftcl run` has read each file, and whether a file still begins as it did."""

from __future__ import annotations

import dataclasses
import itertools
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

MOST_FILES = 1000
MOST_SKIPPED = 100_000

Record = tuple[int, Any]  # its line, and its raw form


def checksum(raw: Any, so_far: int = 0) -> int:
    return zlib.crc32(str(raw).encode(errors="replace"), so_far)


class Tail(NamedTuple):
    """The records that more text could still change, such as a last line without a line break.

    It has the count and the checksum of the rows before it, and the length and the checksum of
    its first record's text.
    """

    rows: int
    checksum: int
    length: int
    text_checksum: int

    @classmethod
    def after(cls, mark: Bookmark, raw: Any) -> Tail:
        return cls(mark.rows, mark.checksum, len(_text(raw)), checksum(_text(raw)))

    def has_grown_into(self, raw: Any) -> bool:
        """A record that cannot be read, such as one with an open quote, has no text to go by."""
        start = _text(raw)[: self.length]
        return isinstance(raw, Exception) or checksum(start) == self.text_checksum


def _text(raw: Any) -> str:
    return "" if isinstance(raw, Exception) else raw if type(raw) is str else "\0".join(raw)


@dataclasses.dataclass
class Bookmark:
    """The rows of a file that a checkpoint covers. Version 0.1 read the first `old_rows`.

    The rest is kept for the latest file only. `undo` is the whole checkpoint as it was before the
    tail, and `written` has the checksums of the tail's answers. `skipped` has the numbers of rows
    that other options might let in, each with whether it was bad or only had nothing to join.
    """

    rows: int = 0
    checksum: int = 0
    old_rows: int = 0
    tail: Tail | None = None
    undo: bytes | None = None
    written: list[int] = dataclasses.field(default_factory=list)
    skipped: dict[int, bool] = dataclasses.field(default_factory=dict)

    def close_tail(self) -> None:
        self.tail, self.undo, self.written = None, None, []

    def skip(self, number: int, is_bad: bool) -> None:
        if len(self.skipped) < MOST_SKIPPED and (is_bad or self.skipped):
            self.skipped[number] = is_bad


class Match(NamedTuple):
    """What a file that fits its bookmark must have served again. Skipped records go by number."""

    skipped: dict[int, Record]
    tail: list[Record]


def matched(records: Iterator[Record], mark: Bookmark, wants_skipped: bool) -> Match | None:
    """Pass over the rows that are covered. None if they are not the same."""
    firm = mark.tail or mark
    wanted, skipped = mark.skipped if wants_skipped else {}, {}
    count = found = 0
    for count, record in enumerate(itertools.islice(records, firm.rows), 1):
        found = checksum(record[1], found)
        if count in wanted:
            skipped[count] = record
    if (count, found) != (firm.rows, firm.checksum):
        return None
    tail = list(itertools.islice(records, mark.rows - firm.rows))
    for _, raw in tail:
        found = checksum(raw, found)
    if (count + len(tail), found) == (mark.rows, mark.checksum):
        # Rows that are learnt after the tail would be lost if it were undone later.
        return Match(skipped, tail if wanted and mark.undo else [])
    is_grown = mark.tail and tail and mark.tail.has_grown_into(tail[0][1])
    return Match(skipped, tail) if is_grown else None


def from_state(progress: dict[str, Any]) -> dict[str, Bookmark]:
    """By each file's path, the latest last."""
    marks = {}
    for path, (rows, so_far, *more) in progress.get("files", {}).items():
        old_rows, tail = more or (rows, None)
        marks[path] = Bookmark(rows, so_far, old_rows, tail and Tail(*tail))
    if marks and progress.get("latest file"):
        latest = next(reversed(marks.values()))
        latest.undo, latest.written, skipped = progress["latest file"]
        latest.skipped = {number: bool(is_bad) for number, is_bad in skipped.tolist()}
    return marks


def to_state(marks: dict[str, Bookmark]) -> dict[str, Any]:
    state: dict[str, Any] = {"files": {}}
    for path, mark in list(marks.items())[-MOST_FILES:]:
        tail = mark.tail and list(mark.tail)
        state["files"][path] = [mark.rows, mark.checksum, mark.old_rows, tail]
    if marks:
        skipped = np.array(list(mark.skipped.items()), np.int64)
        state["latest file"] = [mark.undo, mark.written, skipped]
    return state
